"""The `skew` step: tiles the ops of a time loop so that each tile runs several trips at once."""

from contextlib import AbstractContextManager

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import box, is_local
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import after, before, body, erase, inside, operations, terminator
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured
from tilewright.ir.tags import record_loops, retag, tag_of
from tilewright.ir.types import element_type
from tilewright.schedule.steps.shared.slicing import Window, clipped, guard_against_empty, slice_op
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.skew.rings import Ring, plan_rings
from tilewright.schedule.steps.skew.wavefront import Wavefront, plan_wavefront
from tilewright.strategy.steps import Skew


def skew(op: ir.Operation, step: Skew, context: StepContext) -> list[ir.Operation]:
    """Continues on all the ops of the loop's body."""
    order = step.interchange or range(len(step.sizes))
    if len(order) != len(step.sizes):
        raise Refusal(
            f"`interchange` lists {len(order)} loops, and `sizes` {len(step.sizes)}",
            "give both the same length",
        )
    tiles = {n: step.sizes[n] for n in order if step.sizes[n]}
    if not tiles:
        raise Refusal("no size is above 0", "write for example `sizes: [1], trips: 4`")
    bounds = Bounds()
    front = plan_wavefront(op, list(tiles), bounds)
    loop = front.loop
    count = (front.time.stops[0] - front.time.start).ceildiv(front.time.step or 1)
    trips = None if step.trips is None or bounds.proves(count <= step.trips) else step.trips
    rings = plan_rings(front, tiles, trips or bounds.most(count), bounds)

    for view in front.views:
        assert_sizes_agree(view.op)
    guard_against_empty(loop, [count], bounds)
    loops = _make_loops(front, tiles, count, trips, bounds)
    *_, trip = indices = [Affine.of(body(it).arguments[0]) for it in loops]
    _move_body(front, loops, trip + indices[0] if trips else trip)
    tiled, bounds = [], Bounds()
    for position, view in enumerate(front.views):
        waves = zip(tiles, indices[-1 - len(tiles) :], strict=False)
        starts = {n: at - front.lags[n][position] - trip * front.slopes[n] for n, at in waves}
        tiled.append(_tile(view, starts, tiles, bounds))
    for ring in rings:
        _use_ring(ring, tiled, loops[0], bounds)
    for view in front.views:
        erase(view.op)
    erase(loop)
    record_loops(tiled[0], loops)
    for other in tiled[1:]:
        retag(other, loops=tag_of(tiled[0]).loops)
    return tiled


def _make_loops(
    front: Wavefront, tiles: dict[int, int], count: Affine, trips: int | None, bounds: Bounds
) -> list[ir.Operation]:
    """Over blocks of trips if there are several, over the tiles, and over a block's trips."""
    loops: list[ir.Operation] = []

    def position() -> AbstractContextManager[None]:
        return inside(body(loops[-1])) if loops else before(front.loop)

    if trips:
        with position():
            loops.append(build.for_loop(0, count, trips))
        with position():
            left = count - Affine.of(body(loops[0]).arguments[0])
            is_even = bounds.multiple_of(count) % trips == 0
            count = Affine.of(trips if is_even else build.minimum(trips, left))
    for n, size in tiles.items():
        lags = zip(front.views, front.lags[n], strict=True)
        ends = [view.sizes(bounds)[n] + lag for view, lag in lags]
        with position():
            stop = Affine.of(build.maximum(*ends)) + (count - 1) * front.slopes[n]
            loops.append(build.for_loop(0, stop, size))
    with position():
        loops.append(build.for_loop(0, count, 1))
    return loops


def _move_body(front: Wavefront, loops: list[ir.Operation], trip: Affine) -> None:
    """A buffer of one trip now serves several at once, and so stands outside."""
    with inside(body(loops[-1])):
        time = build.index(front.time.start + trip * (front.time.step or 1))
    body(front.loop).arguments[0].replace_all_uses_with(time)
    for op in operations(body(front.loop))[:-1]:
        if len(op.results) == 1 and is_local(op.result):
            op.move_before(loops[0])
        elif op.name == "memref.dealloc":
            op.move_after(loops[0])
        else:
            op.move_before(terminator(body(loops[-1])))


def _tile(
    view: Structured, starts: dict[int, Affine], tiles: dict[int, int], bounds: Bounds
) -> ir.Operation:
    sizes = view.sizes(bounds)
    window = Window([Affine.of(0)] * view.loop_count, sizes)
    for n, start in starts.items():
        window = window.along(n, start, Affine.of(tiles[n]))
    with before(view.op):
        window = clipped(window, sizes, list(starts), bounds)
        # Under a dynamic number of trips, nothing else shows that a tile is bounded.
        for n in (n for n in starts if not bounds.never_wraps(starts[n])):
            size = Affine.of(build.minimum(window.sizes[n], tiles[n]))
            window = window.along(n, window.offsets[n], size)
    guard_against_empty(view.op, window.sizes, bounds)
    with before(view.op):
        # Under the guard, a tile of one is whole. The minimum shows that it is in bounds.
        for n in (n for n in starts if tiles[n] == 1):
            row = build.maximum(Affine.of(build.minimum(starts[n], sizes[n] - 1)), 0)
            window = window.along(n, Affine.of(row), Affine.of(1))
        return slice_op(view, window, bounds)


def _use_ring(ring: Ring, tiled: list[ir.Operation], outer: ir.Operation, bounds: Bounds) -> None:
    with before(outer):
        buffer = build.alloc(ring.sizes, element_type(ring.touches[0].box.base.type))
    with after(outer):
        build.dealloc(buffer)
    for touch in ring.touches:
        op = tiled[touch.op]
        part = box(op.operands[touch.operand], bounds)
        offsets = list(part.offsets)
        offsets[ring.dimension] %= ring.sizes[ring.dimension].offset
        with before(op):
            op.operands[touch.operand] = build.subview(buffer, offsets, part.sizes)
