"""Steps for one op on its own."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.schedule.auto.product import Blocking, plan_product, share
from tilewright.schedule.auto.product.packing import Packing
from tilewright.schedule.auto.product.shape import ASSUMED_SIZE
from tilewright.schedule.auto.scope import Choice, Recipe, Scope
from tilewright.schedule.tile_sizes.registers import RegisterTile, register_tile
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Prefetch, Promote, Tile, Vectorize
from tilewright.targets import Target

# A transposition works through squares of this side, whose cache lines it uses up at once.
TRANSPOSE_BLOCK = 64
# Starting threads takes about as long as one pass over this many elements.
MIN_PARALLEL_ELEMENTS = 1 << 17


def single_ops(scope: Scope) -> Iterator[Choice]:
    for view in scope.views():
        threads = scope.threads_for(view.op)
        blocking = plan_product(view, scope.target, threads)
        recipe: Recipe = Product(blocking) if blocking else plan_loops(view, scope.target, threads)
        yield Choice(recipe, view.op)
    # The back end vectorizes these, but gives them no threads.
    for view in (view for view in scope.helpers() if not view.carried_loops):
        if (loops := plan_loops(view, scope.target, scope.threads_for(view.op))).thread_tile:
            yield Choice(loops, view.op)


@dataclass(frozen=True)
class Product:
    blocking: Blocking

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        plan = self.blocking
        steps: list[Step] = [promotion(packing) for packing in plan.packings_before_tiles]
        if any(plan.cache_tile):
            steps.append(Tile(**tiling(plan.cache_tile, plan.cache_order, plan.is_parallel)))
        if plan.packing_in_tiles:
            steps.append(promotion(plan.packing_in_tiles))
        steps.append(Tile(**tiling(plan.register_tile, plan.register_order)))
        if plan.prefetched_sums is not None:
            steps.append(Prefetch(operands=[plan.prefetched_sums], cache=1, optional=True))
        return chain(anchor, [*steps, *innermost_steps(plan)])


@dataclass(frozen=True)
class Loops:
    """Any op but a product: tiles for threads, for the cache and for registers."""

    thread_tile: tuple[int, ...]
    cache_tile: tuple[int, ...]
    register_tile: tuple[int, ...]
    order: tuple[int, ...]
    along: int | None

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        levels = (self.thread_tile, True), (self.cache_tile, False), (self.register_tile, False)
        tiles = [
            Tile(**tiling(sizes, self.order, spread)) for sizes, spread in levels if any(sizes)
        ]
        return chain(anchor, [*tiles, Vectorize(along=self.along)])


def plan_loops(view: Structured, target: Target, threads: int) -> Loops:
    bounds = Bounds()
    tile = register_tile(view, bounds, target)
    if tile is None:
        return Loops((), (), (), (), None)
    sizes = [ASSUMED_SIZE if size is None else size for size in view.most_sizes(bounds)]
    cache = [0] * view.loop_count
    if tile.across is not None and min(sizes[tile.along], sizes[tile.across]) > TRANSPOSE_BLOCK:
        cache = [TRANSPOSE_BLOCK if n in (tile.along, tile.across) else 1 for n in view.loops]
    return Loops(
        _thread_tile(view, sizes, tile, threads),
        tuple(cache),
        tuple(tile.sizes),
        tuple(tile.order),
        tile.along,
    )


def _thread_tile(
    view: Structured, sizes: list[int], tile: RegisterTile, threads: int
) -> tuple[int, ...]:
    choices = [
        loop
        for loop in tile.order
        if loop in view.parallel_loops and sizes[loop] >= threads * tile.sizes[loop]
    ]
    if threads == 1 or not choices or math.prod(sizes) < MIN_PARALLEL_ELEMENTS:
        return ()
    loop = choices[0]
    size = share(sizes[loop], threads, tile.sizes[loop])
    return tuple(size if n == loop else 0 for n in view.loops)


def tiling(sizes: Sequence[int], order: Sequence[int], is_parallel: bool = False) -> dict[str, Any]:
    """The keys of a `tile` or `fuse`, without those that would change nothing."""
    tiled = [loop for loop in order if sizes[loop]]
    return {
        "sizes": list(sizes),
        "interchange": None if tiled == sorted(tiled) else list(order),
        "loop": "parallel" if is_parallel else "for",
    }


def promotion(packing: Packing) -> Promote:
    def by_operand(order: Sequence[int]) -> dict[int, list[int]]:
        return {} if list(order) == sorted(order) else {packing.operand: list(order)}

    return Promote(
        operands=[packing.operand],
        inner_tiles={packing.operand: list(packing.inner_tiles)}
        if any(packing.inner_tiles)
        else {},
        outer_order=by_operand(packing.outer_order),
        inner_order=by_operand(packing.inner_order),
        flip_sign=packing.flip_sign,
        widen=packing.widens,
    )


def innermost_steps(plan: Blocking) -> Iterator[Step]:
    if plan.prefetched is not None:
        yield Prefetch(operands=[plan.prefetched])
    if plan.prefetched_rows is not None:
        # The loops of the reduction and of the lanes stand inside that of the rows.
        yield Prefetch(operands=[plan.prefetched_rows], depth=3, cache=1, optional=True)
    yield Vectorize(along=plan.lane)


def chain(match: Match, steps: Sequence[Step]) -> Iterator[Step]:
    yield steps[0].model_copy(update={"match": match})
    yield from steps[1:]
