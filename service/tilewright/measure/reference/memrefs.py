"""Ops on memory. A memref is a NumPy view, so aliases see each other's writes."""

import numpy as np
from iree.compiler import ir

from tilewright.ir.constants import to_numpy
from tilewright.ir.edit import integers, operations, symbol_name
from tilewright.ir.tags import error_at
from tilewright.ir.types import layout_of
from tilewright.measure.reference.interpreter import (
    Instruction,
    Interpreter,
    UnsupportedError,
    evaluates,
    filled_in,
)
from tilewright.measure.reference.rounding import Array
from tilewright.measure.reference.shapes import allocate, checked


def _allocation(memref: Array) -> Array:
    """The bytes of the whole buffer that a memref is a view of."""
    while isinstance(memref.base, np.ndarray):
        memref = memref.base
    return memref.ravel("K").view(np.uint8)


def _view(
    op: Instruction, memory: Array, byte_offset: int, sizes: list[int], strides: list[int] | None
) -> Array:
    byte_strides = strides and [stride * op.dtype.itemsize for stride in strides]
    try:
        return np.ndarray(sizes, op.dtype, memory, byte_offset, byte_strides)
    except (TypeError, ValueError):
        raise error_at(op.op, f"{op.name} reaches out of bounds of its buffer") from None


@evaluates("memref.alloc", "memref.alloca")
def alloc(interpreter: Interpreter, op: Instruction, *dynamic: Array) -> Array:
    memref = ir.MemRefType(op.results[0].type)
    if (
        memref.layout
        != ir.MemRefType.get(memref.shape, memref.element_type, loc=op.op.location).layout
    ):
        raise UnsupportedError("it allocates a buffer with a layout")
    return allocate(interpreter, op, filled_in(memref.shape, iter(dynamic)))


@evaluates("memref.dealloc", "memref.prefetch", "affine.prefetch")
def ignore(*_: object) -> None:
    """These change no value."""


@evaluates("memref.store")
def store(_: Interpreter, op: Instruction, value: Array, memref: Array, *indices: Array) -> None:
    memref[checked(op, memref, indices)] = value


@evaluates("memref.copy")
def copy(interpreter: Interpreter, op: Instruction, source: Array, target: Array) -> None:
    if source.shape != target.shape:
        raise error_at(op.op, f"the shapes {list(source.shape)} and {list(target.shape)} differ")
    interpreter.charge(source.size)
    target[...] = source


@evaluates("memref.get_global")
def get_global(interpreter: Interpreter, op: Instruction) -> Array:
    name = ir.FlatSymbolRefAttr(op.op.attributes["name"]).value
    if name not in interpreter.globals:
        declarations = (o for o in operations(interpreter.module.body) if o.name == "memref.global")
        attributes = next(o for o in declarations if symbol_name(o) == name).attributes
        if "initial_value" in attributes and not isinstance(
            attributes["initial_value"], ir.UnitAttr
        ):
            interpreter.globals[name] = to_numpy(attributes["initial_value"])
        else:
            shape = ir.ShapedType(op.results[0].type).shape
            interpreter.globals[name] = allocate(interpreter, op, shape)
    return interpreter.globals[name]


@evaluates("memref.transpose")
def transpose(_: Interpreter, op: Instruction, memref: Array) -> Array:
    results = ir.AffineMapAttr(op.op.attributes["permutation"]).value.results
    return memref.transpose([ir.AffineDimExpr(result).position for result in results])


@evaluates("memref.view")
def view(_: Interpreter, op: Instruction, memory: Array, shift: Array, *dynamic: Array) -> Array:
    sizes = filled_in(ir.ShapedType(op.results[0].type).shape, iter(dynamic))
    return _view(op, memory, int(shift), sizes, None)


@evaluates("memref.reinterpret_cast")
def reinterpret(_: Interpreter, op: Instruction, memref: Array, *dynamic: Array) -> Array:
    remaining = iter(dynamic)
    names = ("static_offsets", "static_sizes", "static_strides")
    (offset,), sizes, strides = (filled_in(integers(op.op, name), remaining) for name in names)
    return _view(op, _allocation(memref), offset * memref.itemsize, sizes, strides)


@evaluates("memref.extract_strided_metadata")
def metadata(_: Interpreter, op: Instruction, memref: Array) -> list[Array | int]:
    memory = _allocation(memref)
    offset = (memref.ctypes.data - memory.ctypes.data) // memref.itemsize
    # NumPy's stride means nothing along a dimension of size 1, so the type comes first.
    static, _offset = layout_of(op.operands[0].type)
    actual = (stride // memref.itemsize for stride in memref.strides)
    strides = [a if s is None else s for s, a in zip(static, actual, strict=True)]
    return [_view(op, memory, 0, [], None), offset, *memref.shape, *strides]


@evaluates("bufferization.to_tensor", "bufferization.to_buffer", "bufferization.clone")
def snapshot(interpreter: Interpreter, _: Instruction, source: Array) -> Array:
    interpreter.charge(source.size)
    return source.copy()


@evaluates("bufferization.materialize_in_destination")
def materialize(
    interpreter: Interpreter, op: Instruction, source: Array, target: Array
) -> Array | None:
    if op.results:
        return source
    copy(interpreter, op, source, target)
    return None
