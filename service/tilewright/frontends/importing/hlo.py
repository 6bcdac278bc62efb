"""Short ways to write StableHLO, and to read its attributes."""

import re
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.frontends.expansion.retyping import with_element
from tilewright.frontends.expansion.scalars import integer
from tilewright.ir.build import scalar_attribute
from tilewright.ir.edit import create
from tilewright.ir.types import element_type


def made(
    name: str, operands: Sequence[ir.Value], type_: ir.Type, **attributes: ir.Attribute
) -> ir.Value:
    """An op of StableHLO, or the one named in full."""
    full_name = name if "." in name else f"stablehlo.{name}"
    return create(full_name, operands, [type_], 0, **attributes).result


def apply(name: str, *operands: ir.Value) -> ir.Value:
    """The result has the type of the last operand."""
    return made(name, operands, operands[-1].type)


def array(numbers: Sequence[int]) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get(list(numbers))


def shape(tensor: ir.Value) -> list[int]:
    """Dynamic sizes are in MLIR's encoding."""
    return list(ir.RankedTensorType(tensor.type).shape)


def is_static(*tensors: ir.Value) -> bool:
    return all(ir.ShapedType(tensor.type).has_static_shape for tensor in tensors)


def with_shape(tensor: ir.Value, sizes: Sequence[int]) -> ir.Type:
    return ir.RankedTensorType.get(list(sizes), element_type(tensor.type))


def constant(number: float, element: ir.Type, sizes: Sequence[int] = ()) -> ir.Value:
    type_ = ir.RankedTensorType.get(list(sizes), element)
    value = ir.DenseElementsAttr.get_splat(type_, scalar_attribute(number, element))
    return made("constant", [], type_, value=value)


def filled_like(tensor: ir.Value, number: float) -> ir.Value:
    return constant(number, element_type(tensor.type), shape(tensor))


def iota(sizes: Sequence[int], axis: int) -> ir.Value:
    type_ = ir.RankedTensorType.get(list(sizes), integer(64))
    return made("iota", [], type_, iota_dimension=scalar_attribute(axis, integer(64)))


def compare(direction: str, left: ir.Value, right: ir.Value) -> ir.Value:
    attribute = ir.Attribute.parse(f"#stablehlo<comparison_direction {direction}>")
    flags = with_element(left.type, integer(1))
    return made("compare", [left, right], flags, comparison_direction=attribute)


def convert(tensor: ir.Value, element: ir.Type) -> ir.Value:
    type_ = with_element(tensor.type, element)
    return tensor if type_ == tensor.type else made("convert", [tensor], type_)


def is_unsigned(tensor: ir.Value) -> bool:
    return str(element_type(tensor.type)).startswith("ui")


def bits_as(tensor: ir.Value, element: ir.Type) -> ir.Value:
    type_ = with_element(tensor.type, element)
    return tensor if type_ == tensor.type else made("bitcast_convert", [tensor], type_)


def signless(tensor: ir.Value) -> ir.Value:
    if not is_unsigned(tensor):
        return tensor
    return bits_as(tensor, integer(ir.IntegerType(element_type(tensor.type)).width))


def reverse(tensor: ir.Value, axes: Sequence[int]) -> ir.Value:
    """The passes have no rule for unsigned elements."""
    bits = signless(tensor)
    reversed_bits = made("reverse", [bits], bits.type, dimensions=array(axes))
    return bits_as(reversed_bits, element_type(tensor.type))


def reshape(tensor: ir.Value, sizes: Sequence[int]) -> ir.Value:
    return made("reshape", [tensor], with_shape(tensor, sizes))


def transpose(tensor: ir.Value, order: Sequence[int]) -> ir.Value:
    moved = with_shape(tensor, [shape(tensor)[axis] for axis in order])
    return made("transpose", [tensor], moved, permutation=array(order))


def field(attribute: ir.Attribute, name: str) -> list[int]:
    """Of dimension numbers, which the bindings do not open. Empty if it is left out."""
    found = re.search(rf"\b{name} = (\[[^\]]*\]|\d+)", str(attribute))
    return list(map(int, re.findall(r"\d+", found[1]))) if found else []
