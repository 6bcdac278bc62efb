"""Turns a model into MLIR and weights in this process: `tilewright import`, and `.pt2` files."""

import gc
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tilewright import strategy, workshop
from tilewright.cli import fields, outputs, programs, terminal
from tilewright.cli.failures import CommandError
from tilewright.cli.figures import byte_size, count
from tilewright.cli.outputs import Output
from tilewright.cli.status import Status
from tilewright.errors import InputError, VerificationError
from tilewright.jobs.files import external_data, sha256_of
from tilewright.protocol import (
    Problem,
    ProgramRequest,
    RunRequest,
    TransformRequest,
    TuneRequest,
    build_request,
)
from tilewright.protocol.files import ZIP_MAGIC

HEADING = "// Made by tilewright import, with the weights "
SCRIPT_LEFT_OUT = "the transform script is left out: give the old file as the strategy"
_ANYTHING, _NOTHING = b"", rb"(?!)"


class Converted(NamedTuple):
    text: str
    weights: Mapping[str, Any]
    used_params: set[str]
    remarks: list[str]


def without_pickles(request: ProgramRequest) -> ProgramRequest:
    """To read a `.pt2` file is to run it, which only its owner may do: no child, and no server."""
    if not _is_archive(request.ir):
        return request
    if request.weights is not None:
        raise InputError.at("request", "this model holds its own weights\nleave --weights out")
    if isinstance(request, TuneRequest) and request.sweep:
        hint = "tune each size alone, with `-p`: `auto` remembers the winners of all"
        raise InputError.at("request", f"a search reads a `.pt2` file at one size only\n{hint}")
    key = f"pt2 {sha256_of(request.ir)} {_verifies(request)} {sorted(request.params.items())}"
    weights, parts = programs.scratch_folder() / "weights", ("text", "notes", "weights")
    text, notes, data = (workshop.current().recall(f"{key} {part}") for part in parts)
    if text is not None and notes is not None and data is not None:
        weights.write_bytes(data)
    else:
        terminal.notify(f"converting {request.names.ir}")
        converted = _convert(request, weights)
        text = converted.text.encode()
        notes = json.dumps([sorted(converted.used_params), converted.remarks]).encode()
        del converted
        gc.collect()  # PyTorch's cycles would hold the weights all through the compilation.
        for part, content in zip(parts, (text, notes, weights.read_bytes()), strict=True):
            workshop.current().remember(f"{key} {part}", content)
    sizes, remarks = json.loads(notes)
    terminal.tell(remarks)
    # The text has their values now.
    params = {name: it for name, it in request.params.items() if name not in sizes}
    program = weights.with_name("program")
    program.write_bytes(text)
    return request.model_copy(update={"ir": program, "weights": weights, "params": params})


def import_model(file: str, weights: Path | None, params: list[str] | None, path: Path) -> Status:
    source = fields.program_file(file)
    request = build_request(
        TransformRequest,
        ir=programs.program(source),
        weights=weights and programs.file(weights),
        params=fields.assignments("--param", params),
        names={"ir": fields.label(file)},
    )
    stem = path.name.removesuffix(".mlir")
    ir_file = Output(path.parent / f"{stem}.mlir", "--output", re.escape(HEADING.encode()))
    weights_path = path.parent / f"{stem}.safetensors"
    is_ours = _were_written_with(weights_path, ir_file.path)
    weights_file = Output(weights_path, "--output", _ANYTHING if is_ours else _NOTHING)
    inputs = [source, *external_data(source).values(), *filter(None, [weights])]
    outputs.check([ir_file, weights_file], inputs)
    saved = programs.scratch_folder() / "weights"
    text, named, used, remarks = _convert(request, saved)
    strategy.check_params_used(request.params, used)
    outputs.write({weights_file: saved, ir_file: f"{HEADING}{sha256_of(saved)}\n{text}"})
    held = f"{count(len(named), 'weight')}, {byte_size(saved.stat().st_size)}"
    terminal.tell(remarks)
    terminal.say(f"wrote {ir_file.path} and {weights_file.path} ({held})")
    return Status.OK


def _convert(request: ProgramRequest, weights_path: Path) -> Converted:
    """Saves the weights."""
    from tilewright.frontends.weights import save  # Deferred: MLIR loads slowly.

    try:
        converted = _as_linalg(request)
    except (InputError, VerificationError) as error:
        names = request.names.model_dump()
        raise CommandError(Problem.of(error, names), names) from None
    save(converted.weights, weights_path)
    return converted


def _as_linalg(request: ProgramRequest) -> Converted:
    from tilewright import frontends
    from tilewright.ir.printing import print_module

    program = frontends.load(request.ir, request.weights_source(), request.params)
    if _is_archive(request.ir) and isinstance(request, RunRequest) and _verifies(request):
        from tilewright.verify.sources import check_program

        check_program(program, request)  # Whoever gets the text cannot.
    is_model = program.source_check is not None  # Its text also tells each op's node.
    text = program.texts[0] if is_model else print_module(program.as_written(), keep_markers=True)
    lost = [SCRIPT_LEFT_OUT] if program.script else []
    return Converted(text, program.weights, program.used_params, program.remarks + lost)


def _verifies(request: ProgramRequest) -> bool:
    return isinstance(request, RunRequest) and request.verify


def _is_archive(program: object) -> bool:
    return isinstance(program, Path) and programs.start_of(program) == ZIP_MAGIC


def _were_written_with(weights: Path, ir_file: Path) -> bool:
    """A model often has a safetensors file of the same name, and that one must stay."""
    if not (weights.is_file() and ir_file.is_file()):
        return False
    heading = (HEADING + sha256_of(weights)).encode()
    return Output(ir_file, "--output", re.escape(heading)).is_earlier_output()
