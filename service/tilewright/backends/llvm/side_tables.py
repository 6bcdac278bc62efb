"""What machine code refers to by a number or a symbol. These are plain values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tilewright.errors import InputError, LimitError, Source


@dataclass(frozen=True)
class Fault:
    source: Source
    message: str
    shown: int = 0  # how many `{}` in the message stand for numbers
    line: int | None = None
    column: int | None = None
    is_limit: bool = False

    def error(self, details: Sequence[object] | None = None) -> InputError:
        """Without the details, each number is a `?`."""
        message = self.message
        for detail in (details or "?" * self.shown)[: self.shown]:
            message = message.replace("{}", str(detail), 1)
        kind = LimitError if self.is_limit else InputError
        return kind.at(self.source, message, self.line, self.column)


@dataclass(frozen=True)
class Datum:
    """A constant or a global."""

    byte_size: int
    is_variable: bool
    # It starts out as this, repeated, unless it is a weight.
    pattern: bytes = b"\0"
    weight: str | None = None
    # A weight's element type.
    element: str = ""


@dataclass(frozen=True)
class Printout:
    """How the 64-bit words that an op prints become text."""

    kind: Literal["text", "numbers", "flops", "memref"]
    element: str = ""
    shape: tuple[int, ...] = ()
    ending: str = ""
    line: int | None = None
    column: int | None = None
