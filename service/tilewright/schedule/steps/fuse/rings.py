"""The circular buffer of a sliding window, which stands outside the loop that it slides along."""

import dataclasses
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import after, before, body, inside, operations
from tilewright.ir.structured import make_copy
from tilewright.ir.tags import source_location
from tilewright.ir.types import element_bytes
from tilewright.schedule.steps.fuse.sliding import Slide
from tilewright.schedule.steps.fuse.temporaries import Slice, Temporary

# Each row is an odd number of cache lines, so that rows fall into different sets of the cache.
ROW_ALIGNMENT_BYTES = 64
# Where the overlap is copied, this many times as many new rows come between two copies.
NEW_ROWS_PER_COPIED = 2


def make_ring(
    extent: Slice, uses: Sequence[Slice], slide: Slide, loop: ir.Operation, *, wraps: bool
) -> None:
    """`extent` is all that one trip needs. Rows take turns, or else they move to the front."""
    bounds, rows = Bounds(), slide.dimension
    index = Affine.of(body(loop).arguments[0])
    step = bounds.of(loop.operands[2]).offset
    trips = 1 if wraps else -(-NEW_ROWS_PER_COPIED * slide.overlap // (slide.stride * step))
    lap = trips * step * slide.stride
    sizes = _capacity(extent, bounds)
    # A power of two makes a row's position quick to find.
    count = 1 << (lap + slide.overlap - 1).bit_length() if wraps else lap + slide.overlap
    sizes[rows] = Affine.of(count)
    with before(loop), source_location(extent.op):
        ring = Temporary.allocate(sizes, uses)
    with after(loop):
        build.dealloc(ring.buffer)
    lap_start = index // (trips * step) * lap + slide.start
    for use in uses:
        offsets = [own - start for own, start in zip(use.offsets, extent.offsets, strict=True)]
        row = use.offsets[rows]
        offsets[rows] = row % count if wraps else row - lap_start
        ring.serve(dataclasses.replace(use, offsets=offsets))
    if not wraps:
        with before(operations(body(loop))[0]), source_location(extent.op):
            _move_overlap(ring, sizes, slide, index, trips * step)


def _capacity(extent: Slice, bounds: Bounds) -> list[Affine]:
    most = [bounds.most(size) for size in extent.sizes]
    grain = ROW_ALIGNMENT_BYTES // element_bytes(extent.op.operands[extent.operand].type)
    if most[-1] is not None and most[-1] > grain:
        most[-1] = (-(-most[-1] // grain) | 1) * grain
    return [
        size if n is None else Affine.of(max(n, 1))
        for size, n in zip(extent.sizes, most, strict=True)
    ]


def _move_overlap(
    ring: Temporary, sizes: list[Affine], slide: Slide, index: Affine, period: int
) -> None:
    is_due = build.binary(
        "arith.andi", build.compare("eq", index % period, 0), build.compare("sgt", index, 0)
    )
    sizes = [Affine.of(slide.overlap) if d == slide.dimension else n for d, n in enumerate(sizes)]
    front = [Affine.of(0)] * len(sizes)
    back = [Affine.of(period * slide.stride * (d == slide.dimension)) for d in range(len(sizes))]
    with inside(body(build.if_then(is_due))):
        storage.helper(make_copy(ring.view(back, sizes), ring.view(front, sizes)))
