"""The ops that take tiles to Winograd's domain and back, one dimension at a time.

Each has an operand for every index of the dimension that it transforms, and runs along channels.
"""

import functools
from collections.abc import Callable, Sequence

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Map, loop_index, projection
from tilewright.ir.structured import make_generic
from tilewright.ir.types import element_type
from tilewright.schedule.steps.winograd.matrices import TAPS, multiply, transforms

Combination = Callable[[Sequence[ir.Value]], list[ir.Value]]


def transform_filters(filters: ir.Value, tile: int, scratch: storage.Scratch) -> ir.Value:
    """From [3, 3, channels, filters] to [points, points, channels, filters]."""
    matrices, points = transforms(tile), tile + TAPS - 1

    def combine(taps: Sequence[ir.Value]) -> list[ir.Value]:
        sums = zip(multiply(matrices.filter, taps), matrices.divisors, strict=True)
        return [build.binary("arith.divf", it, build.constant(n, it.type)) for it, n in sums]

    for dimension in (0, 1):
        sizes = _shape(filters)
        sizes[dimension] = points
        wider = scratch.new(sizes, element_type(filters.type))
        _combine(_slices(filters, dimension), _slices(wider, dimension), combine)
        filters = wider
    return filters


def transform_image(image: ir.Value, tile: int, scratch: storage.Scratch) -> ir.Value:
    """From [..., height, width, channels] to [points, points, ..., rows, columns, channels]."""
    combine = functools.partial(multiply, transforms(tile).input)
    points, batch = tile + TAPS - 1, len(_shape(image)) - 3
    for done in (0, 1):
        sizes, sliding = _shape(image), batch + 2 * done
        sizes[sliding] = (sizes[sliding] - TAPS + 1) // tile
        windows = [
            tuple(
                loop_index(d) * tile + tap if d == sliding else loop_index(d) for d in _all(sizes)
            )
            for tap in range(points)
        ]
        sizes.insert(done, points)
        tiles = scratch.new(sizes, element_type(image.type))
        _combine([image] * points, _slices(tiles, done), combine, windows)
        image = tiles
    return image


def transform_sums(sums: ir.Value, tile: int, scratch: storage.Scratch) -> ir.Value:
    """From [points, points, ..., rows, columns, filters] to [..., height, width, filters]."""
    combine = functools.partial(multiply, transforms(tile).output)
    for source, from_end in (1, 2), (0, 3):
        sizes = _shape(sums)
        del sizes[source]
        growing = len(sizes) - from_end
        ranks = [2 if d == growing else 1 for d in _all(sizes)]
        sizes.insert(growing + 1, tile)
        results = scratch.new(sizes, element_type(sums.type))
        _combine(_slices(sums, source), _slices(results, growing + 1), combine)
        sums = storage.collapse(results, ranks)
    return sums


def _combine(
    inputs: list[ir.Value], outputs: list[ir.Value], combine: Combination, maps: Sequence[Map] = ()
) -> None:
    rank = len(_shape(outputs[0]))
    each = projection(range(rank))
    maps = [*(maps or [each] * len(inputs)), *[each] * len(outputs)]
    op = make_generic(inputs, outputs, maps, rank, [], lambda it: combine(it[: len(inputs)]))
    storage.helper(op)


def _slices(buffer: ir.Value, dimension: int) -> list[ir.Value]:
    shape = _shape(buffer)
    sizes = [1 if d == dimension else size for d, size in enumerate(shape)]
    starts = ([index * (d == dimension) for d in _all(shape)] for index in range(shape[dimension]))
    return [build.subview(buffer, start, sizes, dropped=[dimension]) for start in starts]


def _shape(buffer: ir.Value) -> list[int]:
    return list(ir.MemRefType(buffer.type).shape)


def _all(shape: Sequence[int]) -> range:
    return range(len(shape))
