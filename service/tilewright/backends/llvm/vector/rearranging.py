"""The ops that only move elements. They emit nothing, unless a position is dynamic."""

import math

import numpy as np
from iree.compiler import ir

from tilewright.backends.llvm import elements
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.accesses.access import dense_window
from tilewright.backends.llvm.vector.accesses.reading import Read
from tilewright.backends.llvm.vector.accesses.window import Window
from tilewright.backends.llvm.vector.accesses.writing import write
from tilewright.backends.llvm.vector.laziness import operand, vector_op
from tilewright.backends.llvm.vector.values import Constants, Vector
from tilewright.ir.edit import integers
from tilewright.ir.types import element_type
from tilewright.ir.views import mixed


def _operands(emitter: Emitter, op: ir.Operation) -> list[Vector]:
    return [operand(emitter, value) for value in op.operands]


@vector_op("vector.broadcast")
def _broadcast(emitter: Emitter, op: ir.Operation) -> Vector:
    return operand(emitter, op.operands[0]).broadcast(layout.shape_of(op.result.type))


@vector_op("vector.shape_cast")
def _shape_cast(emitter: Emitter, op: ir.Operation) -> Vector:
    [vector] = _operands(emitter, op)
    return vector.view(vector.ids.reshape(layout.shape_of(op.result.type)))


@vector_op("vector.transpose")
def _transpose(emitter: Emitter, op: ir.Operation) -> Vector:
    [vector] = _operands(emitter, op)
    return vector.view(vector.ids.transpose(integers(op, "permutation")))


@vector_op("llvm.intr.matrix.transpose")
def _transpose_matrix(emitter: Emitter, op: ir.Operation) -> Vector:
    [vector] = _operands(emitter, op)
    columns = ir.IntegerAttr(op.attributes["columns"]).value
    return vector.view(vector.ids.reshape(columns, -1).T.ravel())


@vector_op("vector.step")
def _step(emitter: Emitter, op: ir.Operation) -> Vector:
    numbers = layout.positions(layout.shape_of(op.result.type))
    return Constants(emitter.builder, element_type(op.result.type), numbers).vector()


@vector_op("vector.from_elements")
def _from_elements(emitter: Emitter, op: ir.Operation) -> Vector:
    scalars = _operands(emitter, op)
    ids = np.array([scalar.ids for scalar in scalars])
    return Vector.joined(scalars, ids.reshape(layout.shape_of(op.result.type)))


@vector_op("vector.to_elements")
def _to_elements(emitter: Emitter, op: ir.Operation) -> list[Vector]:
    [vector] = _operands(emitter, op)
    return [vector.view(np.asarray(id_)) for id_ in vector.ids.ravel()]


@vector_op("vector.shuffle")
def _shuffle(emitter: Emitter, op: ir.Operation) -> Vector:
    vectors = _operands(emitter, op)
    ids = np.concatenate([np.atleast_1d(vector.ids) for vector in vectors])
    # The index -1 asks for poison, which the last row is as good as.
    return Vector.joined(vectors, ids[integers(op, "mask")])


@vector_op("vector.interleave")
def _interleave(emitter: Emitter, op: ir.Operation) -> Vector:
    vectors = _operands(emitter, op)
    pairs = np.stack([vector.ids for vector in vectors], axis=-1)
    return Vector.joined(vectors, pairs.reshape(layout.shape_of(op.result.type)))


@vector_op("vector.deinterleave")
def _deinterleave(emitter: Emitter, op: ir.Operation) -> list[Vector]:
    [vector] = _operands(emitter, op)
    return [vector.view(vector.ids[..., first::2]) for first in (0, 1)]


@vector_op("vector.extract_strided_slice")
def _extract_slice(emitter: Emitter, op: ir.Operation) -> Vector:
    [vector] = _operands(emitter, op)
    spans = zip(integers(op, "offsets"), integers(op, "sizes"), strict=True)
    return vector.view(vector.ids[tuple(slice(start, start + size) for start, size in spans)])


@vector_op("vector.insert_strided_slice")
def _insert_slice(emitter: Emitter, op: ir.Operation) -> Vector:
    part, whole = _operands(emitter, op)
    sizes = (1,) * (len(whole.shape) - len(part.shape)) + part.shape
    spans = zip(integers(op, "offsets"), sizes, strict=True)
    ids = whole.ids.copy()
    ids[tuple(slice(start, start + size) for start, size in spans)] = part.ids
    return Vector.joined([whole, part], ids)


@vector_op("vector.extract")
def _extract(emitter: Emitter, op: ir.Operation) -> Vector:
    whole = operand(emitter, op.operands[0])
    position = _position(emitter, op, list(op.operands)[1:], whole.shape)
    if all(isinstance(index, int) for index in position):
        part = whole.view(whole.ids[tuple(position)])
    else:
        part = Read(_spill(emitter, whole, position)[1], None, None).vector().settled()
    return part.view(part.ids.reshape(layout.shape_of(op.result.type)))


@vector_op("vector.insert")
def _insert(emitter: Emitter, op: ir.Operation) -> Vector:
    part, whole = (operand(emitter, value) for value in list(op.operands)[:2])
    position = _position(emitter, op, list(op.operands)[2:], whole.shape)
    if all(isinstance(index, int) for index in position):
        ids = whole.ids.copy()
        ids[tuple(position)] = part.ids.reshape(whole.shape[len(position) :])
        return Vector.joined([whole, part], ids)
    whole_window, part_window = _spill(emitter, whole, position)
    write(part_window, part)
    return Read(whole_window, None, None).vector().settled()


def _position(
    emitter: Emitter, op: ir.Operation, dynamic: list[ir.Value], shape: tuple[int, ...]
) -> list[Index]:
    """An index out of range gives poison, so the nearest one in range will do."""
    indices = emitter.indices(mixed(op, "static_position", dynamic))
    return [
        emitter.math.min(emitter.math.max(index, 0), size - 1)
        for index, size in zip(indices, shape, strict=False)
    ]


def _spill(emitter: Emitter, vector: Vector, position: list[Index]) -> tuple[Window, Window]:
    """Writes the vector to the stack. Returns its window, and that of the part at `position`."""
    memory = emitter.scratch(math.prod(vector.shape) * elements.storage_bytes(vector.element))
    whole = dense_window(emitter, vector.element, vector.shape, memory)
    write(whole, vector)
    rest = vector.shape[len(position) :]
    pointer = whole.buffer.address(emitter.builder, [*position, *[0] * len(rest)])
    return whole, dense_window(emitter, vector.element, rest, pointer)
