"""Stages that read each other through windows: stencils, pooling and depthwise layers, padding."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import Loop
from tilewright.ir.analysis.alias import is_local
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import is_product
from tilewright.ir.edit import made_by
from tilewright.ir.structured import Structured
from tilewright.ir.traits import SLICES
from tilewright.ir.types import element_bytes, is_memref
from tilewright.schedule.auto.product import share
from tilewright.schedule.auto.product.shape import ASSUMED_SIZE
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.auto.single import chain, tiling
from tilewright.schedule.auto.streams import far_operands
from tilewright.schedule.steps.fuse.group import Group, find_group
from tilewright.schedule.steps.fuse.nest import plan_nest
from tilewright.schedule.steps.fuse.sliding import plan_sliding
from tilewright.schedule.steps.tile import plan_tiling
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse, Prefetch, Tile, Vectorize
from tilewright.targets import Target

# A tile that does not slide has at least this many times the rows that it computes again.
ROWS_PER_REPEATED = 8
VECTORS_PER_CHUNK = 8
# With more ops for each element, it matters more how much neighbouring chunks both compute.
HEAVY_WORK = 64
LIGHT_WORK = 16
ROWS_IN_REGISTERS = 8
# In elements. More requests at once would wait for each other.
PREFETCHED_CHUNK = 64
ELEMENTS_AHEAD = 384


@dataclass(frozen=True)
class Pipeline:
    """Fuses the stages, so that their results stay in the cache. Its ops are planned later."""

    thread_tile: tuple[int, ...]
    tile: tuple[int, ...]
    order: tuple[int, ...]
    store_at: int | None
    # What to prefetch, by so many tiles: for the stages in their order, the last included.
    far: tuple[tuple[int, ...], ...] = ()
    ahead: int = 0
    # Whether a whole tile is computed in registers, at once.
    is_vectorized: bool = False

    def roles(self, stages: list[Structured]) -> dict[str, list[ir.Operation]]:
        """A stage that prefetches has one of its own."""
        roles: dict[str, list[ir.Operation]] = {role: [] for role in self._role_names}
        for position, view in enumerate(stages):
            roles[own if (own := _own_role(position)) in roles else "stage"].append(view.op)
        return roles

    @property
    def _role_names(self) -> list[str]:
        return ["stage", *(_own_role(n) for n, operands in enumerate(self.far[:-1]) if operands)]

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        stages = marked(*map(marker, self._role_names))
        steps: list[Step] = [
            Fuse(producers=stages, store_at=self.store_at, **tiling(self.tile, self.order))
        ]
        if self.thread_tile:
            steps.insert(0, Fuse(sizes=list(self.thread_tile), producers=stages, loop="parallel"))
        yield from chain(anchor, [*steps, *self._in_tile(self.far[-1] if self.far else ())])
        for position, operands in enumerate(self.far[:-1]):
            if operands:
                yield from chain(marked(marker(_own_role(position))), self._in_tile(operands))
        if self.is_vectorized and not all(self.far[:-1]):
            yield Vectorize(match=marked(marker("stage")))

    def _in_tile(self, far: tuple[int, ...]) -> list[Step]:
        steps: list[Step] = []
        if far:
            ahead = self.ahead
            steps.append(Prefetch(operands=list(far), depth=1, ahead=ahead, cache=1, optional=True))
        return [*steps, Vectorize()] if self.is_vectorized else steps


def _own_role(position: int) -> str:
    return f"source{position}_"


@dataclass(frozen=True)
class Axis:
    """A loop of the last stage, and what fuses into it."""

    loop: int
    size: int
    group: Group
    # The most iterations of a producer that neighbouring tiles share.
    overlap: int
    can_slide: bool


def pipelines(scope: Scope) -> Iterator[Choice]:
    free = {it.op: it for it in (*scope.views(), *scope.helpers()) if not _mixes_channels(it)}
    windowed = {op for op, view in free.items() if _reads_a_window(view)}
    for last in reversed(scope.views()):
        if last.op not in free or not windowed & free.keys() or not last.outputs:
            continue
        del free[last.op]
        axes = _axes(last, free.__contains__)
        stages = [member.view for member in reversed(axes[0].group.producers)] if axes else []
        if windowed.isdisjoint(view.op for view in (last, *stages)):
            continue
        if stages and (recipe := _plan(last, axes, scope.target, scope.threads_for(last.op))):
            for view in stages:
                del free[view.op]
            yield Choice(recipe, last.op, recipe.roles(stages))


def _mixes_channels(view: Structured) -> bool:
    """A matmul or a full convolution, which has blocks of its own."""
    sliding = {n for at in view.maps for index in at if index.loop is None for n in index.loops}
    sizes = view.static_sizes()
    return is_product(view) and any(n not in sliding and sizes[n] != 1 for n in view.carried_loops)


def _reads_a_window(view: Structured) -> bool:
    for value, results in zip(view.inputs, view.maps, strict=False):
        if is_memref(value) and is_local(root(value)):
            is_slice = made_by(value, *SLICES) is not None
            if is_slice or any(index.loops and index.loop is None for index in results):
                return True
    return False


def _axes(last: Structured, accepts: Callable[[ir.Operation], bool]) -> list[Axis]:
    """Those into which most stages fuse, in the order of the output's dimensions."""
    sizes = [ASSUMED_SIZE if size is None else size for size in last.static_sizes()]
    loops = [index.loop for index in last.output_maps[0] if index.loop in last.parallel_loops]
    axes = [_axis(last, n, sizes[n], accepts) for n in loops if n is not None and sizes[n] > 1]
    found = [axis for axis in axes if axis]
    most = max((len(axis.group.producers) for axis in found), default=0)
    return [axis for axis in found if len(axis.group.producers) == most]


