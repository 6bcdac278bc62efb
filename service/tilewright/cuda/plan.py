"""A GPU program as plain values: its PTX, its memory, and the launches of one run."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np

from tilewright.errors import InputError

# A launch's first parameter points at these 64-bit words. The first fault sets them to the
# launch's number, the fault's, and the numbers that its message shows. Both count from 1.
STATUS_WORDS = 6
Space = Literal["argument", "result", "kept", "arena"]


@dataclass(frozen=True)
class Array:
    """An argument or a result. A scalar has no shape."""

    element: str
    shape: list[int] | None
    is_written: bool = False
    # In elements, and positive. None if it is row-major.
    strides: list[int] | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(getattr(ml_dtypes, self.element, self.element))

    @property
    def byte_count(self) -> int:
        if self.shape is None or 0 in self.shape:
            return self.dtype.itemsize * (self.shape is None)
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.steps, strict=True))
        return (last + 1) * self.dtype.itemsize

    @property
    def steps(self) -> list[int]:
        return self.strides or row_major(self.shape or [])

    def blank(self) -> tuple[np.ndarray, np.ndarray]:
        """New bytes, and their view as this array."""
        memory = np.empty(self.byte_count, np.uint8)
        strides = np.multiply(self.steps, self.dtype.itemsize)
        return memory, np.ndarray(
            self.shape or (), self.dtype, memory, 0, strides.astype(int).tolist()
        )


def row_major(shape: list[int]) -> list[int]:
    return [math.prod(shape[d + 1 :]) for d in range(len(shape))]


@dataclass(frozen=True)
class Kept:
    """Memory that lasts from run to run."""

    byte_count: int
    # The name of what it starts out as. Without one, a launch of `init` fills it.
    weight: str | None = None


@dataclass(frozen=True)
class Operand:
    space: Space
    # A position in that space's list. In the arena, an offset in bytes.
    number: int


@dataclass(frozen=True)
class Fault:
    # Each of the first `shown` pairs of braces stands for a number.
    message: str
    shown: int
    line: int | None
    column: int | None

    def error(self, details: list[int]) -> InputError:
        message = self.message
        for detail in details[: self.shown]:
            message = message.replace("{}", str(detail), 1)
        return InputError.at("ir", message, self.line, self.column)


@dataclass(frozen=True)
class Launch:
    """`function(status, launch number, *operands)`, on a grid and blocks of one dimension."""

    module: str
    function: str
    blocks: int
    threads: int
    shared_bytes: int
    operands: list[Operand]
    faults: list[Fault]


@dataclass(frozen=True)
class Plan:
    target: str
    # PTX, by name.
    modules: dict[str, str]
    arguments: list[Array]
    results: list[Array]
    kept: list[Kept]
    arena_bytes: int
    # What runs once, when the program is loaded, and what runs in each call.
    init: list[Launch]
    run: list[Launch]
