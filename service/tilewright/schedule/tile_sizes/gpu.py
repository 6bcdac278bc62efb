"""Tile sizes that spread an op, other than a product, over a GPU's blocks and threads."""

import math
from collections.abc import Iterable, Mapping

from tilewright.ir import gpu
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured
from tilewright.ir.traits import LOOKUPS
from tilewright.ir.types import element_bytes, is_memref

BLOCK_THREADS = 256
# A block that reads along one loop and writes along another takes this much of both.
TRANSPOSED_SIDE = 32
# From this many tiles on, a partial one at the end costs less than an odd size for all.
LONG_IN_TILES = 6


def most_sizes(view: Structured) -> list[int]:
    """A loop without a bound counts as 1. No step can map it."""
    return [size or 1 for size in view.most_sizes(Bounds())]


def fit(sizes: Mapping[int, int], budget: int) -> dict[int, int]:
    """Tiles whose product is within the budget. The first loops get most, short ones a divisor."""
    tiles = {}
    for loop, size in sizes.items():
        divisors = (n for n in range(min(size, budget), budget // 2, -1) if size % n == 0)
        is_long = size >= LONG_IN_TILES * budget
        tiles[loop] = budget if is_long else next(divisors, min(size, budget))
        budget //= tiles[loop]
    return tiles


def by_stride(view: Structured, loops: Iterable[int]) -> list[int]:
    """Those along which the output's elements are closest come first."""
    return sorted(loops, key=lambda loop: (abs(stride_along(view, -1, loop) or math.inf), -loop))


def thread_tile(view: Structured) -> list[int]:
    """One access of the widest kind along the output, and one element along the other loops."""
    sizes = most_sizes(view)
    tile = [int(loop in view.parallel_loops) for loop in view.loops]
    wide = by_stride(view, (loop for loop in view.parallel_loops if sizes[loop] > 1))
    looks_up = any(op.name in LOOKUPS for op in operations(view.body))
    if wide and not view.carried_loops and not looks_up:
        widest = max(element_bytes(value.type) for value in view.operands if is_memref(value))
        grain = Bounds().multiple_of(view.sizes(Bounds())[wide[0]])
        tile[wide[0]] = math.gcd(gpu.ACCESS_BYTES // widest, grain)
    return tile


def block_tile(view: Structured) -> list[int]:
    """A `thread_tile` for each thread of a block."""
    sizes, each = most_sizes(view), thread_tile(view)
    order = by_stride(view, view.parallel_loops)
    counts = {loop: -(-sizes[loop] // each[loop]) for loop in order}
    if (across := _read_along(view, sizes, order)) is not None:
        first = next(loop for loop in order if sizes[loop] > 1)
        side = {first: min(counts[first], max(TRANSPOSED_SIDE // each[first], 1))}
        counts = side | {across: counts[across]} | counts | side
    tiles = {n: _in_whole_warps(counts[n], tile) for n, tile in fit(counts, BLOCK_THREADS).items()}
    wanted = [tiles.get(loop, 0) * each[loop] for loop in view.loops]
    return _with_few_dimensions(wanted, sizes)


def _in_whole_warps(count: int, tile: int) -> int:
    return tile if tile == count or tile < 2 * gpu.WARP else tile // gpu.WARP * gpu.WARP


def _with_few_dimensions(tiles: list[int], sizes: list[int]) -> list[int]:
    """Loops of one iteration need no tile, as long as one loop has one."""
    kept = [tile if size > 1 else 0 for tile, size in zip(tiles, sizes, strict=True)]
    return kept if any(kept) else tiles


def _read_along(view: Structured, sizes: list[int], order: list[int]) -> int | None:
    """The loop along which an input is contiguous, if that is not the output's."""
    wide = [loop for loop in order if sizes[loop] > 1]
    for number in range(len(view.inputs)):
        if wide and (stride_along(view, number, wide[0]) or 0) > gpu.ACCESS_BYTES:
            return next((n for n in wide if stride_along(view, number, n) == 1), None)
    return None
