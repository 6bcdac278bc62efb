"""The passes' `topk` compares all integers as signed ones, so unsigned ones are kept from it."""

from iree.compiler import ir

from tilewright.frontends.expansion.retyping import with_element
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
    return is_comparing and str(element_type(op.operands[0].type)).startswith("ui")


def _on_signed(op: ir.Operation) -> None:
    """With the top bit flipped, signed numbers have the order of the unsigned ones."""
    (source,), (values, places) = op.operands, op.results
    width = ir.IntegerType(element_type(source.type)).width
    signed = ir.IntegerType.get_signless(width)

    def flipped(value: ir.Value) -> ir.Value:
        top = ir.Attribute.parse(f"dense<{-(1 << (width - 1))}> : tensor<{signed}>")
        mask = create("stablehlo.constant", [], [top.type], value=top).result
        return create("chlo.broadcast_xor", [value, mask], [value.type]).result

    def bits_as(value: ir.Value, type_: ir.Type) -> ir.Value:
        return create("stablehlo.bitcast_convert", [value], [type_]).result

    with before(op):
        keys = flipped(bits_as(source, with_element(source.type, signed)))
        types = [with_element(values.type, signed), places.type]
        largest, found = create(op.name, [keys], types, k=op.attributes["k"]).results
        replace(op, [bits_as(flipped(largest), values.type), found])


def _mirror(comparison: ir.Operation) -> None:
    """The passes make a `topk` of a sort by `a > b` that is then sliced, but not by `b < a`."""
    if mirrored := MIRRORED.get(str(comparison.attributes[DIRECTION])):
        left, right = comparison.operands
        comparison.operands[0], comparison.operands[1] = right, left
        comparison.attributes[DIRECTION] = ir.Attribute.parse(mirrored)
