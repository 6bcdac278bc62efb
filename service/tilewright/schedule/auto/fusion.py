"""A product with what initialises its output and what uses it, all in one register tile."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.affine import Map, has_own_loops
from tilewright.ir.analysis.alias import may_share_root
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes, is_memref
from tilewright.schedule.auto.neighbours import Neighbours, loops_along, output_uses, partner
from tilewright.schedule.auto.product import Blocking, plan_product
from tilewright.schedule.auto.scope import Choice, Scope, fitting, marked
from tilewright.schedule.auto.single import innermost_steps, promotion, tiling
from tilewright.schedule.tile_sizes.registers import has_long_body
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse, Mark, Prefetch, Tile, Vectorize
from tilewright.targets import Target


@dataclass(frozen=True)
class Partner:
    """An elementwise op over a product's output."""

    # For each of its loops, the product's loop that runs with it.
    loops: tuple[int, ...]
    is_long: bool

    def sizes(self, of_product: Sequence[int]) -> list[int]:
        return [of_product[loop] for loop in self.loops]

    def order(self, of_product: Sequence[int]) -> list[int]:
        return [self.loops.index(loop) for loop in of_product if loop in self.loops]

    def steps(self, marker: str, plan: Blocking, far: Sequence[int] = ()) -> Iterator[Step]:
        sizes = self.sizes(plan.register_tile)
        if self.is_long:
            # A long body is not repeated for each register of the tile.
            sizes = [plan.lanes if loop == plan.lane else 1 for loop in self.loops]
        yield fitting(marker, sizes=sizes)
        if far:
            same = {"match": marked(marker), "mark": marker}
            yield Prefetch(operands=list(far), cache=1, optional=True).model_copy(update=same)
        yield Vectorize(match=marked(marker), along=self.loops.index(plan.lane))


Claimed = tuple[ir.Operation, Partner]


@dataclass(frozen=True)
class FusedProduct:
    """Its anchor is the epilogue if there is one, and else the product."""

    blocking: Blocking
    start: Partner | None
    epilogue: Partner | None
    # The epilogue's operands that are fetched a register tile ahead.
    far: tuple[int, ...] = ()

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        plan, product = self.blocking, marker("product")
        keep = {"match": marked(product), "mark": product}
        yield Mark(match=anchor, mark=marker("epilogue") if self.epilogue else product)
        for packing in plan.packings_before_tiles:
            yield promotion(packing).model_copy(update=keep)
        if any(plan.cache_tile):
            cache = plan.cache_tile, plan.cache_order, plan.is_parallel
            yield self._fuse(*cache, self.epilogue, marker)
        if plan.packing_in_tiles:
            yield promotion(plan.packing_in_tiles).model_copy(update=keep)
        # A long one would take the accumulators' registers, so it follows each cache tile instead.
        epilogue = None if self.epilogue and self.epilogue.is_long else self.epilogue
        if epilogue or self.start:
            yield self._fuse(plan.register_tile, plan.register_order, False, epilogue, marker)
        # Fusion stops at a dependence, and what it has not reached needs tiles of its own.
        if epilogue:
            outputs, tile = epilogue.loops, list(enumerate(plan.register_tile))
            plane = [size if n in outputs else 0 for n, size in tile]
            yield fitting(product, **tiling(plane, plan.register_order))
            sizes = [0 if n in outputs else size for n, size in tile]
            yield Tile(match=marked(product), sizes=sizes)
        else:
            yield fitting(product, **tiling(plan.register_tile, plan.register_order))
        yield from innermost_steps(plan)
        if self.start:
            yield from self.start.steps(marker("start"), plan)
        if epilogue:
            yield from epilogue.steps(marker("epilogue"), plan, self.far)

    def _fuse(
        self,
        sizes: Sequence[int],
        order: Sequence[int],
        is_parallel: bool,
        epilogue: Partner | None,
        marker: Callable[[str], str],
    ) -> Fuse:
        producers = [marker("start")] if self.start else []
        consumer = marker("epilogue" if epilogue else "product")
        if epilogue:
            producers.append(marker("product"))
            sizes, order = epilogue.sizes(sizes), epilogue.order(order)
        keys = tiling(sizes, order, is_parallel)
        return Fuse(match=marked(consumer), producers=marked(*producers), mark=consumer, **keys)


def fused_products(scope: Scope) -> Iterator[Choice]:
    views = {view.op: view for view in scope.views()}
    free = views | {view.op: view for view in scope.helpers() if view.op.name == "linalg.fill"}
    candidates, neighbours = dict(free), Neighbours()
    for view in views.values():
        blocking = plan_product(view, scope.target, scope.threads_for(view.op))
        if blocking is None or not _finishes_each_tile(view, blocking):
            continue
        start, epilogue = partners(view, neighbours, free)
        roles = {"start": [start[0]]} if start else {}
        far = _far_operands(candidates[epilogue[0]], view, scope.target) if epilogue else ()
        recipe = FusedProduct(blocking, start and start[1], epilogue and epilogue[1], far)
        if epilogue:
            yield Choice(recipe, epilogue[0], roles | {"product": [view.op]})
        elif start:
            yield Choice(recipe, view.op, roles)


def _far_operands(epilogue: Structured, product: Structured, target: Target) -> tuple[int, ...]:
    """A residual and a result that do not stay in the cache. Fusion does away with the sums."""
    sizes, output = epilogue.static_sizes(), len(epilogue.inputs)
    byte_count = math.prod(filter(None, sizes)) * element_bytes(epilogue.outputs[0].type)
    if None in sizes or byte_count <= target.l2_bytes // 2:
        return ()
    return tuple(
        number
        for number, value in enumerate(epilogue.operands)
        if is_memref(value)
        and _covers(epilogue.maps[number], epilogue.loop_count)
        and (number == output or not may_share_root(value, product.outputs[0]))
    )


def _finishes_each_tile(view: Structured, blocking: Blocking) -> bool:
    """Whether a register tile goes from its first value to its last without leaving."""
    is_split = any(blocking.cache_tile[loop] for loop in view.carried_loops)
    is_corrected = blocking.wide_packing is not None and blocking.wide_packing.flip_sign
    is_plain = _covers(view.output_maps[0], len(view.parallel_loops))
    return is_plain and not is_split and not is_corrected


def partners(
    product: Structured, neighbours: Neighbours, free: dict[ir.Operation, Structured]
) -> tuple[Claimed | None, Claimed | None]:
    """What starts the product's output, and what uses it."""
    start = _partner(product, neighbours.before(product.op), free, writes=True)
    return start, _partner(product, neighbours.after(product.op), free, writes=False)


def _partner(
    product: Structured,
    nearby: Iterable[ir.Operation],
    free: dict[ir.Operation, Structured],
    *,
    writes: bool,
) -> Claimed | None:
    """Claims the nearest op that touches the product's output, if it is free and elementwise."""
    if (view := partner(product, nearby, free)) is None:
        return None
    uses = output_uses(view, product)
    is_used = len(view.inputs) in uses if writes else any(map(view.is_read, uses))
    if not is_used:
        return None
    del free[view.op]
    return view.op, Partner(tuple(loops_along(view, product) or ()), has_long_body(view))


def _covers(results: Map, loop_count: int) -> bool:
    """Whether each of that many loops has one dimension to itself."""
    return has_own_loops(results) and len(results) == loop_count
