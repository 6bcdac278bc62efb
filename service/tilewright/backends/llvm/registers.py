"""Lanes of LLVM values of any width. A value of one lane is a scalar, never `<1 x T>`."""

import functools
from collections.abc import Sequence
from typing import Any

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import (
    I1,
    I32,
    Builder,
    LLType,
    LLValue,
    Splat,
    intrinsic,
    lane_type,
)


class Unspecified(ll.Constant):  # type: ignore[misc]
    """Lanes that may hold anything, so that arithmetic on them can be left out. They read 0."""

    def __init__(self, type_: LLType) -> None:
        super().__init__(type_, None)


def width(value: LLValue) -> int:
    return int(value.type.count) if isinstance(value.type, ll.VectorType) else 1


def type_of(element: LLType, lanes: int) -> LLType:
    return element if lanes == 1 else ll.VectorType(element, lanes)


def power_of_two_above(count: int) -> int:
    """The smallest power of two that is at least `count`."""
    return 1 << (count - 1).bit_length()


def constant(element: LLType, numbers: Sequence[Any]) -> LLValue:
    # Compared as text, since 0.0 == -0.0.
    if len(set(map(repr, numbers))) > 1:
        return ll.VectorType(element, len(numbers))(list(numbers))
    return element(numbers[0]) if len(numbers) == 1 else Splat(element(numbers[0]), len(numbers))


def constants(value: LLValue) -> list[Any] | None:
    """The Python number in each lane, if the value is a constant."""
    if not isinstance(value, ll.Constant):
        return None
    if value.constant is None:
        return [0] * width(value)
    scalars = value.constant if isinstance(value.type, ll.VectorType) else [value]
    if isinstance(scalars, list | tuple):
        numbers = [scalar.constant for scalar in scalars]
        if all(isinstance(number, int | float) for number in numbers):
            return numbers
    return None


def is_zero(value: LLValue) -> bool:
    known = constants(value)
    return known is not None and not any(known)


def any_lane(builder: Builder, flags: LLValue) -> LLValue:
    if width(flags) == 1:
        return flags
    return intrinsic(builder, "vector.reduce.or", flags, result=I1)


def lane(builder: Builder, value: LLValue, index: int) -> LLValue:
    if width(value) == 1:
        return value
    if known := constants(value):
        return value.type.element(known[index])
    return builder.extract_element(value, I32(index))


def splat(builder: Builder, scalar: LLValue, lanes: int) -> LLValue:
    if lanes == 1:
        return scalar
    if isinstance(scalar, Unspecified):
        return Unspecified(ll.VectorType(scalar.type, lanes))
    if isinstance(scalar, ll.Constant):
        return Splat(scalar, lanes)
    first = builder.insert_element(_unused(ll.VectorType(scalar.type, lanes)), scalar, I32(0))
    return shuffle(builder, first, None, (0,) * lanes)


def from_scalars(builder: Builder, scalars: Sequence[LLValue]) -> LLValue:
    if len(scalars) == 1:
        return scalars[0]
    vector = ll.VectorType(scalars[0].type, len(scalars))(None)
    for index, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, I32(index))
    return vector


def backwards(builder: Builder, value: LLValue) -> LLValue:
    return shuffle(builder, value, None, range(width(value) - 1, -1, -1))


def resize(builder: Builder, value: LLValue, lanes: int) -> LLValue:
    """Drops the last lanes, or adds lanes of zero."""
    present = width(value)
    if lanes == present:
        return value
    if lanes == 1:
        return lane(builder, value, 0)
    if known := constants(value):
        return constant(lane_type(value.type), (known + [0] * lanes)[:lanes])
    if present == 1:
        return builder.insert_element(ll.VectorType(value.type, lanes)(None), value, I32(0))
    return shuffle(builder, value, value.type(None), [min(i, present) for i in range(lanes)])


def widen(builder: Builder, value: LLValue, lanes: int) -> LLValue:
    """Adds lanes that nobody reads, which costs no instruction."""
    present = width(value)
    if present in (1, lanes) or isinstance(value, ll.Constant):
        return resize(builder, value, lanes)
    return shuffle(builder, value, None, [*range(present), *[None] * (lanes - present)])


def shuffle(
    builder: Builder, left: LLValue, right: LLValue | None, order: Sequence[int | None]
) -> LLValue:
    """Lanes of two vectors of one type, counted through both. None is a lane that nobody reads."""
    right = _unused(left.type) if right is None else right
    instruction = _Shuffle(builder.block, left, right, tuple(order))
    builder._insert(instruction)
    return instruction


def join(builder: Builder, parts: Sequence[LLValue]) -> LLValue:
    """Of vectors of one width, whose number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    left, right = join(builder, parts[: len(parts) // 2]), join(builder, parts[len(parts) // 2 :])
    return shuffle(builder, left, right, range(2 * width(left)))


def part(builder: Builder, value: LLValue, number: int, lanes: int) -> LLValue:
    return shuffle(builder, value, None, range(number * lanes, (number + 1) * lanes))


def _unused(type_: LLType) -> LLValue:
    return ll.Constant(type_, ll.Undefined)


class _Shuffle(ll.Instruction):  # type: ignore[misc]
    """llvmlite's own shuffle has no unused lanes, which often allow a cheaper instruction."""

    def __init__(
        self, block: Any, left: LLValue, right: LLValue, order: tuple[int | None, ...]
    ) -> None:
        result = ll.VectorType(left.type.element, len(order))
        super().__init__(block, result, "shufflevector", [left, right])
        self.order = order

    def descr(self, text: list[str]) -> None:
        sources = ", ".join(f"{source.type} {source.get_reference()}" for source in self.operands)
        text.append(f"shufflevector {sources}, {_order_text(self.order)}\n")


@functools.lru_cache(maxsize=1024)
def _order_text(order: tuple[int | None, ...]) -> str:
    if set(order) == {0}:
        return f"<{len(order)} x i32> zeroinitializer"
    lanes = ", ".join("i32 poison" if index is None else f"i32 {index}" for index in order)
    return f"<{len(order)} x i32> <{lanes}>"
