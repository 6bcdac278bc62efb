"""The consumer's tile loops, as the levels at which producers can stand."""

from dataclasses import dataclass

from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.schedule.steps.fuse.spans import of_consumer
from tilewright.schedule.steps.fuse.uses import Member
from tilewright.schedule.steps.tile import Tiling


@dataclass(frozen=True)
class Nest:
    consumer: Member
    tiling: Tiling
    # The loops of each level. Those that run on threads together are one: nothing fits between.
    levels: list[list[int]]
    # By depth: the loops around it that may have another number of trips than one.
    split: list[list[int]]
    # Sizes of the consumer that may be 0, in which case the whole nest is skipped.
    guards: list[Affine]


def plan_nest(view: Structured, tiling: Tiling, grid_rank: int, bounds: Bounds) -> Nest:
    order, sizes = list(tiling.tiles), view.sizes(bounds)
    threaded = (
        len(set(order) & set(view.parallel_loops)) if tiling.kind == "parallel" else grid_rank
    )
    first = max(threaded, 1)
    levels = [order[:first], *([loop] for loop in order[first:])]

    def has_one_trip(loop: int) -> bool:
        return bounds.proves(sizes[loop] > 0) and bounds.proves(sizes[loop] <= tiling.tiles[loop])

    split: list[list[int]] = [[]]
    for level in levels:
        split.append(split[-1] + [loop for loop in level if not has_one_trip(loop)])
    guards = []
    if not view.has_plain_indices:
        untiled = [sizes[loop] for loop in view.loops if loop not in order]
        guards = [size for size in untiled if not bounds.proves(size > 0)]
    windows = [of_consumer(view.loop_count, loops) for loops in split]
    return Nest(Member(view, sizes, windows), tiling, levels, split, guards)
