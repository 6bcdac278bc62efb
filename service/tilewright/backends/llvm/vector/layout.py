"""How the elements of an n-D vector are cut into registers."""

import math
from typing import TypeAlias

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.instructions import F32, F64
from tilewright.targets import Target

# The elements that one register holds, lane by lane.
Group: TypeAlias = tuple[int, ...]
Numbers: TypeAlias = NDArray[np.int64]

MAX_ELEMENTS = 1 << 16
# Rows up to this size share a register with their neighbours.
SHORT_ROW_BYTES = 8


def bits_of(element: ir.Type) -> int:
    """The width of the element in a register."""
    lane = elements.register_type(element)
    return 32 if lane == F32 else 64 if lane == F64 else int(lane.width)


def lanes_of(element: ir.Type, target: Target) -> int:
    bits = bits_of(element)
    if bits == 1:
        return target.lanes
    return 8 * target.vector_bytes // max(registers.power_of_two_above(bits), 8)


def shape_of(type_: ir.Type) -> tuple[int, ...]:
    """A scalar has no dimensions, like a 0-D vector."""
    if not isinstance(type_, ir.VectorType):
        return ()
    if type_.scalable:
        raise elements.Unsupported("scalable vectors are not supported\nuse a fixed size")
    if math.prod(type_.shape) > MAX_ELEMENTS:
        raise elements.Unsupported(
            f"{type_} has more than {MAX_ELEMENTS:,} elements\nuse a loop over smaller vectors"
        )
    return tuple(type_.shape)


def positions(shape: tuple[int, ...]) -> Numbers:
    """The row-major number of each element."""
    return np.arange(math.prod(shape), dtype=np.int64).reshape(shape)


def chunks(numbers: Numbers, row_length: int, lanes: int) -> list[Group]:
    """Reads the numbers as rows of that length, and cuts each row into registers."""
    rows = numbers.reshape(-1, row_length).tolist()
    starts = range(0, row_length, lanes)
    return [tuple(row[start : start + lanes]) for row in rows for start in starts]


def packed_chunks(
    numbers: Numbers, row_length: int, element: ir.Type, target: Target
) -> list[Group]:
    """As `chunks`, but two long rows of floats that end in half a register share one."""
    lanes = lanes_of(element, target)
    groups = chunks(numbers, row_length, lanes)
    ends_in_half = row_length > lanes and 2 * (row_length % lanes) == lanes
    # Arm multiplies by a lane for free, which a shared register would spoil.
    sharing_pays = target.has("avx") and not target.is_double_pumped
    if not (ends_in_half and sharing_pays and isinstance(element, ir.FloatType)):
        return groups
    packed: list[Group] = []
    half: Group = ()
    for group in groups:
        if len(group) == lanes:
            packed.append(group)
        elif half:
            packed.append(half + group)
            half = ()
        else:
            half = group
    return [*packed, half] if half else packed


def is_short(row_length: int, element: ir.Type) -> bool:
    return row_length * bits_of(element) <= 8 * SHORT_ROW_BYTES and (
        row_length == 1 or bits_of(element) > 1
    )


def natural_groups(numbers: Numbers, element: ir.Type, target: Target) -> list[Group]:
    """The registers of a vector that is carried by a loop or passed to a function."""
    row_length = 1
    for size in reversed(numbers.shape):
        if not is_short(row_length, element):
            break
        row_length *= size
    return packed_chunks(numbers, row_length, element, target)
