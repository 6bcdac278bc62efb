"""StableHLO's bodies that are one op on their two arguments, as ops of `arith`."""

import math
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.frontends.expansion import moving, scalars
from tilewright.frontends.importing import hlo
from tilewright.ir.constants import to_numpy
from tilewright.ir.edit import behind, body, made_by, operations
from tilewright.ir.types import DTYPES, element_type, is_float

COMBINING = {
    "stablehlo.add": "add",
    "stablehlo.subtract": "sub",
    "stablehlo.multiply": "mul",
    "stablehlo.maximum": "max",
    "stablehlo.minimum": "min",
    "stablehlo.and": "and",
    "stablehlo.or": "or",
    "stablehlo.xor": "xor",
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


def starts_neutral(op: ir.Operation) -> bool:
    """Of a reduction that has a combiner: whether its start is known to change nothing."""
    maker = made_by(behind(op.operands[1], ["stablehlo.broadcast_in_dim"]), "stablehlo.constant")
    value = maker.attributes["value"] if maker else None
    if not isinstance(value, ir.DenseElementsAttr):
        return False
    start = to_numpy(value)
    least, most = _limits(start.dtype)
    neutral = {"add": 0, "or": 0, "xor": 0, "multiply": 1, "maximum": least, "minimum": most}
    kind = operations(body(op))[0].name.removeprefix("stablehlo.")
    return kind in neutral and bool(start.item() == neutral[kind])


def _limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype.kind == "b" else (-math.inf, math.inf)


def _in_arith(op: ir.Operation) -> str | None:
    if op.name not in COMBINING:
        return None
    return moving.IN_ARITH[COMBINING[op.name]].get(_kind(op.result))


def _kind(tensor: ir.Value) -> str:
    if is_float(tensor.type):
        return "f"
    if str(element_type(tensor.type)) == "i1":
        return "b"
    return "u" if hlo.is_unsigned(tensor) else "i"
