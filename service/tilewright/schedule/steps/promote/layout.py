"""How an operand lies in its local buffer: dense, or as panels."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Map, loop_index, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import make_copy


@dataclass(frozen=True)
class Span:
    """Along one dimension: `count` panels from number `first` on, each filled to `width`."""

    first: Affine
    count: Affine
    width: Affine
    length: Affine


@dataclass(frozen=True)
class Layout:
    """The buffer's dimensions are the panels' numbers, then the places inside a panel."""

    # For each of the operand's dimensions: its size, the room for it, and its panel size or 0.
    sizes: Sequence[Affine]
    room: Sequence[Affine]
    panel: Sequence[int]
    # The operand's dimensions, in the order in which the buffer has them.
    outer: Sequence[int]
    inner: Sequence[int]
    bounds: Bounds

    @property
    def has_panels(self) -> bool:
        return bool(self.outer)

    @property
    def has_padding(self) -> bool:
        edges = (self.bounds.multiple_of(self.sizes[d]) % self.panel[d] for d in self.outer)
        return self.sizes != self.room or any(edges)

    @property
    def buffer_shape(self) -> list[Affine]:
        return self._shape(self.room)

    def index(self, results: Sequence[Affine]) -> Map:
        """Where the buffer holds the operand's element at `results`."""
        outer = [results[d] // self.panel[d] for d in self.outer]
        inner = [results[d] % self.panel[d] if self.panel[d] else results[d] for d in self.inner]
        return (*outer, *inner)

    def real_part(self, buffer: ir.Value) -> ir.Value:
        shape = self._shape(self.sizes)
        if shape == self.buffer_shape:
            return buffer
        return build.subview(buffer, [0] * len(shape), shape)

    def copy_in(self, source: ir.Value, buffer: ir.Value) -> Iterator[ir.Operation]:
        """The whole panels take one copy, and each edge another, since it is narrower."""
        if not self.has_panels:
            results = projection(map(self.inner.index, range(len(self.inner))))
            yield make_copy(source, self.real_part(buffer), results)
            return
        for piece in itertools.product(*map(self._spans, range(len(self.sizes)))):
            yield self._copy_piece(source, buffer, piece)

    def copy_out(self, buffer: ir.Value, destination: ir.Value) -> ir.Operation:
        elements = projection(range(len(self.sizes)))
        return make_copy(self.real_part(buffer), destination, self.index(elements))

    def _shape(self, sizes: Sequence[Affine]) -> list[Affine]:
        outer = [sizes[d].ceildiv(self.panel[d]) for d in self.outer]
        return outer + [Affine.of(self.panel[d] or sizes[d]) for d in self.inner]

    def _spans(self, dimension: int) -> list[Span]:
        size, panel = self.sizes[dimension], self.panel[dimension]
        if not panel:
            return [Span(Affine.of(0), Affine.of(1), size, size)]
        whole, edge = size // panel, size % panel
        spans = [
            Span(Affine.of(0), whole, Affine.of(panel), whole * panel),
            Span(whole, size.ceildiv(panel) - whole, edge, edge),
        ]
        if self.bounds.multiple_of(size) % panel == 0:
            return spans[:1]
        return [span for span in spans if span.length != 0]

    def _copy_piece(
        self, source: ir.Value, buffer: ir.Value, piece: Sequence[Span]
    ) -> ir.Operation:
        starts = [span.first * panel for span, panel in zip(piece, self.panel, strict=True)]
        part = build.subview(source, starts, [span.length for span in piece])
        offsets = [piece[d].first for d in self.outer] + [Affine.of(0)] * len(self.inner)
        shape = [*(piece[d].count for d in self.outer), *(piece[d].width for d in self.inner)]
        results = [Affine.of(0)] * len(piece)
        for loop, dimension in enumerate(self.outer):
            results[dimension] += loop_index(loop) * self.panel[dimension]
        for loop, dimension in enumerate(self.inner, len(self.outer)):
            results[dimension] += loop_index(loop)
        return make_copy(part, build.subview(buffer, offsets, shape), tuple(results))
