"""A long formula whose results the next op adds up, as in a softmax: both in one pass."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import combiner
from tilewright.ir.structured import Structured
from tilewright.ir.tags import tag_of
from tilewright.ir.types import element_bytes, is_memref
from tilewright.schedule.auto.neighbours import Neighbours
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.auto.single import chain, plan_loops, tiling
from tilewright.schedule.auto.streams import whole_bytes
from tilewright.schedule.tile_sizes.registers import has_long_body, register_tile
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse, Prefetch, Vectorize
from tilewright.targets import Target


@dataclass(frozen=True)
class SummedTerms:
    sizes: tuple[int, ...]
    along: int
    # The formula's operands whose next rows arrive while it computes, and into which cache.
    far: tuple[int, ...]
    cache: Literal[1, 2]

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        terms = marked(marker("terms"))
        yield Fuse(match=anchor, producers=terms, **tiling(self.sizes, range(len(self.sizes))))
        yield Vectorize(along=self.along)
        steps: list[Step] = [Vectorize(along=self.along)]
        if self.far:
            far, rows = list(self.far), len(self.sizes) + 1
            steps.insert(0, Prefetch(operands=far, depth=rows, cache=self.cache, optional=True))
        yield from chain(terms, steps)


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
            recipe = SummedTerms(tuple(tile.sizes), tile.along, *_next_rows(terms, scope.target))
            yield Choice(recipe, total.op, {"terms": [terms.op]})


def _next_rows(terms: Structured, target: Target) -> tuple[tuple[int, ...], Literal[1, 2]]:
    """For an op that `fuse` has cut into rows of a matrix which does not fit L2."""
    bounds, result = Bounds(), terms.outputs[0].type
    sizes = [bounds.most(size) or 0 for size in terms.sizes(bounds)]
    byte_count = math.prod(sizes) * element_bytes(result)
    if not tag_of(terms.op).loops or not 0 < byte_count <= target.l2_bytes // 4:
        return (), 1
    far = tuple(
        number
        for number, value in enumerate(terms.operands)
        if is_memref(value)
        and terms.maps[number] == terms.maps[-1]
        and whole_bytes(value) > target.l2_bytes
    )
    return far, 1 if byte_count <= target.l1_bytes // 4 else 2
