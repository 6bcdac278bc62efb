"""The passes' `topk` is right for signed integers only, so other numbers are kept from it.

It would miss that an integer has no sign, and that floats go from -NaN over -0 and 0 to NaN.
"""

from iree.compiler import ir

from tilewright.frontends.expansion.retyping import with_element
from tilewright.frontends.expansion.scalars import apply, elementwise, integer
from tilewright.frontends.importing import hlo
from tilewright.ir.edit import attributes_of, before, create, replace, walk
from tilewright.ir.storage import cast
from tilewright.ir.types import element_type, is_float

DIRECTION = "comparison_direction"
MIRRORED = {f"#stablehlo<{DIRECTION} G{it}>": f"#stablehlo<{DIRECTION} L{it}>" for it in "TE"}


def keep_order(module: ir.Module) -> None:
    with module.context:
        for op in [op for op in walk(module.operation) if _has_another_order(op)]:
            if op.name == "chlo.top_k":
                _on_signed(op)
            elif op.parent is not None and op.parent.name == "stablehlo.sort":
                _mirror(op)


def _has_another_order(op: ir.Operation) -> bool:
    if op.name == "stablehlo.compare":
        is_total = "TOTALORDER" in str(attributes_of(op).get("compare_type"))
        return is_total or hlo.is_unsigned(op.operands[0])
    return op.name == "chlo.top_k" and (
        hlo.is_unsigned(op.operands[0]) or is_float(op.operands[0].type)
    )


def _on_signed(op: ir.Operation) -> None:
    (source,), (values, places) = op.operands, op.results
    element = element_type(source.type)
    flipped = _with_negatives_reversed if is_float(element) else _with_top_bit_flipped
    with before(op):
        keys = flipped(hlo.bits_as(source, integer(element.width)))  # type: ignore[attr-defined]
        types = [with_element(values.type, element_type(keys.type)), places.type]
        largest, found = create(op.name, [keys], types, k=op.attributes["k"]).results
        replace(op, [hlo.bits_as(flipped(largest), element), found])


def _with_top_bit_flipped(bits: ir.Value) -> ir.Value:
    return _with_number("xori", bits, -(1 << _top_bit(bits)))


def _with_negatives_reversed(bits: ir.Value) -> ir.Value:
    signs = _with_number("shrsi", bits, _top_bit(bits))
    return hlo.apply("xor", bits, _with_number("shrui", signs, 1))


def _top_bit(bits: ir.Value) -> int:
    return ir.IntegerType(element_type(bits.type)).width - 1


def _with_number(name: str, bits: ir.Value, number: int) -> ir.Value:
    """In linalg, since the passes broadcast no number to a dynamic size."""
    result = elementwise([bits], element_type(bits.type), lambda it: apply(name, it, number))
    return cast(result, bits.type)


def _mirror(comparison: ir.Operation) -> None:
    """The passes make a `topk` of a sort by `a > b` that is then sliced, but not by `b < a`."""
    if mirrored := MIRRORED.get(str(comparison.attributes[DIRECTION])):
        left, right = comparison.operands
        comparison.operands[0], comparison.operands[1] = right, left
        comparison.attributes[DIRECTION] = ir.Attribute.parse(mirrored)
