"""Gives a transfer a path without masks, and sends the edges through a padded buffer."""

import dataclasses
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, made_by, replace
from tilewright.ir.structured import make_copy, make_fill
from tilewright.ir.traits import POISON, READ
from tilewright.ir.types import element_type
from tilewright.schedule.vector_lowering.transfers import (
    Transfer,
    Values,
    either,
    padding_of,
    stack_buffer,
    transfer_of,
    vector_of,
)

OPS_PER_SPLIT = 20


def split_transfer(op: ir.Operation, *, by_linalg: bool) -> int:
    transfer = transfer_of(op, Bounds())
    margins = [limit - axis.width for axis in transfer.axes for limit in axis.limits]
    if not margins:
        return 0
    vector = vector_of(op)
    with before(op):
        edge = Edge(transfer, _padded_buffer(op, transfer), by_linalg)
        if op.name == READ:
            padding = _defined(padding_of(op))
            whole, partial = lambda: [transfer.whole().read(padding)], lambda: edge.read(padding)
            results = either(margins, [vector.type], whole, partial)
        else:
            results = either(
                margins, [], lambda: transfer.whole().write(vector), lambda: edge.write(vector)
            )
    replace(op, results)
    return OPS_PER_SPLIT


@dataclass(frozen=True)
class Edge:
    transfer: Transfer
    # The same lanes on a buffer that holds them all.
    padded: Transfer
    by_linalg: bool

    def read(self, padding: ir.Value) -> Values:
        if self.by_linalg:
            storage.helper(make_fill(padding, self.padded.buffer))
            self._copy(self.transfer, self.padded)
        else:
            _once(self.padded).write(_once(self.transfer).read(padding))
        return [self.padded.read(padding)]

    def write(self, vector: ir.Value) -> Values:
        self.padded.write(vector)
        if self.by_linalg:
            return self._copy(self.padded, self.transfer)
        return self.transfer.write(self.padded.read(build.constant(0, element_type(vector.type))))

    def _copy(self, source: Transfer, target: Transfer) -> Values:
        """Copies the valid part. An empty one may start past the edge, so it is not sliced."""
        sizes = [Affine.of(1)] * len(source.indices)
        for axis in self.transfer.axes:
            if axis.dimension is not None:
                size = build.minimum(axis.width, *axis.limits) if axis.limits else axis.width
                sizes[axis.dimension] = Affine.of(size)

        def copy() -> Values:
            views = [build.subview(side.buffer, side.indices, sizes) for side in (source, target)]
            storage.helper(make_copy(views[0], views[1]))
            return []

        bounds = Bounds()
        return either([size - 1 for size in sizes if not bounds.proves(size > 0)], [], copy, list)


def _padded_buffer(op: ir.Operation, transfer: Transfer) -> Transfer:
    widths = {axis.dimension: axis.width for axis in transfer.axes}
    shape = [widths.get(dimension, 1) for dimension in range(len(transfer.indices))]
    buffer = stack_buffer(op, ir.MemRefType.get(shape, element_type(transfer.buffer.type)))
    return Transfer(buffer, [Affine.of(0)] * len(shape), transfer.whole().axes)


def _once(transfer: Transfer) -> Transfer:
    """Without the axes that repeat an element, which a write cannot have."""
    axes = [axis for axis in transfer.axes if axis.dimension is not None]
    return dataclasses.replace(transfer, axes=axes)


def _defined(padding: ir.Value) -> ir.Value:
    """Memory gets zeros where any value would do."""
    return build.constant(0, padding.type) if made_by(padding, POISON) else padding
