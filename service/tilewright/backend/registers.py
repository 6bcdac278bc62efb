"""Helpers for LLVM values of any width. A value of one lane is a scalar, never `<1 x T>`."""

import functools
from collections.abc import Sequence
from typing import Any

from llvmlite import ir as llvm

I1, I8, I16, I32, I64 = (llvm.IntType(bits) for bits in (1, 8, 16, 32, 64))
FLOAT_NAMES = {"half": "f16", "float": "f32", "double": "f64"}


def width(value: llvm.Value) -> int:
    return int(value.type.count) if isinstance(value.type, llvm.VectorType) else 1


def element_type(value: llvm.Value) -> llvm.Type:
    return value.type.element if isinstance(value.type, llvm.VectorType) else value.type


def type_of(element: llvm.Type, lanes: int) -> llvm.Type:
    return element if lanes == 1 else llvm.VectorType(element, lanes)


def suffix(type_: llvm.Type) -> str:
    """The type as the name of an overloaded intrinsic spells it."""
    if isinstance(type_, llvm.VectorType):
        return f"v{type_.count}{suffix(type_.element)}"
    if isinstance(type_, llvm.PointerType):
        return "p0"
    return FLOAT_NAMES.get(str(type_), str(type_))


def constant(element: llvm.Type, values: Sequence[Any]) -> llvm.Constant:
    return type_of(element, len(values))(values[0] if len(values) == 1 else list(values))


def constants(value: llvm.Value) -> list[Any] | None:
    """The Python number in each lane, if the value is a constant."""
    if not isinstance(value, llvm.Constant):
        return None
    if value.constant is None:
        return [0] * width(value)
    scalars = value.constant if isinstance(value.type, llvm.VectorType) else [value]
    if isinstance(scalars, list | tuple):
        numbers = [scalar.constant for scalar in scalars]
        if all(isinstance(number, int | float) for number in numbers):
            return numbers
    return None


def is_zero(value: llvm.Value) -> bool:
    known = constants(value)
    return known is not None and not any(known)


def call(
    builder: llvm.IRBuilder, name: str, result: llvm.Type, operands: Sequence[llvm.Value]
) -> llvm.Value:
    function = builder.module.globals.get(name)
    if function is None:
        signature = llvm.FunctionType(result, [operand.type for operand in operands])
        function = llvm.Function(builder.module, signature, name)
    return builder.call(function, operands)


def intrinsic(builder: llvm.IRBuilder, name: str, operands: Sequence[llvm.Value]) -> llvm.Value:
    """Calls `llvm.NAME`, whose result has the type of its first operand."""
    result = operands[0].type
    return call(builder, f"llvm.{name}.{suffix(result)}", result, operands)


def any_lane(builder: llvm.IRBuilder, flags: llvm.Value) -> llvm.Value:
    if width(flags) == 1:
        return flags
    return call(builder, f"llvm.vector.reduce.or.{suffix(flags.type)}", I1, [flags])


def lane(builder: llvm.IRBuilder, value: llvm.Value, index: int) -> llvm.Value:
    if width(value) == 1:
        return value
    if known := constants(value):
        return value.type.element(known[index])
    return builder.extract_element(value, I32(index))


def splat(builder: llvm.IRBuilder, scalar: llvm.Value, lanes: int) -> llvm.Value:
    if lanes == 1:
        return scalar
    vector = llvm.VectorType(scalar.type, lanes)
    if isinstance(scalar, llvm.Constant):
        return vector([scalar] * lanes)
    first = builder.insert_element(vector(llvm.Undefined), scalar, I32(0))
    return shuffle(builder, first, first, (0,) * lanes)


def from_scalars(builder: llvm.IRBuilder, scalars: Sequence[llvm.Value]) -> llvm.Value:
    if len(scalars) == 1:
        return scalars[0]
    vector = llvm.VectorType(scalars[0].type, len(scalars))(None)
    for index, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, I32(index))
    return vector


def resize(builder: llvm.IRBuilder, value: llvm.Value, lanes: int) -> llvm.Value:
    """Drops the last lanes, or adds lanes of zero."""
    present = width(value)
    if lanes == present:
        return value
    if lanes == 1:
        return lane(builder, value, 0)
    if known := constants(value):
        return constant(element_type(value), (known + [0] * lanes)[:lanes])
    if present == 1:
        return builder.insert_element(llvm.VectorType(value.type, lanes)(None), value, I32(0))
    return shuffle(builder, value, value.type(None), [min(i, present) for i in range(lanes)])


def shuffle(
    builder: llvm.IRBuilder, left: llvm.Value, right: llvm.Value, order: Sequence[int | None]
) -> llvm.Value:
    """Lanes of two vectors of one type, counted through both. None is a lane that nobody reads."""
    instruction = _Shuffle(builder.block, left, right, tuple(order))
    builder._insert(instruction)
    return instruction


class _Shuffle(llvm.Instruction):  # type: ignore[misc]
    """llvmlite's own shuffle has no unused lanes, which often allow a cheaper instruction."""

    def __init__(
        self, block: llvm.Block, left: llvm.Value, right: llvm.Value, order: tuple[int | None, ...]
    ) -> None:
        result = llvm.VectorType(left.type.element, len(order))
        super().__init__(block, result, "shufflevector", [left, right])
        self.order = order

    def descr(self, text: list[str]) -> None:
        sources = ", ".join(f"{source.type} {source.get_reference()}" for source in self.operands)
        text.append(f"shufflevector {sources}, {_order_text(self.order)}\n")


@functools.lru_cache(maxsize=1024)
def _order_text(order: tuple[int | None, ...]) -> str:
    lanes = ", ".join("i32 poison" if index is None else f"i32 {index}" for index in order)
    return f"<{len(order)} x i32> <{lanes}>"
