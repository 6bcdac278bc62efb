"""Moves a group's producers into the nest, and shrinks its temporaries to a tile."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, erase, terminator
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.tags import record_loops, retag, tag_of
from tilewright.schedule.steps.fuse.buffers import Place
from tilewright.schedule.steps.fuse.group import Group
from tilewright.schedule.steps.fuse.nest import Nest
from tilewright.schedule.steps.fuse.parts import Part
from tilewright.schedule.steps.fuse.rings import make_ring
from tilewright.schedule.steps.fuse.sliding import Sliding
from tilewright.schedule.steps.fuse.spans import window_of
from tilewright.schedule.steps.fuse.temporaries import Slice, shrink
from tilewright.schedule.steps.fuse.uses import Member, operand_uses
from tilewright.schedule.steps.shared.slicing import (
    Window,
    clipped,
    cut,
    guard_against_empty,
    slice_op,
)
from tilewright.schedule.steps.tile import Tiled, apply_tiling, size_of_tile


@dataclass(frozen=True)
class Placed:
    op: ir.Operation
    # The iterations that the op does, and those that its output's buffer must have room for.
    window: Window
    needed: Window


def emit(nest: Nest, group: Group, sliding: Sliding, marker: str | None) -> Tiled:
    bounds = Bounds()
    members = [*reversed(group.producers), nest.consumer]
    temporary_operands = [
        {
            number: use.part
            for number, use in operand_uses(member, group.parts).items()
            if use.part is not None and use.place in group.temporaries
        }
        for member in members
    ]
    for release in group.releases:
        release.move_after(nest.consumer.view.op)
    for member in group.producers:
        assert_sizes_agree(member.view.op)
    tiled = apply_tiling(nest.consumer.view, nest.tiling)
    slices: dict[Place, list[Slice]] = defaultdict(list)
    # The first op to touch a temporary overwrites all that the others touch.
    extents: dict[Place, Slice] = {}
    for member, operands in zip(members, temporary_operands, strict=True):
        placed = Placed(tiled.op, tiled.window, tiled.window)
        if member is not nest.consumer:
            placed = _move_in(member, nest, tiled, sliding, bounds)
            retag(placed.op, marker=marker or tag_of(placed.op).marker)
        block = body(tiled.loops[_loops_around(nest, member.depth) - 1])
        for number, part in operands.items():
            own, needed = (
                _slice_of(member, number, part, placed.op, window, block, bounds)
                for window in (placed.window, placed.needed)
            )
            slices[part.place].append(own)
            extents.setdefault(part.place, needed)
    for place, uses in slices.items():
        if slide := sliding.places.get(place):
            loop = tiled.loops[sliding.depth - 1]
            make_ring(extents[place], uses, slide, loop, wraps=sliding.wraps)
        else:
            shrink(extents[place], uses, bounds)
    for member in group.producers:
        erase(member.view.op)
    return tiled


def _loops_around(nest: Nest, depth: int) -> int:
    """How many loop ops lie around that depth. One `scf.parallel` is a whole level."""
    return depth if nest.tiling.kind == "parallel" else sum(map(len, nest.levels[:depth]))


def _move_in(member: Member, nest: Nest, tiled: Tiled, sliding: Sliding, bounds: Bounds) -> Placed:
    """Puts the producer's tile after those of earlier producers, and before all that is deeper."""
    view, spans = member.view, member.windows[-1]
    loop_count = _loops_around(nest, member.depth)
    view.op.move_before(tiled.loops[loop_count] if loop_count < len(tiled.loops) else tiled.op)
    row_loop = sliding.row_loops.get(view.op)
    cut_off = [loop for loop, span in enumerate(spans) if span and span.may_overhang]
    with before(view.op):
        window = window_of(spans, member.sizes, _consumer_tile(member.depth, nest, tiled, bounds))
        if row_loop is not None and (overlap := sliding.overlaps.get(view.op)):
            index = Affine.of(body(tiled.loops[sliding.depth - 1]).arguments[0])
            done = Affine.of(build.minimum(overlap, index * overlap))
            start, size = window.offsets[row_loop], window.sizes[row_loop]
            window = window.along(row_loop, start + done, size - done)
            window = clipped(window, member.sizes, cut_off, bounds)
            tile = _consumer_tile(sliding.depth, nest, tiled, bounds)
            needed = window_of(member.windows[sliding.depth], member.sizes, tile)
        else:
            window = needed = clipped(window, member.sizes, cut_off, bounds)
    own_loops = []
    if row_loop is not None and sliding.wraps:
        own_loops = [_loop_over_rows(view.op, window, row_loop)]
        window = window.along(row_loop, Affine.of(body(own_loops[0]).arguments[0]), Affine.of(1))
    doubtful = [window.sizes[loop] for loop in cut_off]
    if not view.has_plain_indices:
        doubtful += [size for size, span in zip(member.sizes, spans, strict=True) if not span]
    guard_against_empty(view.op, doubtful, bounds)
    with before(view.op):
        op = slice_op(view, window, bounds)
    ids = tag_of(tiled.op).loops
    retag(op, loops=ids[: len(ids) - len(tiled.loops) + loop_count])
    record_loops(op, own_loops)
    return Placed(op, window, needed)


def _consumer_tile(depth: int, nest: Nest, tiled: Tiled, bounds: Bounds) -> Window:
    """What the consumer does at that depth of the nest."""
    sizes = list(nest.consumer.sizes)
    for loop in nest.split[depth]:
        if isinstance(index := tiled.window.offsets[loop].atom, ir.Value):
            size = nest.tiling.tiles[loop]
            sizes[loop] = size_of_tile(sizes[loop], size, index, nest.tiling.kind, bounds)
    return Window(tiled.window.offsets, sizes)


def _loop_over_rows(op: ir.Operation, window: Window, row_loop: int) -> ir.Operation:
    start = window.offsets[row_loop]
    with before(op):
        loop = build.for_loop(start, start + window.sizes[row_loop], 1)
    op.move_before(terminator(body(loop)))
    return loop


def _slice_of(
    member: Member,
    number: int,
    part: Part,
    op: ir.Operation,
    window: Window,
    block: ir.Block,
    bounds: Bounds,
) -> Slice:
    results = member.view.maps[number]
    offsets, sizes = [], []
    for dimension, shift in zip(part.dimensions, part.shifts, strict=True):
        found = cut(results[dimension], window, bounds)
        assert found is not None and found.size is not None, "its index rises"
        offsets.append(found.offset + shift)
        sizes.append(found.size)
    edges = itertools.pairwise([-1, *part.dimensions, len(results)])
    return Slice(op, number, offsets, sizes, [after - start - 1 for start, after in edges], block)
