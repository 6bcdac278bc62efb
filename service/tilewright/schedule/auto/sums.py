"""A long formula whose results the next op adds up, as in a softmax: both in one pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import combiner
from tilewright.schedule.auto.neighbours import Neighbours
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.auto.single import plan_loops, tiling
from tilewright.schedule.tile_sizes.registers import has_long_body, register_tile
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse, Vectorize


@dataclass(frozen=True)
class SummedTerms:
    sizes: tuple[int, ...]
    along: int

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        terms = marked(marker("terms"))
        yield Fuse(match=anchor, producers=terms, **tiling(self.sizes, range(len(self.sizes))))
        yield Vectorize(along=self.along)
        yield Vectorize(match=terms, along=self.along)


def summed_terms(scope: Scope) -> Iterator[Choice]:
    views, neighbours = {view.op: view for view in scope.views()}, Neighbours()
    for total in views.values():
        last = total.loop_count - 1
        if total.carried_loops != [last] or len(total.operands) != 2 or not combiner(total, 0):
            continue
        earlier = (views.get(op) for op in neighbours.before(total.op))
        terms = next((it for it in earlier if not it or it.op.name != "linalg.fill"), None)
        if terms is None or terms.outputs != total.inputs or terms.maps[-1] != total.maps[0]:
            continue
        tile = register_tile(terms, Bounds(), scope.target)
        is_serial = not plan_loops(terms, scope.target, scope.threads_for(terms.op)).thread_tile
        is_along = tile is not None and tile.across is None
        if tile and is_along and is_serial and has_long_body(terms) and not terms.carried_loops:
            yield Choice(
                SummedTerms(tuple(tile.sizes), tile.along), total.op, {"terms": [terms.op]}
            )
