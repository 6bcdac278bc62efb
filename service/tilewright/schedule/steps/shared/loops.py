"""The loops around an op, as a step's `depth` counts them."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import ancestors
from tilewright.ir.tags import tag_of
from tilewright.ir.traits import LOOPS


def loop_at_depth(op: ir.Operation, depth: int) -> ir.Operation | None:
    """None for a loop that a step made, but that is no longer there."""
    around = [outer for outer in ancestors(op) if outer.name in LOOPS]
    by_id = {tag_of(outer).loop_id: outer for outer in reversed(around)}
    made = [by_id.get(loop_id) for loop_id in reversed(tag_of(op).loops)]
    if op.name in LOOPS:
        loops: list[ir.Operation | None] = [op, *around]
    else:
        loops = [*made, *(outer for outer in around if outer not in set(made))]
    if not loops:
        raise Refusal(
            "there is no loop around it", "`tile` or `lower` it first, or match an `scf.for`"
        )
    if depth > len(loops):
        raise Refusal(
            f"`depth` is {depth}, but the loops around it end at depth {len(loops)}",
            f"use a depth from 1, the innermost loop, to {len(loops)}",
        )
    return loops[depth - 1]
