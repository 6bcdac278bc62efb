"""Ops on memory. A memref is a NumPy view, so aliases see each other's writes."""

from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.interpreter import HANDLERS, Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, constant, filled_in, integers, is_dynamic
from tilewright.verify.reference.shapes import allocate, checked
from tilewright.verify.reference.unknowns import address, owner

SAME_MEMORY = (
    "tensor.extract_slice",
    "tensor.cast",
    "tensor.expand_shape",
    "tensor.collapse_shape",
)
INTO_SECOND_OPERAND = (
    "bufferization.materialize_in_destination",
    "linalg.pack",
    "linalg.softmax",
    "linalg.unpack",
    "tensor.insert",
    "tensor.insert_slice",
)


class Shifted:
    """Stands between a `memref.view` and its buffer, where NumPy would leave out a mere view."""

    def __init__(self, memory: Array) -> None:
        self.memory = self.base = memory
        self.__array_interface__ = memory.__array_interface__


def _allocation(memref: Array) -> Array:
    """The bytes that a memref's offset counts from: its buffer's, or those of a `memref.view`."""
    link: Any = memref
    while link is not None and not isinstance(link, Shifted):
        link = getattr(link, "base", None)
    return owner(memref).ravel("K").view(np.uint8) if link is None else link.memory


def _view(
    op: Instruction, memory: Array, byte_offset: int, sizes: list[int], strides: list[int] | None
) -> Array:
    byte_strides = strides and [stride * op.dtype.itemsize for stride in strides]
    try:
        return np.ndarray(sizes, op.dtype, memory, byte_offset, byte_strides)
    except (TypeError, ValueError):
        raise op.fault(f"{op.name} reaches out of bounds of its buffer") from None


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


@evaluates("memref.store", moves=True)
def store(
    interpreter: Interpreter, op: Instruction, value: Array, memref: Array, *indices: Array
) -> None:
    interpreter.unknowns.assign(memref, value, checked(op, memref, indices))


@evaluates("memref.copy")
def copy(interpreter: Interpreter, op: Instruction, source: Array, target: Array) -> None:
    if source.shape != target.shape:
        raise op.fault(f"the shapes {list(source.shape)} and {list(target.shape)} differ")
    interpreter.charge(source.size)
    interpreter.unknowns.assign(target, source)


@evaluates("memref.get_global")
def get_global(interpreter: Interpreter, op: Instruction) -> Array:
    name = ir.FlatSymbolRefAttr(op.op.attributes["name"]).value
    if name not in interpreter.globals:
        attributes = interpreter.symbols[name].attributes
        if "initial_value" in attributes and not isinstance(
            attributes["initial_value"], ir.UnitAttr
        ):
            initial = constant(attributes["initial_value"], interpreter.weights)
            interpreter.globals[name] = initial.copy()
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
    if not 0 <= shift <= memory.size:
        raise op.fault(f"{op.name} reaches out of bounds of its buffer")
    return _view(op, np.asarray(Shifted(memory[int(shift) :])), 0, sizes, None)


@evaluates("memref.reinterpret_cast")
def reinterpret(_: Interpreter, op: Instruction, memref: Array, *dynamic: Array) -> Array:
    remaining = iter(dynamic)
    names = ("static_offsets", "static_sizes", "static_strides")
    (offset,), sizes, strides = (filled_in(integers(op.op, name), remaining) for name in names)
    return _view(op, _allocation(memref), offset * memref.itemsize, sizes, strides)


@evaluates("memref.extract_strided_metadata")
def metadata(_: Interpreter, op: Instruction, memref: Array) -> list[Array | int]:
    memory = _allocation(memref)
    offset = (address(memref) - address(memory)) // memref.itemsize
    # NumPy's stride means nothing along a dimension of size 1, so the type comes first.
    static, _offset = ir.MemRefType(op.operands[0].type).get_strides_and_offset()
    actual = (stride // memref.itemsize for stride in memref.strides)
    strides = [a if is_dynamic(s) else s for s, a in zip(static, actual, strict=True)]
    return [_view(op, memory, 0, [], None), offset, *memref.shape, *strides]


@evaluates("bufferization.to_tensor", "bufferization.to_buffer")
def snapshot(interpreter: Interpreter, _: Instruction, source: Array) -> Array:
    interpreter.charge(source.size)
    return interpreter.unknowns.copy(source)


@evaluates("bufferization.materialize_in_destination")
def materialize(
    interpreter: Interpreter, op: Instruction, source: Array, target: Array
) -> Array | None:
    if not op.results:
        copy(interpreter, op, source, target)
        return None
    if (home := _home(interpreter, op.operands[1])) is not None:
        copy(interpreter, op, source, home)
    return source


def _home(interpreter: Interpreter, tensor: ir.Value) -> Array | None:
    """The writable memref that a tensor stands for, through slices and destinations."""
    maker = tensor.owner
    if isinstance(maker, ir.Block):
        return None
    op = maker.operation
    if op.name == "bufferization.to_tensor":
        return interpreter.values[op.operands[0]] if "writable" in op.attributes else None
    if op.name in SAME_MEMORY:
        source, *others = op.operands
        if (home := _home(interpreter, source)) is None:
            return None
        instruction = Instruction(op, op.name, list(op.operands), list(op.results))
        operands = (interpreter.values[value] for value in others)
        return np.asarray(HANDLERS[op.name](interpreter, instruction, home, *operands))
    if op.name in INTO_SECOND_OPERAND:
        return _home(interpreter, op.operands[1])
    if op.name.startswith("linalg.") and len(op.regions):
        results: list[ir.Value] = list(op.results)
        return _home(
            interpreter, op.operands[len(op.operands) - len(results) + results.index(tensor)]
        )
    return None
