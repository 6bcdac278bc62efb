"""From what users have to an MLIR module and its weights."""

from __future__ import annotations

import base64
import dataclasses
import functools
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tilewright.errors import InputError
from tilewright.frontends import archives, files, open_sizes
from tilewright.frontends.importing import Imported, passes
from tilewright.frontends.program import Program
from tilewright.frontends.sources import with_sources
from tilewright.frontends.text import read
from tilewright.frontends.text.characters import TELLING_LENGTH, check_is_text
from tilewright.frontends.weights import Snapshots
from tilewright.frontends.weights import load as load_weights
from tilewright.ir.constants import NO_WEIGHTS
from tilewright.targets import Target
from tilewright.user_files import decoded

if TYPE_CHECKING:
    from torch.export import ExportedProgram

__all__ = ["Program", "load"]


def load(
    source: str | Path | ExportedProgram,
    weights: Path | Mapping[str, Any] | None = None,
    params: Mapping[str, object] | None = None,
    *,
    ops: str | None = None,
    ops_line: int = 1,
    target: Target | None = None,
    entry: str | None = None,
    needs_data: bool = True,
) -> Program:
    """`ops` holds the strategy's op definitions, which start on its line `ops_line`.

    Without `needs_data`, weights may be missing, and the program is then not fit to run.
    """
    params, given = params or {}, load_weights(weights)
    found = _imported(source, params)
    if found.source_check and given:
        message = "this model holds its own weights\nleave `weights` out, or give it with MLIR"
        raise InputError.at("request", message)
    named = found.weights if found.source_check else given
    try:
        program = read(
            found.text,
            params,
            weights=named,
            ops=ops,
            ops_line=ops_line,
            target=target,
            entry=entry,
            needs_data=needs_data,
        )
    except InputError as error:
        raise with_sources(error, {}, has_lines=found.source_check is None) from None
    program = dataclasses.replace(program, used_params=program.used_params | found.used_params)
    if not found.source_check:
        return program
    names = open_sizes.names_in(program, found.size_names)
    # Nobody wrote an import's text, so nobody can act on the other remarks about it.
    remarks = [open_sizes.remark_on(names)] if names else []
    return dataclasses.replace(
        program, remarks=remarks, open_sizes=names, source_check=found.source_check
    )


def _imported(source: object, params: Mapping[str, object]) -> Imported:
    if isinstance(source, str):
        return Imported(source, NO_WEIGHTS)
    if isinstance(source, Path):
        return _from_file(source, params)
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].export.ExportedProgram):
        return _from_torch(source, params)
    hint = "give MLIR text, a `Path`, or what `torch.export.export` returns"
    raise InputError.at("request", f"a {type(source).__name__} is no program\n{hint}")


def _from_file(path: Path, params: Mapping[str, object]) -> Imported:
    data = files.mapped(path, "the program")
    match files.kind_of(data):
        case "onnx":
            _require("onnx", "an ONNX file")
            from tilewright.frontends import onnx

            return onnx.convert(data, path, params)
        case "pt2" if not files.are_the_callers_own:
            cause = "a `.pt2` file can run code when it is loaded, so a server loads none"
            raise InputError.at("ir", f"{cause}\n{files.CONVERT}")
        case "pt2":
            return archives.convert(data, params, functools.partial(_from_torch, path, params))
        case "bytecode":
            return Imported(_disassembled(data[:]), NO_WEIGHTS)
    check_is_text(data[:TELLING_LENGTH])
    return Imported(decoded(data[:], "the program"), NO_WEIGHTS)


def _from_torch(source: Any, params: Mapping[str, object]) -> Imported:
    _require("torch", "a `.pt2` file")
    from tilewright.frontends import torch

    found = torch.convert(source, params)
    return dataclasses.replace(found, weights=Snapshots(found.weights))


def _disassembled(bytecode: bytes) -> str:
    try:
        return passes.run("", bytecode=base64.b64encode(bytecode).decode())
    except passes.PassError as error:
        hint = "print it as text with the release of MLIR that wrote it"
        raise InputError.at("ir", f"this bytecode cannot be read: {error}\n{hint}") from None


def _require(extra: str, what: str) -> None:
    if importlib.util.find_spec(extra) is None:
        hint = f"install it with `pip install 'tilewright[{extra}]'`"
        raise InputError.at("request", f"{what} needs the `{extra}` extra\n{hint}")
