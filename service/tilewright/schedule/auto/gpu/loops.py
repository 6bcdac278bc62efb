"""Any op but a product: a thread takes a few elements of the output, or a share of a row."""

from collections.abc import Iterator

from tilewright.ir.structured import Structured
from tilewright.schedule.auto.gpu import rows
from tilewright.schedule.auto.gpu.plans import Steps, in_blocks, views_in
from tilewright.schedule.auto.neighbours import Neighbours, partner
from tilewright.schedule.auto.scope import Choice, Scope
from tilewright.schedule.tile_sizes.gpu import block_tile, fit, most_sizes, thread_tile
from tilewright.strategy import Step
from tilewright.strategy.steps import Tile, Vectorize

# The terms of a sum that one thread has on their way at once.
TERMS_AT_ONCE = 8


def to_blocks(scope: Scope) -> Iterator[Choice]:
    free = {view.op: view for view in views_in(scope, None)}
    neighbours = Neighbours()
    for view in reversed(list(free.values())):
        if view.op not in free or not view.parallel_loops:
            continue
        start = partner(view, neighbours.before(view.op), free) if view.carried_loops else None
        fills = [start.op] if start and start.op.name == "linalg.fill" else []
        for op in fills:
            del free[op]
        if rows.row_loop(view) is None:
            yield in_blocks(view.op, fills, sizes=block_tile(view))
        else:
            yield in_blocks(view.op, fills, **rows.block_of(view))


def to_threads(scope: Scope) -> Iterator[Choice]:
    for view in views_in(scope, "blocks"):
        if rows.row_loop(view) is not None:
            yield Choice(rows.shared_sum(view), view.op)
        elif view.parallel_loops:
            yield Choice(_own_elements(view), view.op)


def _own_elements(view: Structured) -> Steps:
    sizes, tile = most_sizes(view), thread_tile(view)
    terms = dict.fromkeys(view.carried_loops, 1)
    terms |= fit({loop: sizes[loop] for loop in view.carried_loops[-1:]}, TERMS_AT_ONCE)
    steps: list[Step] = [Tile(sizes=tile, loop="threads")]
    if any(sizes[loop] > size for loop, size in terms.items()):
        steps.append(Tile(sizes=[terms.get(loop, 0) for loop in view.loops]))
    return Steps(lambda _: [*steps, Vectorize()])
