"""Chooses the temporaries that outlive a trip of a loop.

Neighbouring tiles need overlapping rows of them. The overlap stays, and only new rows are computed.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import Loop
from tilewright.schedule.steps.fuse.buffers import Place
from tilewright.schedule.steps.fuse.group import Group
from tilewright.schedule.steps.fuse.nest import Nest
from tilewright.schedule.steps.fuse.spans import Span, Spans
from tilewright.schedule.steps.fuse.temporaries import MAX_CONSTANT_ELEMENTS
from tilewright.schedule.steps.fuse.uses import Member, Use, operand_uses

# A member, the number of its operand, and what it does with it.
Access = tuple[Member, int, Use]


@dataclass(frozen=True)
class Slide:
    # Among the place's long dimensions.
    dimension: int
    # Rows for each iteration of the consumer's loop, and the first one that iteration 0 needs.
    stride: int
    start: int
    # The rows that neighbouring tiles share.
    overlap: int


@dataclass
class Sliding:
    # The consumer's loop, and the depth of its body.
    loop: int = 0
    depth: int = 0
    places: dict[Place, Slide] = field(default_factory=dict)
    # By producer that touches one of these places: its loop over their rows.
    row_loops: dict[ir.Operation, int] = field(default_factory=dict)
    # By producer that writes one: how many rows it finds done.
    overlaps: dict[ir.Operation, int] = field(default_factory=dict)
    # Each operand is one row, whose position can wrap around. Otherwise the overlap is copied.
    wraps: bool = True


def plan_sliding(nest: Nest, group: Group, loop: int) -> Sliding:
    if loop not in nest.tiling.tiles:
        raise Refusal(
            f"`store_at` names loop {loop}, which is not tiled",
            f"choose from {sorted(nest.tiling.tiles)}, or give that loop a size",
        )
    sliding = Sliding(loop, nest.levels.index([loop]) + 1)
    accesses: dict[Place, list[Access]] = defaultdict(list)
    for member in (*reversed(group.producers), nest.consumer):
        for number, use in operand_uses(member, group.parts).items():
            if use.place is not None and use.place in group.temporaries:
                accesses[use.place].append((member, number, use))
    for place, found in accesses.items():
        if slide := _slide_of(found, nest, loop, sliding.depth):
            _add(sliding, place, slide, found, nest)
    if not sliding.places and loop in nest.split[-1]:
        raise Refusal(
            f"tiles of loop {loop} share no rows of a temporary, so nothing slides",
            "name a loop along which it reads a window, or leave `store_at` out",
        )
    return sliding


def _slide_of(accesses: list[Access], nest: Nest, loop: int, depth: int) -> Slide | None:
    """`accesses` are in program order."""
    writers = [member for member, _, use in accesses if use.writes]
    written = {use.footprints[-1] for _, _, use in accesses if use.writes}
    # One that reads between two writers would find the later one's rows in the overlap.
    last = max(n for n, (_, _, use) in enumerate(accesses) if use.writes)
    if not all(any(member is writer for writer in writers) for member, _, _ in accesses[:last]):
        return None
    if any(member.depth < depth for member, _, _ in accesses):
        return None
    if any(len(_following(member.windows[-1], loop)) != 1 for member, _, _ in accesses):
        return None
    shapes = {tuple(span and (span.start, span.width) for span in spans) for spans in written}
    if len(shapes) != 1 or any(writer.depth != writers[0].depth for writer in writers):
        return None
    if any(len(writer.view.outputs) != 1 for writer in writers):
        return None
    spans = written.pop()
    if not _is_small([span for span in spans if span], nest) or len(_following(spans, loop)) != 1:
        return None
    [dimension] = _following(spans, loop)
    span = spans[dimension]
    assert span is not None
    stride = span.start.factor(Loop(loop))
    if span.start.loops != {loop} or span.width.offset <= stride:
        return None
    return Slide(dimension, stride, span.start.offset, span.width.offset - stride)


def _following(spans: Spans, loop: int) -> list[int]:
    return [n for n, span in enumerate(spans) if span and loop in span.start.loops]


def _is_small(spans: list[Span], nest: Nest) -> bool:
    """Whether a buffer of constant size, which can stand outside the loop, holds each tile."""
    tiles = [nest.tiling.tiles.get(loop, 1) for loop in nest.consumer.view.loops]
    sizes = [(span.start - span.start.offset).at(tiles) + span.width for span in spans]
    is_constant = all(size.constant is not None for size in sizes)
    return is_constant and math.prod(size.offset for size in sizes) <= MAX_CONSTANT_ELEMENTS


def _add(sliding: Sliding, place: Place, slide: Slide, accesses: list[Access], nest: Nest) -> None:
    sliding.places[place] = slide
    for member, number, use in accesses:
        assert use.part is not None
        [row_loop] = _following(member.windows[-1], sliding.loop)
        index = member.view.maps[number][use.part.dimensions[slide.dimension]]
        sliding.wraps &= index.loops == {row_loop}
        if member is nest.consumer:
            sliding.wraps &= nest.tiling.tiles[sliding.loop] == 1
            continue
        sliding.row_loops[member.view.op] = row_loop
        if use.writes:
            sliding.overlaps[member.view.op] = slide.overlap
