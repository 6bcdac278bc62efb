"""Forms of StableHLO's ops that the passes get wrong, written in forms that they get right."""

import re
from collections.abc import Callable

from iree.compiler import ir

from tilewright.frontends.expansion.retyping import with_element
from tilewright.ir.edit import before, create, replace, walk
from tilewright.ir.types import element_type

# Beyond any tensor's end, and still so when a slice's size is added.
FARTHEST_INDEX = 1 << 62


def correct(module: ir.Module) -> None:
    with module.context:
        for op in [op for op in walk(module.operation) if op.name in CORRECTIONS]:
            with before(op):
                CORRECTIONS[op.name](op)


def _reverse_the_filter(op: ir.Operation) -> None:
    """A depthwise convolution would ignore `reverse`."""
    if "window_reversal" not in op.attributes:
        return
    is_reversed = ir.DenseBoolArrayAttr(op.attributes["window_reversal"])
    layout = re.findall(r"\[([^\]]*)\]", str(op.attributes["dimension_numbers"]))[1].split(", ")
    axes = [layout.index(str(number)) for number, flag in enumerate(is_reversed) if flag]
    del op.attributes["window_reversal"]
    if axes:
        op.operands[1] = _reversed(op.operands[1], ir.DenseI64ArrayAttr.get(axes))


def _reverse_without_a_sign(op: ir.Operation) -> None:
    if _is_unsigned(op.result):
        replace(op, [_reversed(op.operands[0], op.attributes["dimensions"])])


def _reversed(tensor: ir.Value, axes: ir.Attribute) -> ir.Value:
    """There is no rule for unsigned elements."""
    if not _is_unsigned(tensor):
        return _made("stablehlo.reverse", [tensor], tensor.type, dimensions=axes)
    signless = ir.IntegerType.get_signless(ir.IntegerType(element_type(tensor.type)).width)
    bits = _made("stablehlo.bitcast_convert", [tensor], with_element(tensor.type, signless))
    return _made("stablehlo.bitcast_convert", [_reversed(bits, axes)], tensor.type)


def _keep_powers_of_zero(op: ir.Operation) -> None:
    """Only an exponent's low six bits are read, so 0 to the 64th would be 1."""
    base, exponent = op.operands
    if not isinstance(element_type(base.type), ir.IntegerType):
        return
    zero = _made("stablehlo.xor", [base, base], base.type)
    flags = with_element(base.type, ir.IntegerType.get_signless(1))
    unequal = ir.Attribute.parse("#stablehlo<comparison_direction NE>")

    def is_not_zero(value: ir.Value) -> ir.Value:
        return _made("stablehlo.compare", [value, zero], flags, comparison_direction=unequal)

    zero_or_one = _made("stablehlo.convert", [is_not_zero(exponent)], exponent.type)
    op.operands[1] = _made(
        "stablehlo.select", [is_not_zero(base), exponent, zero_or_one], exponent.type
    )


def _signed_indices(numbers: Callable[[ir.Operation], range]) -> Callable[[ir.Operation], None]:
    """Unsigned indices would be read as signed ones. `numbers` says which operands they are."""

    def convert(op: ir.Operation) -> None:
        for number in numbers(op):
            if _is_unsigned(op.operands[number]):
                op.operands[number] = _as_i64(op.operands[number])

    return convert


def _as_i64(indices: ir.Value) -> ir.Value:
    if str(element_type(indices.type)) == "ui64":
        value = ir.Attribute.parse(f"dense<{FARTHEST_INDEX}> : tensor<ui64>")
        farthest = _made("stablehlo.constant", [], value.type, value=value)
        indices = _made("chlo.broadcast_minimum", [indices, farthest], indices.type)
    signed = with_element(indices.type, ir.IntegerType.get_signless(64))
    return _made("stablehlo.convert", [indices], signed)


def _is_unsigned(tensor: ir.Value) -> bool:
    return str(element_type(tensor.type)).startswith("ui")


def _made(
    name: str, operands: list[ir.Value], type_: ir.Type, **attributes: ir.Attribute
) -> ir.Value:
    return create(name, operands, [type_], 0, **attributes).result


CORRECTIONS: dict[str, Callable[[ir.Operation], None]] = {
    "stablehlo.convolution": _reverse_the_filter,
    "stablehlo.reverse": _reverse_without_a_sign,
    "stablehlo.power": _keep_powers_of_zero,
    "stablehlo.dynamic_slice": _signed_indices(lambda op: range(1, len(op.operands))),
    "stablehlo.dynamic_update_slice": _signed_indices(lambda op: range(2, len(op.operands))),
    "stablehlo.gather": _signed_indices(lambda op: range(1, 2)),
    "stablehlo.scatter": _signed_indices(lambda op: range(len(op.results), len(op.results) + 1)),
}
