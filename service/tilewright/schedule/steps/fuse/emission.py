"""Moves a group's producers into the nest, and shrinks its temporaries to a tile."""

import itertools

from iree.compiler import ir

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, erase
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.tags import retag, tag_of
from tilewright.schedule.steps.fuse.buffers import Place, long_dimensions
from tilewright.schedule.steps.fuse.group import Group
from tilewright.schedule.steps.fuse.nest import Nest
from tilewright.schedule.steps.fuse.spans import window_of
from tilewright.schedule.steps.fuse.temporaries import Slice, shrink
from tilewright.schedule.steps.fuse.uses import Member, operand_uses
from tilewright.schedule.steps.shared.slicing import Window, cut, guard_against_empty, slice_op
from tilewright.schedule.steps.tile import Tiled, apply_tiling, size_of_tile


def emit(nest: Nest, group: Group, marker: str | None) -> Tiled:
    bounds = Bounds()
    members = [*reversed(group.producers), nest.consumer]
    temporary_operands = [
        {
            number: use.place
            for number, use in operand_uses(member, bounds).items()
            if use.place is not None and use.place in group.temporaries
        }
        for member in members
    ]
    for release in group.releases:
        release.move_after(nest.consumer.view.op)
    for member in group.producers:
        assert_sizes_agree(member.view.op)
    tiled = apply_tiling(nest.consumer.view, nest.tiling)
    slices: dict[Place, list[Slice]] = {}
    for member, operands in zip(members, temporary_operands, strict=True):
        loop_count = _loops_around(nest, member.depth)
        if member is nest.consumer:
            op, window = tiled.op, tiled.window
        else:
            op, window = _move_in(member, nest, tiled, loop_count, bounds)
            retag(op, marker=marker or tag_of(op).marker)
        block = body(tiled.loops[loop_count - 1])
        for number, place in operands.items():
            found = _slice_of(member, number, op, window, block, bounds)
            slices.setdefault(place, []).append(found)
    for uses in slices.values():
        shrink(uses, bounds)
    for member in group.producers:
        erase(member.view.op)
    return tiled


def _loops_around(nest: Nest, depth: int) -> int:
    """How many loop ops lie around that depth. One `scf.parallel` is a whole level."""
    return depth if nest.tiling.kind == "parallel" else sum(map(len, nest.levels[:depth]))


def _move_in(
    member: Member, nest: Nest, tiled: Tiled, loop_count: int, bounds: Bounds
) -> tuple[ir.Operation, Window]:
    """Puts the producer's tile after those of earlier producers, and before all that is deeper."""
    view = member.view
    view.op.move_before(_entry(tiled, loop_count))
    sizes = list(nest.consumer.sizes)
    with before(view.op):
        for loop in nest.split[member.depth]:
            if isinstance(index := tiled.window.offsets[loop].atom, ir.Value):
                size = nest.tiling.tiles[loop]
                sizes[loop] = size_of_tile(sizes[loop], size, index, nest.tiling.kind, bounds)
    window = window_of(member.windows[-1], member.sizes, Window(tiled.window.offsets, sizes))
    if any(result.loop is None for results in view.maps for result in results):
        whole = [n for n, span in zip(member.sizes, member.windows[-1], strict=True) if not span]
        guard_against_empty(view.op, whole, bounds)
    with before(view.op):
        op = slice_op(view, window, bounds)
    ids = tag_of(tiled.op).loops
    retag(op, loops=ids[: len(ids) - len(tiled.loops) + loop_count])
    return op, window


def _entry(tiled: Tiled, loop_count: int) -> ir.Operation:
    return tiled.loops[loop_count] if loop_count < len(tiled.loops) else tiled.op


def _slice_of(
    member: Member, number: int, op: ir.Operation, window: Window, block: ir.Block, bounds: Bounds
) -> Slice:
    results = member.view.maps[number]
    long = long_dimensions(member.view.operands[number], bounds)
    offsets, sizes = [], []
    for dimension in long:
        found = cut(results[dimension], window, bounds)
        assert found is not None and found.size is not None, "its index rises"
        offsets.append(found.offset)
        sizes.append(found.size)
    units = [after - start - 1 for start, after in itertools.pairwise([-1, *long, len(results)])]
    return Slice(op, number, offsets, sizes, units, block)
