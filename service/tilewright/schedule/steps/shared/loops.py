"""The loops around an op, as a step's `depth` counts them."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds, Progression
from tilewright.ir.edit import ancestors, body, terminator, users, walk
from tilewright.ir.tags import tag_of
from tilewright.ir.traits import LOOPS
from tilewright.schedule.steps.shared.step_context import StepContext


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


def selected_inside(
    loop: ir.Operation, depth: int, context: StepContext
) -> tuple[list[ir.Operation], list[ir.Operation]]:
    """The ops in the loop that the step has yet to apply to, and their loops in program order."""
    inside = walk(loop)
    selected = [part for part in inside if context.selects(part) and not tag_of(part).chain]
    targets = {loop_at_depth(part, depth) for part in selected}
    return selected, [part for part in inside if part in targets]


def time_loop(op: ir.Operation, bounds: Bounds) -> tuple[ir.Operation, Progression]:
    """The matched loop, or the one around the op. It updates its buffers in place."""
    loop = loop_at_depth(op, 1)
    time = bounds.progression(body(loop).arguments[0]) if loop and loop.name == "scf.for" else None
    if loop is None or time is None or time.step is None:
        raise Refusal("the loop is no `scf.for` with a constant step", "match such a loop")
    carried = list(body(loop).arguments)[1:]
    is_idle = list(terminator(body(loop)).operands) == carried
    if not is_idle or any(users(it)[1:] for it in carried) or any(map(users, loop.results)):
        raise Refusal(
            "the loop passes values, or buffers that it swaps, from trip to trip",
            "update each tensor in its own place",
        )
    return loop, time
