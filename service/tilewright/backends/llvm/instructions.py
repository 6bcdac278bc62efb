"""LLVM types and small instruction helpers. All work on a scalar or a 1-D vector alike."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from llvmlite import ir as ll

from tilewright.targets import Target

# llvmlite has no type annotations; these names say what is meant.
Builder: TypeAlias = Any
LLType: TypeAlias = Any
LLValue: TypeAlias = Any

I1, I8, I16, I32, I64 = (ll.IntType(width) for width in (1, 8, 16, 32, 64))
F16, F32, F64 = ll.HalfType(), ll.FloatType(), ll.DoubleType()
PTR, VOID = ll.PointerType(), ll.VoidType()
NULL = ll.Constant(PTR, None)


class TargetModule(ll.Module):  # type: ignore[misc]
    def __init__(self, name: str, target: Target) -> None:
        super().__init__(name, ll.Context())
        self.target = target


def target_of(builder: Builder) -> Target:
    module: TargetModule = builder.module
    return module.target


class Splat(ll.Constant):  # type: ignore[misc]
    """A constant with one scalar in every lane, which is far shorter to print."""

    def __init__(self, scalar: LLValue, lanes: int) -> None:
        self.type = ll.VectorType(scalar.type, lanes)
        self.constant = [scalar] * lanes

    def _get_reference(self) -> str:
        return f"splat ({self.constant[0]})"


def lane_type(type_: LLType) -> LLType:
    return type_.element if isinstance(type_, ll.VectorType) else type_


def shaped_like(lane: LLType, model: LLType) -> LLType:
    """`lane`, as a vector of as many lanes as `model` has if that is a vector."""
    return ll.VectorType(lane, model.count) if isinstance(model, ll.VectorType) else lane


def constant(type_: LLType, number: float) -> LLValue:
    """`number` in every lane."""
    if isinstance(type_, ll.VectorType):
        return Splat(ll.Constant(type_.element, number), type_.count)
    return ll.Constant(type_, number)


def call(builder: Builder, name: str, result: LLType, *arguments: LLValue) -> LLValue:
    """Calls an external function, or an intrinsic by its full name."""
    module = builder.module
    if name not in module.globals:
        ll.Function(module, ll.FunctionType(result, [it.type for it in arguments]), name)
    return builder.call(module.globals[name], arguments)


def intrinsic(builder: Builder, name: str, *arguments: LLValue, result: LLType = None) -> LLValue:
    """Calls `llvm.NAME`, overloaded on its first argument's type, the default result type."""
    overload = arguments[0].type
    return call(builder, f"llvm.{name}.{mangled(overload)}", result or overload, *arguments)


def mangled(type_: LLType) -> str:
    """A type as it is spelt in the name of an intrinsic."""
    if isinstance(type_, ll.VectorType):
        return f"v{type_.count}{type_.element.intrinsic_name}"
    return str(type_.intrinsic_name)


def freeze(builder: Builder, value: LLValue) -> LLValue:
    """Some fixed value in place of poison, which could slip through a bounds check."""
    instruction = ll.Instruction(builder.block, value.type, "freeze", [value])
    builder._insert(instruction)
    return instruction


def merge(builder: Builder, arms: Sequence[tuple[Sequence[LLValue], Any]]) -> list[LLValue]:
    """Phis for the values that arrive from each of the blocks."""
    phis = [builder.phi(value.type) for value in arms[0][0]]
    for values, block in arms:
        add_incoming(phis, values, block)
    return phis


def add_incoming(phis: Sequence[LLValue], values: Sequence[LLValue], block: Any) -> None:
    for phi, value in zip(phis, values, strict=True):
        phi.add_incoming(value, block)


def all_lanes(builder: Builder, condition: LLValue) -> LLValue:
    if isinstance(condition.type, ll.VectorType):
        return intrinsic(builder, "vector.reduce.and", condition, result=I1)
    return condition


def resize(builder: Builder, value: LLValue, lane: LLType, *, signed: bool) -> LLValue:
    """An integer, truncated or extended to the width of `lane`."""
    target = shaped_like(lane, value.type)
    width = lane_type(value.type).width
    if width == lane.width:
        return value
    if width > lane.width:
        return builder.trunc(value, target)
    return builder.sext(value, target) if signed else builder.zext(value, target)


def word_wide(builder: Builder, scalar: LLValue) -> LLValue:
    """As an i64 or an f64. Only an i1 has no sign."""
    if isinstance(scalar.type, ll.IntType):
        return resize(builder, scalar, I64, signed=scalar.type.width > 1)
    return builder.fpext(scalar, F64)


def slot(builder: Builder, words: LLValue, position: int) -> LLValue:
    """The address of one 64-bit word in an array of them."""
    return builder.gep(words, [I64(position)], source_etype=I64)


def load_word(builder: Builder, words: LLValue, position: int, type_: LLType = I64) -> LLValue:
    return builder.load(slot(builder, words, position), typ=type_)


def store_word(builder: Builder, value: LLValue, words: LLValue, position: int) -> None:
    builder.store(value, slot(builder, words, position))


def zero(builder: Builder, memory: LLValue, byte_size: int) -> None:
    call(builder, "llvm.memset.p0.i64", VOID, memory, I8(0), I64(byte_size), I1(0))


def address_of(pointer: LLValue) -> LLValue:
    """The address of a global or a function. llvmlite still gives those a typed pointer."""
    return ll.FormattedConstant(PTR, pointer.get_reference())
