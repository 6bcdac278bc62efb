"""Transfers, and the plain and masked loads and stores."""

import numpy as np
from iree.compiler import ir

from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.accesses.access import Access, Axis, open_window
from tilewright.backends.llvm.vector.accesses.reading import Read
from tilewright.backends.llvm.vector.accesses.writing import write
from tilewright.backends.llvm.vector.laziness import operand, vector_op
from tilewright.backends.llvm.vector.values import Vector
from tilewright.ir.analysis.alias import may_share_root
from tilewright.ir.edit import made_by, operand_groups
from tilewright.ir.maps import read_map
from tilewright.ir.traits import POISON
from tilewright.ir.types import element_type


@vector_op("vector.transfer_read")
def transfer_read(emitter: Emitter, op: ir.Operation, mask: Vector | None = None) -> Vector:
    [memref], starts, [padding], own_mask = operand_groups(op)
    shape = layout.shape_of(op.result.type)
    axes = _axes(op, shape)
    mask = operand(emitter, own_mask[0]) if own_mask else mask
    window = open_window(emitter, Access(memref, starts, _in_memory_order(axes), mask))
    filler = None if made_by(padding, POISON) else operand(emitter, padding).broadcast(window.shape)
    read = Read(window, filler, memref).vector()
    ids = read.ids.transpose(_ranks(axes, len(window.shape)))
    broadcast = tuple(number for number, axis in enumerate(axes) if axis is None)
    return read.view(np.broadcast_to(np.expand_dims(ids, broadcast), shape))


@vector_op("vector.transfer_write")
def transfer_write(emitter: Emitter, op: ir.Operation, mask: Vector | None = None) -> None:
    [value], [memref], starts, own_mask = operand_groups(op)
    vector = operand(emitter, value)
    axes = _axes(op, vector.shape)
    mask = operand(emitter, own_mask[0]) if own_mask else mask
    ids = vector.ids.transpose(np.argsort(_ranks(axes, len(vector.shape))))
    _write(emitter, Access(memref, starts, _in_memory_order(axes), mask), vector.view(ids))


@vector_op("vector.load")
def _load(emitter: Emitter, op: ir.Operation) -> Vector:
    memref, *starts = op.operands
    return _read(emitter, _trailing(memref, starts, op.result.type), op.result.type)


@vector_op("vector.maskedload")
def _masked_load(emitter: Emitter, op: ir.Operation) -> Vector:
    memref, *starts, mask, padding = op.operands
    access = _trailing(memref, starts, op.result.type, operand(emitter, mask))
    filler = None if made_by(padding, POISON) else operand(emitter, padding)
    return _read(emitter, access, op.result.type, filler)


@vector_op("vector.store")
def _store(emitter: Emitter, op: ir.Operation) -> None:
    value, memref, *starts = op.operands
    _write(emitter, _trailing(memref, starts, value.type), operand(emitter, value))


@vector_op("vector.maskedstore")
def _masked_store(emitter: Emitter, op: ir.Operation) -> None:
    memref, *starts, mask, value = op.operands
    access = _trailing(memref, starts, value.type, operand(emitter, mask))
    _write(emitter, access, operand(emitter, value))


def _read(
    emitter: Emitter, access: Access, type_: ir.Type, padding: Vector | None = None
) -> Vector:
    read = Read(open_window(emitter, access), padding, access.memref).vector()
    return read.view(read.ids.reshape(layout.shape_of(type_)))


def _write(emitter: Emitter, access: Access, vector: Vector) -> None:
    if access.mask and access.mask.depth:
        access = Access(access.memref, access.starts, access.axes, access.mask.settled())
    overlaps = any(may_share_root(access.memref, other) for other in vector.memrefs)
    write(open_window(emitter, access, writes=True), vector, overlaps=overlaps)


def _trailing(
    memref: ir.Value, starts: list[ir.Value], type_: ir.Type, mask: Vector | None = None
) -> Access:
    """A load or store spans the memref's last dimensions, unless the memref holds vectors."""
    if isinstance(element_type(memref.type), ir.VectorType):
        return Access(memref, starts, [])
    shape = layout.shape_of(type_)
    extra = max(len(shape) - len(starts), 0)
    if any(extent > 1 for extent in shape[:extra]):
        raise Unsupported(f"{type_} has more dimensions than {memref.type}\nuse a transfer")
    spanned = enumerate(shape[extra:], len(starts) - len(shape[extra:]))
    return Access(memref, starts, [Axis(dimension, extent) for dimension, extent in spanned], mask)


def _axes(op: ir.Operation, shape: tuple[int, ...]) -> list[Axis | None]:
    """For each dimension of the vector; None where it is broadcast."""
    results = read_map(op.attributes["permutation_map"])
    in_bounds = [ir.BoolAttr(flag).value for flag in ir.ArrayAttr(op.attributes["in_bounds"])]
    return [
        None if result.loop is None else Axis(result.loop, extent, clipped=not inside)
        for result, extent, inside in zip(results, shape, in_bounds, strict=False)
    ]


def _in_memory_order(axes: list[Axis | None]) -> list[Axis]:
    return sorted(filter(None, axes), key=lambda axis: axis.dimension)


def _ranks(axes: list[Axis | None], window_rank: int) -> list[int]:
    """The window's axis for each of the vector's dimensions that is not broadcast."""
    ordered = _in_memory_order(axes)
    return [ordered.index(axis) for axis in axes if axis] + list(range(len(ordered), window_rank))