def _axis(
    last: Structured, loop: int, size: int, accepts: Callable[[ir.Operation], bool]
) -> Axis | None:
    bounds = Bounds()
    try:
        tiles = plan_tiling(last, Tile(sizes=[0] * loop + [1]), bounds)
    except Refusal:
        return None
    nest = plan_nest(last, tiles, 0, bounds)
    group = find_group(nest, range(len(last.operands)), accepts, bounds)
    spans = [span for member in group.producers for span in member.windows[-1] if span]
    overlap = max((it.width.offset - it.start.factor(Loop(loop)) for it in spans), default=0)
    try:
        sliding = plan_sliding(nest, group, loop)
    except Refusal:
        return Axis(loop, size, group, max(overlap, 0), can_slide=False)
    return Axis(loop, size, group, overlap, can_slide=bool(sliding.places) and sliding.wraps)


def _plan(last: Structured, axes: list[Axis], target: Target, threads: int) -> Pipeline | None:
    """Cuts one loop after the other, from the outside, until the temporaries fit."""
    room, held = target.l2_bytes // 4, _temporary_bytes(axes[0].group)
    if held <= room:
        return None
    if in_registers := _plan_in_registers(last, axes, target, threads):
        return in_registers
    tile, order, slides = [0] * last.loop_count, list(last.loops), None
    far: list[tuple[int, ...]] = []
    ahead = 0
    for axis, inner in zip(axes, [*axes[1:], None], strict=True):
        held = max(held // axis.size, 1)
        if axis.can_slide and inner:
            tile[axis.loop], slides = 1, axis.loop
            if inner.loop == last.output_maps[0][-1].loop:
                stages = _stages(last, inner.group)
                far = far_operands(stages, inner.group.temporaries, target)
                tile[inner.loop] = chunk = _chunk(stages, inner.size, any(far), target)
                far, ahead = (far, -(-ELEMENTS_AHEAD // chunk)) if chunk else ([], 0)
            elif (strips := -(-held * (axis.overlap + 1) // (2 * room))) > 1:
                tile[inner.loop] = share(inner.size, strips, 1)
                order.append(order.pop(order.index(axis.loop)))
            break
        fitting = _even(axis.size, max(target.l1_bytes // 2 // held, 1))
        tile[axis.loop] = max(fitting, ROWS_PER_REPEATED * axis.overlap)
        held *= tile[axis.loop] + axis.overlap
        # A plane that is too large for L1 is worth cutting into strips of whole rows.
        has_rows = not axis.overlap and inner not in (None, axes[-1])
        if held <= (target.l1_bytes if has_rows else room):
            break
    thread_tile = _thread_tile(axes, tile, threads)
    return Pipeline(thread_tile, tuple(tile), tuple(order), slides, tuple(far), ahead)


def _plan_in_registers(
    last: Structured, axes: list[Axis], target: Target, threads: int
) -> Pipeline | None:
    """Memory delivers several rows at once faster than one. That pays for computing a few twice."""
    if [axis.loop for axis in axes] != [0, 1] or last.loop_count != 2 or target.waits_for_memory:
        return None
    (rows, columns), stages = axes, _stages(last, axes[0].group)
    far = far_operands(stages, rows.group.temporaries, target)
    is_light = sum(len(view.body.operations) for view in stages) <= LIGHT_WORK
    has_little_overlap = not columns.overlap and 4 * rows.overlap <= ROWS_IN_REGISTERS
    if not (any(far) and is_light and has_little_overlap):
        return None
    if any(view.loop_count != 2 or view.carried_loops for view in stages):
        return None
    tile = [ROWS_IN_REGISTERS, 2 * target.lanes]
    thread_tile, ahead = _thread_tile(axes, tile, threads), PREFETCHED_CHUNK // tile[1]
    return Pipeline(thread_tile, tuple(tile), (0, 1), None, tuple(far), ahead, is_vectorized=True)


def _stages(last: Structured, group: Group) -> list[Structured]:
    return [*(member.view for member in reversed(group.producers)), last]


def _chunk(stages: list[Structured], size: int, is_far: bool, target: Target) -> int:
    """The stages take turns along a row, so that some compute while others wait for memory."""
    is_heavy = sum(len(view.body.operations) for view in stages) > HEAVY_WORK
    if target.waits_for_memory:
        chunk = target.lanes * VECTORS_PER_CHUNK * (2 if is_heavy else 1)
    else:
        chunk = PREFETCHED_CHUNK if is_far and not is_heavy else 0
    return chunk if size > 2 * chunk else 0


def _even(size: int, most: int) -> int:
    """A tile that divides the size saves the code for an edge, if one is nearly as large."""
    return next((tile for tile in range(most, most // 2, -1) if size % tile == 0), most)


def _thread_tile(axes: list[Axis], tile: list[int], threads: int) -> tuple[int, ...]:
    fit = (it for it in axes if tile[it.loop] and it.size >= threads * tile[it.loop])
    if threads == 1 or (axis := next(fit, None)) is None:
        return ()
    return (*[0] * axis.loop, share(axis.size, threads, tile[axis.loop]))


def _temporary_bytes(group: Group) -> int:
    bounds = group.parts.bounds
    return sum(
        element_bytes(place.base.type)
        * math.prod(bounds.most(size) or ASSUMED_SIZE for size in place.sizes)
        for place in group.temporaries
    )
