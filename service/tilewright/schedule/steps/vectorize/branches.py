"""An `scf.if` in a body as both of its sides and a choice. The side not taken must not fault."""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.edit import before, operations, replace, walk
from tilewright.ir.structured import Structured
from tilewright.ir.traits import DIVISIONS
from tilewright.ir.types import shape_of

LOADS = ("memref.load", "tensor.extract")


def unsafe_load(view: Structured) -> ir.Operation | None:
    """One under a branch whose buffer may have no element that it could read instead."""
    branches = (op for op in operations(view.body) if op.name == "scf.if")
    loads = (op for branch in branches for op in walk(branch) if op.name in LOADS)
    return next((op for op in loads if not all(shape_of(op.operands[0].type))), None)


def flatten(view: Structured) -> None:
    for branch in reversed([op for op in walk(view.op) if op.name == "scf.if"]):
        condition, sides = branch.operands[0], []
        for is_taken, region in zip((True, False), branch.regions, strict=True):
            for block in region.blocks:
                *ops, last = operations(block)
                for op in ops:
                    op.move_before(branch)
                    _guard(op, condition, is_taken)
                sides.append(list(last.operands))
        with before(branch):
            replace(branch, [build.select(condition, *pair) for pair in zip(*sides, strict=True)])


def _guard(op: ir.Operation, condition: ir.Value, is_taken: bool) -> None:
    """Where its side is not taken, it gets operands on which it cannot fault."""
    is_total = op.name not in DIVISIONS and op.name != "cf.assert"
    if is_total and op.name not in LOADS:
        return
    with before(op):
        for number in range(is_total, len(op.operands)):
            own = op.operands[number]
            harmless = build.constant(0 if is_total else 1, own.type)
            op.operands[number] = build.select(
                condition, *(own, harmless)[:: 1 if is_taken else -1]
            )
