"""The `vector` dialect as LLVM vector IR. values.py explains how; docs/vector-math.md what results.

Importing this fills the emitter's tables. The functions here are for the other dialects.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.instructions import LLType, LLValue
from tilewright.backends.llvm.vector import casts, layout, masking, rearranging, values  # noqa: F401
from tilewright.backends.llvm.vector.accesses.access import dense_window
from tilewright.backends.llvm.vector.accesses.reading import Read
from tilewright.backends.llvm.vector.accesses.writing import write
from tilewright.backends.llvm.vector.elementwise import apply
from tilewright.backends.llvm.vector.values import Constants, Vector
from tilewright.ir.types import element_type
from tilewright.targets import Target

__all__ = ["apply", "constant", "from_parts", "load", "part_types", "store"]


def part_types(type_: ir.Type, target: Target) -> list[LLType]:
    """The registers in which a vector is carried by a loop or passed to a function."""
    element = element_type(type_)
    groups = layout.natural_groups(layout.positions(layout.shape_of(type_)), element, target)
    return [registers.type_of(elements.register_type(element), len(group)) for group in groups]


def from_parts(emitter: Emitter, type_: ir.Type, parts: Sequence[LLValue]) -> Vector:
    element = element_type(type_)
    return values.from_parts(emitter.builder, element, layout.shape_of(type_), parts)


def constant(emitter: Emitter, type_: ir.Type, array: NDArray[Any]) -> Vector:
    shape = layout.shape_of(type_)
    numbers = np.broadcast_to(array, shape)
    return Constants(emitter.builder, element_type(type_), numbers).vector()


def load(emitter: Emitter, type_: ir.Type, pointer: LLValue) -> Vector:
    """A dense vector at an address that has been checked."""
    window = dense_window(emitter, element_type(type_), layout.shape_of(type_), pointer)
    return Read(window, None, None).vector().settled()


def store(emitter: Emitter, value: Vector, pointer: LLValue) -> None:
    write(dense_window(emitter, value.element, value.shape, pointer), value, overlaps=True)
