"""Temporaries of a time loop, of which the wavefront needs only a few rows at once."""

from collections.abc import Iterator
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import all_users, is_local
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.storage import sizes_of
from tilewright.ir.types import element_bytes
from tilewright.schedule.steps.fuse.buffers import DESCRIBERS, overwrites
from tilewright.schedule.steps.skew.wavefront import Touch, Wavefront
from tilewright.targets.target import CACHE_LINE_BYTES


@dataclass(frozen=True)
class Ring:
    touches: list[Touch]
    # Along this dimension, rows take turns.
    dimension: int
    sizes: list[Affine]


def plan_rings(
    front: Wavefront, tiles: dict[int, int], trips: int | None, bounds: Bounds
) -> list[Ring]:
    """The outermost tiles must be single rows, which never wrap around the ring's end."""
    loop, size = next(iter(tiles.items()))
    return list(_rings(front, loop, trips, bounds)) if size == 1 and trips else []


def _rings(front: Wavefront, loop: int, trips: int, bounds: Bounds) -> Iterator[Ring]:
    for base in dict.fromkeys(touch.box.base for touch in front.touches):
        touches = [touch for touch in front.touches if touch.box.base == base]
        reaches = [touch.reaches[loop] for touch in touches]
        if any(it.low != it.high for it in reaches) or not _is_temporary(base, touches, front):
            continue
        # A row is in use from the first wave that touches it in a block of trips to the last.
        waves = [front.lags[loop][it.op] - it.reaches[loop].low for it in touches]
        count = max(waves) - min(waves) + front.slopes[loop] * (trips - 1) + 1
        sizes, dimension = sizes_of(base), reaches[0].dimension
        if not bounds.proves(sizes[dimension] <= count):
            sizes[dimension] = Affine.of(count)
            if dimension < len(sizes) - 1:  # So that each row starts a cache line.
                grain = max(CACHE_LINE_BYTES // element_bytes(base.type), 1)
                sizes[-1] = sizes[-1].ceildiv(grain) * grain
            yield Ring(touches, dimension, sizes)


def _is_temporary(base: ir.Value, touches: list[Touch], front: Wavefront) -> bool:
    """Whether each trip first overwrites all of it, and nothing else sees it."""
    first, ops = touches[0], {view.op for view in front.views}
    return (
        is_local(base)
        and all(op in ops or op.name in DESCRIBERS for op in all_users(base))
        and overwrites(front.views[first.op], first.operand)
        and first.box.sizes == sizes_of(base)
    )
