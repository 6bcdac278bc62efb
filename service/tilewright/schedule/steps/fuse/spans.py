"""Which part of a loop or of a buffer belongs to one tile of the consumer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tilewright.ir.affine import Affine, Loop, Map
from tilewright.ir.analysis.bounds import Bounds
from tilewright.schedule.steps.shared.slicing import Window


@dataclass(frozen=True)
class Span:
    """An iteration of the consumer's tiled loops needs `width` positions from `start`."""

    start: Affine
    width: Affine
    # All iterations together need each position, and each position once.
    is_exact: bool
    # It may reach past either end, as what a padded tile needs of the unpadded data does.
    may_overhang: bool = False

    def shifted(self, shift: Affine, *, may_overhang: bool = False) -> "Span | None":
        """In a longer or a shorter dimension, whose positions are `shift` higher."""
        if shift.constant is None:
            return None
        return Span(self.start + shift, self.width, False, self.may_overhang or may_overhang)

    def separates(self, loop: int, bounds: Bounds) -> bool:
        """Whether different iterations of that loop need different positions."""
        step = self.start.factor(Loop(loop))
        return self.start.loops == {loop} and bounds.proves(self.width <= step)

    def in_tile(self, tile: Window) -> tuple[Affine, Affine]:
        """The offset and the size that a tile of the consumer needs."""
        last = (self.start - self.start.offset).at([size - 1 for size in tile.sizes])
        return self.start.at(tile.offsets), last + self.width


# One for each loop or dimension. None is the whole of it.
Spans = tuple[Span | None, ...]


def of_consumer(loop_count: int, tiled: Collection[int]) -> Spans:
    one = Affine.of(1)
    return tuple(
        Span(Affine.of(Loop(loop)), one, is_exact=True) if loop in tiled else None
        for loop in range(loop_count)
    )


def is_rising(results: Map) -> bool:
    return all(r.is_linear and all(factor > 0 for factor in r.terms.values()) for r in results)


def through_index(
    index: Affine, extent: Affine, loops: Spans, sizes: Sequence[Affine], bounds: Bounds
) -> Span | None:
    """The span of a dimension that a rising index reaches, given the spans of the op's loops."""
    if index.loop is not None:
        return loops[index.loop]
    spanned = [span for loop in sorted(index.loops) if (span := loops[loop])]
    if not spanned or not all(loops[n] or bounds.proves(sizes[n] > 0) for n in index.loops):
        return None
    start = index.at([span.start if span else 0 for span in loops])
    widths = [span.width if span else size for span, size in zip(loops, sizes, strict=True)]
    width = (index - index.offset).at([width - 1 for width in widths]) + 1
    is_exact = len(spanned) == 1 and _tiles_exactly(index, extent, loops, sizes)
    return Span(start, width, is_exact, any(span.may_overhang for span in spanned))


def _tiles_exactly(index: Affine, extent: Affine, loops: Spans, sizes: Sequence[Affine]) -> bool:
    """As `2 * row + k` does for k below 2: the windows of a pooling lie side by side."""
    [(outer, span)] = [(loop, span) for loop in index.loops if (span := loops[loop])]
    step = index.factor(Loop(outer))
    width = (index - Affine.of(Loop(outer)) * step).at([size - 1 for size in sizes]) + 1
    return span.is_exact and index.offset == 0 and width == step and sizes[outer] * step == extent


def hull(spans: Collection[Span | None]) -> Span | None:
    """A span that holds them all."""
    distinct = [span for span in set(spans) if span]
    if None in spans or not distinct:
        return None
    if len(distinct) == 1:
        return distinct[0]
    starts, ends = [it.start for it in distinct], [it.start + it.width for it in distinct]
    if any(edge.terms != edges[0].terms for edges in (starts, ends) for edge in edges):
        return None
    start, end = min(starts, key=lambda it: it.offset), max(ends, key=lambda it: it.offset)
    return Span(start, end - start, False, any(span.may_overhang for span in distinct))


def window_of(spans: Spans, sizes: Sequence[Affine], tile: Window) -> Window:
    parts = [
        span.in_tile(tile) if span else (Affine.of(0), size)
        for span, size in zip(spans, sizes, strict=True)
    ]
    return Window([offset for offset, _ in parts], [size for _, size in parts])
