"""How much of a fused producer the tiles compute more than once."""

import math

from tilewright.ir.affine import Loop
from tilewright.ir.analysis.bounds import Bounds
from tilewright.schedule.steps.fuse.group import Group
from tilewright.schedule.steps.fuse.nest import Nest
from tilewright.schedule.steps.fuse.sliding import Sliding
from tilewright.schedule.steps.fuse.uses import Member
from tilewright.schedule.steps.shared.recomputation import cost_of, note_recomputation

# Of the group's work as the program has it.
LARGE_SHARE = 0.25


def note_repeats(nest: Nest, group: Group, sliding: Sliding, bounds: Bounds) -> None:
    def work(member: Member) -> int:
        iterations = math.prod(bounds.most(size) or 0 for size in member.sizes)
        return iterations * (cost_of(member.view) + 1)

    total = sum(map(work, (nest.consumer, *group.producers)))
    for member in group.producers:
        by_loop = {
            loop: _times(member, nest, loop, bounds)
            for loop in nest.split[member.depth]
            if not (loop == sliding.loop and member.view.op in sliding.overlaps)
        }
        times = math.prod(by_loop.values())
        if (times - 1) * work(member) > LARGE_SHARE * total:
            loop = max(by_loop, key=by_loop.__getitem__)
            hint = f"give loop {loop} larger tiles, or keep what they share with `store_at: {loop}`"
            note_recomputation(member.view.op, times, hint)


def _times(member: Member, nest: Nest, loop: int, bounds: Bounds) -> float:
    tile = nest.tiling.tiles[loop]
    spans = [span for span in member.windows[-1] if span and loop in span.start.loops]
    if not spans:
        return math.ceil((bounds.most(nest.consumer.sizes[loop]) or 1) / tile)
    stride, width = spans[0].start.factor(Loop(loop)), bounds.most(spans[0].width) or 1
    return max(1, (stride * (tile - 1) + width) / (stride * tile))
