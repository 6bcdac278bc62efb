"""StableHLO's bodies that are one op on their two arguments, as ops of `arith`."""

from iree.compiler import ir

from tilewright.frontends.expansion import moving, scalars
from tilewright.frontends.importing import hlo
from tilewright.ir.edit import body, operations
from tilewright.ir.types import DTYPES, element_type, is_float

# For floats, signed integers, unsigned ones and flags.
IN_ARITH = {
    "stablehlo.add": ("addf", "addi", "addi", "ori"),
    "stablehlo.subtract": ("subf", "subi", "subi", None),
    "stablehlo.multiply": ("mulf", "muli", "muli", "andi"),
    "stablehlo.maximum": ("maximumf", "maxsi", "maxui", "ori"),
    "stablehlo.minimum": ("minimumf", "minsi", "minui", "andi"),
    "stablehlo.and": (None, "andi", "andi", "andi"),
    "stablehlo.or": (None, "ori", "ori", "ori"),
    "stablehlo.xor": (None, "xori", "xori", "xori"),
}


def of(op: ir.Operation) -> moving.Combiner | None:
    """For the elements of its first operand, without their sign. None for rarer bodies or types."""
    block, element = body(op), element_type(op.operands[0].type)
    *ops, last = operations(block)
    if len(block.arguments) != 2 or len(ops) > 1 or str(element).removeprefix("u") not in DTYPES:
        return None
    if element_type(block.arguments[0].type) != element:
        return None
    if not ops:
        return (lambda new, _: new) if last.operands[0] == block.arguments[1] else None
    is_plain = list(ops[0].operands) == list(block.arguments) and last.operands[0] in ops[0].results
    name = _in_arith(ops[0]) if is_plain else None
    return None if name is None else lambda new, old: scalars.apply(name, old, new)


def _in_arith(op: ir.Operation) -> str | None:
    if op.name not in IN_ARITH:
        return None
    for_floats, for_signed, for_unsigned, for_flags = IN_ARITH[op.name]
    if is_float(op.result.type):
        return for_floats
    if str(element_type(op.result.type)) == "i1":
        return for_flags
    return for_unsigned if hlo.is_unsigned(op.result) else for_signed
