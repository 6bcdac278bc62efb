"""`tilewright export`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tilewright.cli import fields, outputs, shared_library, summary, terminal
from tilewright.cli.options import Checking, Choice, Program, Where
from tilewright.cli.outputs import Output
from tilewright.cli.running import result_of, send
from tilewright.cli.status import Status
from tilewright.cuda import archive
from tilewright.errors import InputError
from tilewright.jobs.kinds import ExportRequest
from tilewright.protocol import CompileRequest, build_request
from tilewright.protocol.files import WEIGHTS_MARK
from tilewright.targets import GPUS


def export(
    program: Program,
    choice: Choice,
    checking: Checking,
    output: Path,
    further_targets: Sequence[str],
    *,
    shared: bool,
    weights_apart: bool,
) -> Status:
    stem = re.sub(r"\.(o|zip)$", "", output.name)
    marks = _marks(stem, program.target in GPUS, shared, weights_apart)
    names = {ending: f"{'lib' * (ending == '.so')}{stem}{ending}" for ending in marks}
    files = {it: Output(output.parent / names[it], "--output", marks[it]) for it in marks}
    outputs.check(list(files.values()), fields.input_files(program, choice, checking))

    given = fields.program_fields(program, choice) | fields.checking_fields(checking)
    request = build_request(CompileRequest, **given)
    exporting = ExportRequest(
        request=request,
        name=fields.label(stem),
        further_targets=[fields.label(name) for name in further_targets],
        weights_apart=weights_apart,
    )
    exported = result_of("export", request, send("export", exporting, Where()), as_json=False)
    contents = exported.files
    if shared:
        contents[".so"] = shared_library.linked(contents[".o"], names[".so"], exported.libraries)

    outputs.write({files[ending]: content for ending, content in contents.items()})
    summary.print_verification(exported.verification)
    terminal.say(f"wrote {' and '.join(str(files[ending].path) for ending in contents)}")
    return Status.OK


def _marks(stem: str, is_for_gpu: bool, shared: bool, weights_apart: bool) -> dict[str, bytes]:
    """For the ending of each file that is to be written, what tells an earlier one."""
    if is_for_gpu and (shared or weights_apart):
        message = "a GPU program is one zip file, with its weights"
        raise InputError.at("request", f"{message}\nleave out --shared and --weights-file")
    if is_for_gpu:
        return {".zip": rb"(?s)PK.*%b\Z" % archive.COMMENT}
    # Each object that we write defines these two functions.
    symbols = rb"(?s)(?=.*%b_error\0)(?=.*%b_free\0)" % ((re.escape(os.fsencode(stem)),) * 2)
    marks = {".o": symbols, ".h": rb"/\* Made by Tilewright "}
    marks |= {".so": symbols} if shared else {}
    return marks | ({".weights": re.escape(WEIGHTS_MARK)} if weights_apart else {})
