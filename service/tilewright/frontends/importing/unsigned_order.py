"""The passes' `topk` compares all integers as signed ones, so unsigned ones are kept from it."""

from iree.compiler import ir

from tilewright.frontends.expansion.retyping import with_element
from tilewright.frontends.importing import hlo
from tilewright.ir.edit import before, create, replace, walk
from tilewright.ir.types import element_type

DIRECTION = "comparison_direction"
MIRRORED = {f"#stablehlo<{DIRECTION} G{it}>": f"#stablehlo<{DIRECTION} L{it}>" for it in "TE"}


def keep(module: ir.Module) -> None:
    with module.context:
        for op in [op for op in walk(module.operation) if _compares_unsigned(op)]:
            if op.name == "chlo.top_k":
                _on_signed(op)
            elif op.parent is not None and op.parent.name == "stablehlo.sort":
                _mirror(op)


def _compares_unsigned(op: ir.Operation) -> bool:
    is_comparing = op.name in ("chlo.top_k", "stablehlo.compare")
    return is_comparing and hlo.is_unsigned(op.operands[0])


def _on_signed(op: ir.Operation) -> None:
    """With the top bit flipped, signed numbers have the order of the unsigned ones."""
    (source,), (values, places) = op.operands, op.results
    with before(op):
        keys = _with_top_bit_flipped(hlo.signless(source))
        types = [with_element(values.type, element_type(keys.type)), places.type]
        largest, found = create(op.name, [keys], types, k=op.attributes["k"]).results
        restored = hlo.bits_as(_with_top_bit_flipped(largest), element_type(values.type))
        replace(op, [restored, found])


def _with_top_bit_flipped(tensor: ir.Value) -> ir.Value:
    element = ir.IntegerType(element_type(tensor.type))
    top = hlo.constant(-(1 << (element.width - 1)), element)
    return hlo.made("chlo.broadcast_xor", [tensor, top], tensor.type)


def _mirror(comparison: ir.Operation) -> None:
    """The passes make a `topk` of a sort by `a > b` that is then sliced, but not by `b < a`."""
    if mirrored := MIRRORED.get(str(comparison.attributes[DIRECTION])):
        left, right = comparison.operands
        comparison.operands[0], comparison.operands[1] = right, left
        comparison.attributes[DIRECTION] = ir.Attribute.parse(mirrored)
