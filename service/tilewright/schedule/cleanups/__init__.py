"""What follows each step: local clean-ups to a fixed point, then those that move code."""

from iree.compiler import ir

from tilewright.errors import InternalError
from tilewright.ir.context import run_passes
from tilewright.ir.edit import children, walk
from tilewright.ir.tags import tag_of
from tilewright.schedule.cleanups.accumulators import hoist_accumulators
from tilewright.schedule.cleanups.allocations import drop_unread_buffers, hoist_allocations
from tilewright.schedule.cleanups.forwarding import forward_transfers
from tilewright.schedule.cleanups.loops import fold_minima, inline_single_trips
from tilewright.schedule.cleanups.reductions import widen_reductions
from tilewright.schedule.cleanups.speculation import guard_idle_loops, may_hoist

MAX_ROUNDS = 100
PASSES = "canonicalize,loop-invariant-code-motion,cse"
PASSES_IN_PLACE = "canonicalize,cse"
# A rule takes ops in program order, and says whether it changed anything.
RULES = (
    fold_minima,
    inline_single_trips,
    hoist_allocations,
    hoist_accumulators,
    widen_reductions,
    forward_transfers,
    drop_unread_buffers,
)


def clean_up(function: ir.Operation) -> None:
    """Our own rules look only at the nests that hold an op of the chain: the rest is clean."""
    guard_idle_loops(function)
    passes = PASSES if may_hoist(function) else PASSES_IN_PLACE
    for _ in range(MAX_ROUNDS):
        run_passes(function, passes)
        changed = _changed_ops(function)
        # A rule that fires may erase ops, so the next one waits for the next round.
        if not any(rule(changed) for rule in RULES):
            return
    raise InternalError(f"the clean-ups have not converged after {MAX_ROUNDS} rounds")


def _changed_ops(function: ir.Operation) -> list[ir.Operation]:
    nests = map(walk, children(function))
    return [op for nest in nests if any(tag_of(part).chain for part in nest) for op in nest]
