"""What tensors and memrefs have in common: sizes, elements, slices and reshapes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, DType, filled_in, integers, is_dynamic

MOST_ELEMENTS = 1 << 28


def part_of(array: Array, indices: Iterable[int | slice]) -> Array:
    """A view, even where it is one element."""
    place: tuple[Any, ...] = (*indices, ...)
    return np.asarray(array[place])


def checked(op: Instruction, array: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
    for index, size in zip(indices, array.shape, strict=True):
        if index.size and (index.min() < 0 or index.max() >= size):
            raise op.fault(f"an index of {op.name} is out of bounds for the size {size}")
    return tuple(indices)


def window(op: Instruction, array: Array, dynamic: Sequence[Array]) -> Array:
    """The view that an op's offsets, sizes and strides select, with no dimension dropped."""
    remaining = iter(dynamic)
    names = ("static_offsets", "static_sizes", "static_strides")
    offsets, sizes, strides = (filled_in(integers(op.op, name), remaining) for name in names)
    slices = []
    for offset, size, stride, extent in zip(offsets, sizes, strides, array.shape, strict=True):
        ends = (offset, offset + (size - 1) * stride)
        if size < 0 or (size > 0 and not all(0 <= end < extent for end in ends)):
            raise op.fault(f"{op.name} reaches out of bounds for the size {extent}")
        if stride == 0:
            raise UnsupportedError("it takes a slice with stride 0")
        stop = offset + size * stride
        slices.append(slice(offset, stop if stop >= 0 else None, stride) if size else slice(0))
    return part_of(array, slices)


def reshaped(
    interpreter: Interpreter, op: Instruction, array: Array, shape: Sequence[int]
) -> Array:
    if min(shape, default=0) < 0 or np.prod(shape) != array.size:
        raise op.fault(f"{op.name} cannot make the shape {shape} from {list(array.shape)}")
    result = interpreter.unknowns.moved(lambda each: each.reshape(shape), array)
    if op.name.startswith("memref") and result.size and not np.may_share_memory(result, array):
        raise op.fault(f"{op.name} needs dimensions that are contiguous")
    return result


def allocate(
    interpreter: Interpreter, op: Instruction, shape: Sequence[int], dtype: DType | None = None
) -> Array:
    if min(shape, default=0) < 0:
        raise op.fault(f"{op.name} is given a negative size")
    if math.prod(shape) > MOST_ELEMENTS:
        raise UnsupportedError("its buffers are too large")
    unset = interpreter.unknowns.number(op.op, "memory that is never written")
    return interpreter.unknowns.marked(np.zeros(shape, dtype or op.dtype), unset)


@evaluates("tensor.dim", "memref.dim", pointwise=True, moves=True)
def dimension(_: Interpreter, op: Instruction, array: Array, index: Array) -> Array:
    sizes = np.array(array.shape, np.int64)
    return sizes[checked(op, sizes, [index])]


@evaluates("tensor.rank", "memref.rank")
def rank(_: Interpreter, __: Instruction, array: Array) -> int:
    return array.ndim


@evaluates("tensor.extract", "memref.load", pointwise=True, moves=True)
def element(interpreter: Interpreter, op: Instruction, array: Array, *indices: Array) -> Array:
    unknowns = interpreter.unknowns
    places = checked(op, array, [unknowns.replaced(index, 0) for index in indices])
    if not any(index.ndim for index in indices):  # One element, of perhaps many.
        result = unknowns.copy(part_of(array, map(int, places)))
    else:
        result = unknowns.moved(lambda each: each[places], array)
    return unknowns.marked(result, unknowns.spread([result, *indices]))


@evaluates("tensor.extract_slice", "memref.subview")
def take_slice(_: Interpreter, op: Instruction, array: Array, *dynamic: Array) -> Array:
    view = window(op, array, dynamic)
    # Only static sizes of 1 can be dropped, so the dynamic ones line up.
    sizes = zip(integers(op.op, "static_sizes"), view.shape, strict=True)
    dynamic_sizes = (np.asarray(size) for static, size in sizes if is_dynamic(static))
    return view.reshape(filled_in(ir.ShapedType(op.results[0].type).shape, dynamic_sizes))


@evaluates("tensor.cast", "memref.cast", "memref.memory_space_cast", "memref.assume_alignment")
def cast(_: Interpreter, op: Instruction, array: Array) -> Array:
    target = ir.ShapedType(op.results[0].type)
    wanted = target.shape if target.has_rank else list(array.shape)
    static = [pair for pair in zip(wanted, array.shape, strict=False) if not is_dynamic(pair[0])]
    if len(wanted) != array.ndim or any(size != actual for size, actual in static):
        raise op.fault(f"the shape {list(array.shape)} cannot be cast to {target}")
    return array


@evaluates("tensor.expand_shape", "memref.expand_shape")
def expand(interpreter: Interpreter, op: Instruction, array: Array, *dynamic: Array) -> Array:
    return reshaped(
        interpreter, op, array, filled_in(integers(op.op, "static_output_shape"), iter(dynamic))
    )


@evaluates("tensor.collapse_shape", "memref.collapse_shape")
def collapse(interpreter: Interpreter, op: Instruction, array: Array) -> Array:
    sizes = iter(array.shape)
    groups = map(ir.ArrayAttr, ir.ArrayAttr(op.op.attributes["reassociation"]))
    return reshaped(
        interpreter, op, array, [int(np.prod([next(sizes) for _ in group])) for group in groups]
    )


@evaluates("tensor.reshape", "memref.reshape")
def reshape(interpreter: Interpreter, op: Instruction, array: Array, shape: Array) -> Array:
    return reshaped(interpreter, op, array, shape.tolist())
