"""From the user's text to a verified MLIR 22 module whose ops know where they were written."""

from collections.abc import Mapping
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.context import clone_module, new_context
from tilewright.ir.reading.literals import strip_comments
from tilewright.ir.reading.nesting import check_nesting
from tilewright.ir.reading.parameters import substitute_parameters
from tilewright.ir.reading.parsing import parse
from tilewright.ir.reading.source import Source


@dataclass(frozen=True)
class Program:
    module: ir.Module
    remarks: list[str]
    used_params: set[str]
    without_encodings: ir.Module | None = None

    def as_written(self) -> ir.Module:
        """A copy of what the program means, to verify against. Take it before `module` changes."""
        return clone_module(self.without_encodings or self.module)


def read(
    text: str, params: Mapping[str, object], *, ops: str | None = None, ops_line: int = 1
) -> Program:
    """`ops` holds the strategy's op definitions, which start on its line `ops_line`."""
    source = Source(text.removeprefix("\ufeff"))
    strip_comments(source)
    used_params = substitute_parameters(source, params)
    check_nesting(source)
    with new_context(), ir.Location.unknown():
        module = parse(source, ())
    return Program(module, [], used_params)
