"""Conversions between element types."""

from iree.compiler import ir

from tilewright.backends.llvm import elements, half_floats
from tilewright.backends.llvm.elements import HALVES, Unsupported, register_type
from tilewright.backends.llvm.emitter import Emitter, elementwise
from tilewright.backends.llvm.instructions import (
    F32,
    F64,
    Builder,
    LLType,
    LLValue,
    freeze,
    lane_type,
    resize,
    shaped_like,
)
from tilewright.ir.types import element_type

SIGN_EXTENDING = ("arith.extsi", "arith.index_cast")
TO_NEAREST_EVEN = 0


def _target(op: ir.Operation, value: LLValue) -> LLType:
    return shaped_like(register_type(element_type(op.result.type)), value.type)


@elementwise(*SIGN_EXTENDING, "arith.extui", "arith.trunci", "arith.index_castui")
def _resize(emitter: Emitter, op: ir.Operation, value: LLValue) -> LLValue:
    lane = lane_type(_target(op, value))
    return resize(emitter.builder, value, lane, signed=op.name in SIGN_EXTENDING)


@elementwise("arith.extf", "arith.truncf")
def _resize_float(emitter: Emitter, op: ir.Operation, value: LLValue) -> LLValue:
    has_mode = "roundingmode" in op.attributes
    if has_mode and ir.IntegerAttr(op.attributes["roundingmode"]).value != TO_NEAREST_EVEN:
        raise Unsupported("only rounding to nearest even is supported\nremove the rounding mode")
    return convert_float(emitter.builder, value, element_type(op.result.type))


def convert_float(builder: Builder, value: LLValue, element: ir.Type) -> LLValue:
    """A float in the register type of `element`, still to be rounded if that is f16 or bf16."""
    target = shaped_like(register_type(element), value.type)
    if target == value.type:
        return half_floats.quieted(builder, value) if str(element) == "bf16" else value
    if lane_type(value.type) == F32:
        return builder.fpext(value, target)
    if str(element) in HALVES:
        return half_floats.narrow_to_odd(builder, value)
    return builder.fptrunc(value, target)


@elementwise("arith.sitofp", "arith.uitofp")
def _to_float(emitter: Emitter, op: ir.Operation, value: LLValue) -> LLValue:
    convert = getattr(emitter.builder, op.name.removeprefix("arith."))
    element = element_type(op.result.type)
    if str(element) == "bf16" and lane_type(value.type).width > 24:
        if lane_type(value.type).width == 64:
            value = half_floats.shortened_to_odd(
                emitter.builder, value, signed=op.name == "arith.sitofp"
            )
        return convert_float(emitter.builder, convert(value, shaped_like(F64, value.type)), element)
    return convert(value, _target(op, value))


@elementwise("arith.fptosi", "arith.fptoui")
def _to_integer(emitter: Emitter, op: ir.Operation, value: LLValue) -> LLValue:
    convert = getattr(emitter.builder, op.name.removeprefix("arith."))
    return freeze(emitter.builder, convert(value, _target(op, value)))


@elementwise("arith.bitcast")
def _bitcast(emitter: Emitter, op: ir.Operation, value: LLValue) -> LLValue:
    builder = emitter.builder
    source, target = element_type(op.operands[0].type), element_type(op.result.type)
    if str(source) in HALVES:
        value = elements.to_storage(builder, value, source)
    if str(target) in HALVES:
        return elements.from_storage(builder, value, target)
    return builder.bitcast(value, _target(op, value))
