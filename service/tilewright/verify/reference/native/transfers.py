"""Vector ops that read or write a memref, lane by lane."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.native import numbers
from tilewright.verify.reference.native.indexing import loops_alone
from tilewright.verify.reference.native.memory import indices_of
from tilewright.verify.reference.native.numbers import I1, I64, Value
from tilewright.verify.reference.native.writer import Grid, Writer, writes


@contextlib.contextmanager
def _lanes(
    writer: Writer,
    vector: Grid,
    memref: Grid,
    start: Sequence[Value],
    along: Sequence[int | None],
    mask: Grid | None,
    *,
    clips: bool = False,
) -> Iterator[tuple[list[Value], list[Value]]]:
    """Each lane that takes part, and its place. `along` maps its dimensions to the memref's."""
    builder = writer.builder
    with writer.points(vector.sizes) as lane:
        place, is_on = list(start), I1(1)
        moving = sorted(
            (dimension, n) for n, dimension in enumerate(along) if dimension is not None
        )
        for dimension, n in moving:
            place[dimension] = builder.add(place[dimension], lane[n])
            if clips:
                is_on = builder.and_(
                    is_on, builder.icmp_unsigned("<", place[dimension], memref.sizes[dimension])
                )
        if mask is not None:  # Its dimensions are in the order of the memref's.
            is_on = builder.and_(
                is_on, writer.get(mask, [lane[n] for _, n in moving] or [I64(0)] * len(mask.sizes))
            )
        with builder.if_then(is_on):
            yield lane, place


def _last_dimensions(vector: Grid, memref: Grid) -> list[int | None]:
    rank = len(memref.sizes)
    return [n if n >= 0 else None for n in range(rank - len(vector.sizes), rank)]


@writes("vector.transfer_read")
def _read(writer: Writer, op: ir.Operation, memref: Grid, *operands: Any) -> Grid:
    rank, result = len(memref.sizes), writer.vector_like(op.results[0].type)
    padding, mask = [*operands[rank:], writer.mask][:2]
    writer.fill(result, lambda _: padding)
    along = loops_alone(op.attributes["permutation_map"])
    with _lanes(writer, result, memref, operands[:rank], along, mask, clips=True) as (lane, place):
        writer.put(result, lane, writer.get(memref, place))
    return result


@writes("vector.transfer_write")
def _write(writer: Writer, op: ir.Operation, vector: Grid, memref: Grid, *operands: Any) -> None:
    if op.results:
        raise UnsupportedError("it writes vectors to a tensor")
    rank, along = len(memref.sizes), loops_alone(op.attributes["permutation_map"])
    mask = [*operands[rank:], writer.mask][0]
    with _lanes(writer, vector, memref, operands[:rank], along, mask, clips=True) as (lane, place):
        writer.put(memref, place, writer.get(vector, lane))


@writes("vector.load", "affine.vector_load", "vector.maskedload")
def _load(writer: Writer, op: ir.Operation, memref: Grid, *operands: Any) -> Grid:
    result, mask = writer.vector_like(op.results[0].type), None
    if op.name == "vector.maskedload":
        operands, mask = operands[:-2], operands[-2]
        writer.copy(writer.values[op.operands[len(op.operands) - 1]], result)
    start, along = indices_of(writer, op, operands), _last_dimensions(result, memref)
    with _lanes(writer, result, memref, start, along, mask) as (lane, place):
        writer.put(result, lane, writer.get(memref, place))
    return result


@writes("vector.store", "affine.vector_store", "vector.maskedstore")
def _store(writer: Writer, op: ir.Operation, *operands: Any) -> None:
    if op.name == "vector.maskedstore":
        memref, *indices, mask, vector = operands
    else:
        (vector, memref, *indices), mask = operands, None
    start, along = indices_of(writer, op, tuple(indices)), _last_dimensions(vector, memref)
    with _lanes(writer, vector, memref, start, along, mask) as (lane, place):
        writer.put(memref, place, writer.get(vector, lane))


@writes("vector.gather", "vector.scatter", "vector.expandload", "vector.compressstore")
def _indexed(writer: Writer, op: ir.Operation, memref: Grid, *operands: Any) -> Grid:
    """Lanes go to given distances along the last dimension, or else side by side."""
    builder, rank = writer.builder, len(memref.sizes)
    start, (*distances, mask, vector) = list(operands[:rank]), operands[rank:]
    reads = op.name in ("vector.gather", "vector.expandload")
    if not reads and op.results:
        raise UnsupportedError("it writes vectors to a tensor")
    result = writer.duplicate(vector)
    taken = writer.variable(I64(0))

    def is_on(lane: list[Value]) -> Value:
        return builder.and_(writer.get(mask, lane), writer.get(writer.mask or mask, lane))

    with writer.points(vector.sizes) as lane, builder.if_then(is_on(lane)):
        distance = writer.get(distances[0], lane) if distances else builder.load(taken)
        builder.store(builder.add(builder.load(taken), I64(1)), taken)
        place = [
            *start[:-1],
            builder.add(start[-1], numbers.resized(builder, distance, I64, signed=True)),
        ]
        if reads:
            writer.put(result, lane, writer.get(memref, place))
        else:
            writer.put(memref, place, writer.get(vector, lane))
    return result
