"""The `unroll` step, and the `unroll_loop` attribute."""

from collections.abc import Callable

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.code_size import instructions
from tilewright.ir.context import run_passes
from tilewright.ir.edit import ancestors, children, walk
from tilewright.ir.tags import error_at, retag, tag_of
from tilewright.ir.traits import LOOPS
from tilewright.schedule.steps.shared.loops import loop_at_depth, selected_inside
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.shared.unroll_budget import UnrollBudget
from tilewright.schedule.steps.unroll.copies import ALWAYS_UNROLL, unroll_loop
from tilewright.schedule.steps.unroll.trips import Factor, copy_count, trips_of
from tilewright.strategy.steps import Unroll
from tilewright.targets import Target


def unroll(op: ir.Operation, step: Unroll, context: StepContext) -> list[ir.Operation]:
    """A loop is unrolled once for all the selected ops in it. Their copies go on in the chain."""
    loop = loop_at_depth(op, step.depth)
    if loop is None:
        context.remark(f"its loop at depth {step.depth} had one trip or was unrolled, and is gone")
        return [op]
    context.unroll_budget.recall(loop)
    selected, loops = selected_inside(loop, step.depth, context)
    context.unroll_budget.reserve(loop, *_needs(loop, set(loops), step.factor, context.target))

    for part in selected:
        retag(part, chain=True)
    for inner in reversed(loops):
        made = unroll_loop(inner, step.factor)
    return [part for top in made for part in walk(top) if tag_of(part).chain]


def unroll_marked_loops(module: ir.Module, target: Target) -> int:
    """Fully unrolls each loop that has the attribute, and returns how many there were."""
    count, budget = 0, UnrollBudget(module)
    # Outermost first, since an inner loop's bounds may be constant only in the copies.
    while marked := _outermost_marked(module):
        count += len(marked)
        for loop in marked:
            try:
                budget.reserve(loop, *_needs(loop, {loop}, "full", target))
            except Refusal as refusal:
                message = f"`{ALWAYS_UNROLL}` cannot apply to {loop.name}\n{refusal.reason}"
                hint = "remove it, and use the `unroll` step"
                raise error_at(loop, f"{message}\n{hint}", refusal.kind) from None
            unroll_loop(loop, "full")
    if count:
        run_passes(module.operation, "canonicalize,cse")
    return count


def _outermost_marked(module: ir.Module) -> list[ir.Operation]:
    def is_marked(op: ir.Operation) -> bool:
        return op.name in LOOPS and ALWAYS_UNROLL in op.attributes

    marked = filter(is_marked, walk(module.operation))
    return [loop for loop in marked if not any(map(is_marked, ancestors(loop)))]


def _needs(
    loop: ir.Operation, loops: set[ir.Operation], factor: Factor, target: Target
) -> tuple[int, int]:
    """The ops that unrolling the `loops` adds, and all instructions. Refuses what cannot be."""

    def size_after(op: ir.Operation, size_of: Callable[[ir.Operation], int]) -> int:
        size = size_of(op) + sum(size_after(part, size_of) for part in children(op))
        return size * copy_count(trips_of(op), factor) if op in loops else size

    added = size_after(loop, lambda _: 1) - len(walk(loop))
    return added, size_after(loop, lambda op: instructions(op, target))
