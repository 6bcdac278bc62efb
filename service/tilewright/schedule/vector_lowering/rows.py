"""Turns an n-D transfer into 1-D ones: one for each row, or one inside loops."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, create, inside, replace
from tilewright.ir.traits import READ
from tilewright.ir.vectors import broadcast, extract, insert, like, sizes_of
from tilewright.schedule.vector_lowering.transfers import (
    Transfer,
    either,
    padding_of,
    stack_buffer,
    transfer_of,
    vector_of,
)

OPS_PER_ROW = 8


def lower_to_rows(op: ir.Operation, *, unrolled: bool) -> int:
    *counts, _ = sizes_of(vector_of(op)) or [1]
    if not counts:
        return 0
    bounds = Bounds()
    transfer = transfer_of(op, bounds)
    with before(op):
        results = (_unrolled if unrolled else _in_loops)(op, transfer, counts, bounds)
    replace(op, results)
    return OPS_PER_ROW * (math.prod(counts) if unrolled else len(counts))


def _unrolled(
    op: ir.Operation, transfer: Transfer, counts: list[int], bounds: Bounds
) -> list[ir.Value]:
    vector = vector_of(op)
    positions = itertools.product(*map(range, counts))
    if op.name != READ:
        for position in positions:
            _write_row(transfer, position, extract(vector, position), bounds)
        return []
    rows = broadcast(padding_of(op), sizes_of(vector))
    for position in positions:
        rows = insert(_read_row(transfer, position, padding_of(op), bounds), rows, position)
    return [rows]


def _in_loops(
    op: ir.Operation, transfer: Transfer, counts: list[int], bounds: Bounds
) -> list[ir.Value]:
    """A loop cannot index a vector's rows, so they pass through memory."""
    vector = vector_of(op)
    whole = stack_buffer(op, ir.MemRefType.get([], vector.type))
    rows = whole
    for rank in range(1, len(counts) + 1):
        type_ = ir.MemRefType.get(counts[:rank], like(vector, sizes_of(vector)[rank:]))
        rows = create("vector.type_cast", [rows], [type_]).result
    if op.name != READ:
        build.store(vector, whole, [])
    with _nest(counts) as position:
        if op.name == READ:
            build.store(_read_row(transfer, position, padding_of(op), bounds), rows, position)
        else:
            _write_row(transfer, position, build.load(rows, position), bounds)
    return [build.load(whole, [])] if op.name == READ else []


@contextlib.contextmanager
def _nest(counts: list[int]) -> Iterator[list[Affine]]:
    with contextlib.ExitStack() as stack:
        indices = []
        for count in counts:
            block = body(build.for_loop(0, count, 1))
            indices.append(Affine.of(block.arguments[0]))
            stack.enter_context(inside(block))
        yield indices


def _row(
    transfer: Transfer, position: Sequence[Affine | int], bounds: Bounds
) -> tuple[Transfer, list[Affine]]:
    """The row's transfer, and the margins that are not below 0 if the row is valid."""
    indices = list(transfer.indices)
    margins = []
    for axis, index in zip(transfer.axes, position, strict=False):
        if axis.dimension is not None:
            indices[axis.dimension] += index
        margins += [limit - index - 1 for limit in axis.limits if not bounds.proves(limit > index)]
    return Transfer(transfer.buffer, indices, transfer.axes[-1:]), margins


def _read_row(
    transfer: Transfer, position: Sequence[Affine | int], padding: ir.Value, bounds: Bounds
) -> ir.Value:
    row, margins = _row(transfer, position, bounds)
    width = [row.axes[0].width]
    return either(
        margins,
        [like(padding, width)],
        lambda: [row.read(padding)],
        lambda: [broadcast(padding, width)],
    )[0]


def _write_row(
    transfer: Transfer, position: Sequence[Affine | int], lanes: ir.Value, bounds: Bounds
) -> None:
    row, margins = _row(transfer, position, bounds)
    either(margins, [], lambda: row.write(lanes), list)
