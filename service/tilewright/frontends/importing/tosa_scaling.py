"""TOSA's scaling in fixed point, which the passes leave undone."""

from iree.compiler import ir

from tilewright.frontends.expansion import scalars
from tilewright.frontends.expansion.retyping import carried_constant, with_element
from tilewright.frontends.expansion.scalars import apply, compare, integer, resize, select
from tilewright.ir import build, storage
from tilewright.ir.edit import create, made_by, replace
from tilewright.ir.types import element_type

# The passes change this type, and so must see each op that has it.
WIDE_SUMS = "i48"


def apply_scale(op: ir.Operation) -> None:
    """What the passes make of an average and of a product with a shift."""
    value, multiplier, shift = op.operands
    scaled = _scaled(op, resize(value, integer(64)), multiplier, shift)
    replace(op, [resize(scaled, op.result.type)])


def rescaled(op: ir.Operation) -> ir.Value | None:
    elements = [element_type(it.type) for it in (*op.operands, op.result)]
    if not all(isinstance(it, ir.IntegerType) and str(it) != WIDE_SUMS for it in elements):
        return None
    reads_sign, writes_sign = (
        not ir.BoolAttr(op.attributes[f"{end}_unsigned"]).value for end in ("input", "output")
    )
    width = _width(op.result)
    least = -(1 << (width - 1)) if writes_sign else 0

    def element(
        value: ir.Value, multiplier: ir.Value, shift: ir.Value, old_zero: ir.Value, zero: ir.Value
    ) -> ir.Value:
        both = (resize(it, integer(64), signed=reads_sign) for it in (value, old_zero))
        scaled = _scaled(op, apply("subi", *both), multiplier, shift)
        moved = apply("addi", scaled, resize(zero, integer(64), signed=writes_sign))
        clamped = apply("minsi", apply("maxsi", moved, least), least + (1 << width) - 1)
        return resize(clamped, integer(width))

    operands = [_bits_as(it, integer(_width(it))) for it in op.operands]
    if not ir.ShapedType(op.operands[0].type).rank:
        operands[1:] = [storage.collapse(it, []) for it in operands[1:]]
    result = scalars.elementwise(operands, integer(width), element)
    return _bits_as(result, element_type(op.result.type))


def _scaled(op: ir.Operation, value: ir.Value, multiplier: ir.Value, shift: ir.Value) -> ir.Value:
    """In i64, rounded as the op says."""
    count = resize(shift, value.type, signed=False)
    half = apply("shrui", apply("shli", 1, count), 1)
    if "DOUBLE_ROUND" in str(op.attributes["rounding_mode"]):
        away = select(compare("sge", value, 0), build.constant(1 << 30, value.type), -(1 << 30))
        half = apply("addi", half, select(compare("ugt", count, 31), away, 0))
    product = apply("muli", value, resize(multiplier, value.type))
    return apply("shrsi", apply("addi", product, half), count)


def _width(tensor: ir.Value) -> int:
    return ir.IntegerType(element_type(tensor.type)).width


def _bits_as(tensor: ir.Value, element: ir.Type) -> ir.Value:
    """The cast goes when the passes drop the signs."""
    if element_type(tensor.type) == element:
        return tensor
    type_ = with_element(tensor.type, element)
    if maker := made_by(tensor, "tosa.const"):
        # They would drop the sign of a constant's type, but not of its value.
        values = carried_constant(maker.attributes["values"], type_)
        return create("tosa.const", [], [type_], values=values).result
    return create("builtin.unrealized_conversion_cast", [tensor], [type_]).result
