"""Replaces a temporary by a buffer of one tile, made inside the loops: each thread has its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, holder_in, inside
from tilewright.ir.types import element_type

# A buffer of constant size can leave the loops. Past this size it gets only what its tile needs,
# since a tile may be far larger than the dynamic size that it cuts.
MAX_CONSTANT_ELEMENTS = 1 << 22


@dataclass(frozen=True)
class Slice:
    """The part of a temporary that an operand is."""

    op: ir.Operation
    operand: int
    # For each long dimension.
    offsets: list[Affine]
    sizes: list[Affine]
    # The number of unit dimensions before each long one, and after the last.
    units: list[int]
    # The block of the nest that holds the op.
    block: ir.Block


@dataclass(frozen=True)
class Temporary:
    buffer: ir.Value
    # As a slice's.
    units: list[int]

    @classmethod
    def allocate(cls, sizes: list[Affine], uses: Sequence[Slice]) -> Self:
        units = [max(counts) for counts in zip(*(use.units for use in uses), strict=True)]
        scalar = element_type(uses[0].op.operands[uses[0].operand].type)
        return cls(build.alloc(_among(sizes, units, 1), scalar), units)

    def view(
        self, offsets: list[Affine], sizes: list[Affine], dropped: Sequence[int] = ()
    ) -> ir.Value:
        starts, extents = _among(offsets, self.units, 0), _among(sizes, self.units, 1)
        return build.subview(self.buffer, starts, extents, dropped=dropped)

    def serve(self, use: Slice) -> None:
        """Becomes the operand. The slice's offsets count from the buffer's start."""
        with before(use.op):
            dropped = _surplus(self.units, use.units)
            use.op.operands[use.operand] = self.view(use.offsets, use.sizes, dropped)


def shrink(extent: Slice, uses: Sequence[Slice], bounds: Bounds) -> None:
    """`extent` holds all the uses, and is the new buffer."""
    with before(holder_in(extent.block, extent.op) or extent.op):
        sizes = [
            size if bounds.proves(size >= 0) else Affine.of(build.maximum(size, 0))
            for size in _capacity(extent.sizes, bounds)
        ]
        temporary = Temporary.allocate(sizes, uses)
    for use in uses:
        offsets = [own - start for own, start in zip(use.offsets, extent.offsets, strict=True)]
        temporary.serve(replace(use, offsets=offsets))
    with inside(extent.block):
        build.dealloc(temporary.buffer)


def _capacity(sizes: list[Affine], bounds: Bounds) -> list[Affine]:
    most = [bounds.most(size) for size in sizes]
    if math.prod(filter(None, most)) > MAX_CONSTANT_ELEMENTS:
        return sizes
    return [
        size if n is None else Affine.of(max(n, 0)) for size, n in zip(sizes, most, strict=True)
    ]


def _among(long: list[Affine], units: list[int], filler: int) -> list[build.Index]:
    """One entry for each dimension of the buffer, with `filler` for the unit ones."""
    entries: list[build.Index] = [filler] * units[0]
    for entry, count in zip(long, units[1:], strict=True):
        entries += [entry, *[filler] * count]
    return entries


def _surplus(units: list[int], wanted: list[int]) -> list[int]:
    """The buffer's unit dimensions that an operand lacks."""
    dropped: list[int] = []
    start = 0
    for count, kept in zip(units, wanted, strict=True):
        dropped += range(start + kept, start + count)
        start += count + 1
    return dropped
