"""What a kernel takes and returns, and how that is laid out in 64-bit words.

An array argument is its address, its sizes and its strides in bytes. An array result is its
address and its sizes, and is row-major. An integer is an i64, a float an f64.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.backends.llvm.memory.lifetimes import Lifetimes
from tilewright.ir.edit import body
from tilewright.ir.entry import function_type
from tilewright.ir.tags import error_at
from tilewright.ir.types import DTYPES, element_type, is_memref


@dataclass(frozen=True)
class Slot:
    element: str
    rank: int | None  # None for a scalar
    is_written: bool = False

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.element]

    @property
    def is_float(self) -> bool:
        return self.element.startswith(("f", "bf"))

    @property
    def is_half_array(self) -> bool:
        return self.rank is not None and self.is_float and self.dtype.itemsize == 2

    @property
    def carrier(self) -> np.dtype[Any]:
        """numba has no arrays of f16 or bf16, so those travel as their bits."""
        return np.dtype(np.uint16) if self.is_half_array else self.dtype

    def __str__(self) -> str:
        if self.rank is None:
            return "a number" if self.is_float else "an integer"
        return f"a {self.rank}-D array of {self.dtype}"


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Slot, ...]
    results: tuple[Slot, ...]

    @property
    def result_words(self) -> int:
        return sum(1 + (slot.rank or 0) for slot in self.results)


def signature_of(function: ir.Operation, lifetimes: Lifetimes) -> Signature:
    parameters = (
        _slot(function, value.type, is_memref(value) and lifetimes.may_write(value))
        for value in body(function).arguments
    )
    results = (_slot(function, type_, False) for type_ in function_type(function).results)
    return Signature(tuple(parameters), tuple(results))


def _slot(function: ir.Operation, type_: ir.Type, is_written: bool) -> Slot:
    is_array = isinstance(type_, ir.MemRefType | ir.RankedTensorType)
    element = str(element_type(type_) if is_array else type_)
    if element not in DTYPES:
        raise error_at(
            function,
            f"the entry cannot take or return {type_}\n"
            f"use scalars, ranked memrefs or ranked tensors of {', '.join(DTYPES)}",
        )
    return Slot(element, ir.ShapedType(type_).rank if is_array else None, is_written)
