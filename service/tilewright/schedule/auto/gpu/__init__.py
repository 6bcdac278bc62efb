"""`auto` for a GPU: first each op gets its blocks, and then each op in a block its threads."""

from collections.abc import Iterator

from tilewright.schedule.auto.gpu import loops, products, rows
from tilewright.schedule.auto.scope import Scope
from tilewright.strategy import Step

# Each round plans the ops that those before it have left.
ROUNDS = (
    rows.split_long_sums,
    rows.fused_rows,
    products.to_blocks,
    loops.to_blocks,
    products.to_threads,
    loops.to_threads,
)


def gpu_steps(scope: Scope) -> Iterator[Step]:
    for planner in ROUNDS:
        yield from scope.carry_out(planner(scope))
