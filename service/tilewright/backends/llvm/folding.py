"""Computes scalar ops on known indices while emitting, so that a peeled tile's size carries on."""

import operator
from collections.abc import Callable

from iree.compiler import ir

from tilewright.backends.llvm.dialects.arith import FIRST_UNSIGNED_RELATION, INTEGER_RELATIONS
from tilewright.backends.llvm.emitter import Emitted, Emitter
from tilewright.backends.llvm.indices import COMPARISONS, wrapped
from tilewright.ir.edit import predicate_of

ON_INDICES: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": min,
    "arith.maxsi": max,
}


def fold(emitter: Emitter, op: ir.Operation) -> Emitted | None:
    name = op.name
    if name not in ON_INDICES and name not in ("arith.select", "arith.cmpi", "arith.andi"):
        return None
    operands = emitter.indices(op.operands)
    if name == "arith.select":
        chosen = op.operands[1 if operands[0] is True else 2]
        return emitter.value(chosen) if isinstance(operands[0], bool) else None
    if name == "arith.andi":
        is_condition = str(op.result.type) == "i1"
        return emitter.math.all(*operands) if is_condition else None
    left, right = operands
    is_index = isinstance(op.operands[0].type, ir.IndexType)
    if not (is_index and isinstance(left, int) and isinstance(right, int)):
        return None
    if name in ON_INDICES:
        return wrapped(ON_INDICES[name](left, right))
    predicate = predicate_of(op)
    if predicate >= FIRST_UNSIGNED_RELATION:
        left, right = left % (1 << 64), right % (1 << 64)
    return COMPARISONS[INTEGER_RELATIONS[predicate]](left, right)
