"""Ops that make tensors. A tensor's array is never written once it is made."""

import numpy as np
from iree.compiler import ir

from tilewright.ir.edit import integers
from tilewright.ir.tags import error_at
from tilewright.measure.reference.interpreter import (
    POINTWISE,
    Instruction,
    Interpreter,
    evaluates,
    filled_in,
)
from tilewright.measure.reference.rounding import Array
from tilewright.measure.reference.shapes import allocate, checked, window


def _result_shape(op: Instruction, dynamic: tuple[Array, ...]) -> list[int]:
    return filled_in(ir.ShapedType(op.results[0].type).shape, iter(dynamic))


def _copy(interpreter: Interpreter, tensor: Array) -> Array:
    interpreter.charge(tensor.size)
    return tensor.copy()


def _generate(interpreter: Interpreter, op: Instruction, shape: list[int]) -> Array:
    """A tensor whose elements the op's region computes from their indices."""
    result, region = allocate(interpreter, op, shape), op.op.regions[0]
    if result.size and all(inner.name in POINTWISE for inner in interpreter.decode(region)[:-1]):
        result[...] = interpreter.run(region, np.indices(shape, sparse=True))[0]
        return result
    for point in interpreter.grid([range(size) for size in shape]):
        result[point] = interpreter.run(region, point)[0]
    return result


@evaluates("tensor.empty")
def empty(interpreter: Interpreter, op: Instruction, *dynamic: Array) -> Array:
    return allocate(interpreter, op, _result_shape(op, dynamic))


@evaluates("tensor.splat")
def splat(_: Interpreter, op: Instruction, value: Array, *dynamic: Array) -> Array:
    return np.full(_result_shape(op, dynamic), value)


@evaluates("tensor.from_elements")
def from_elements(_: Interpreter, op: Instruction, *elements: Array) -> Array:
    return np.array(elements, op.dtype).reshape(_result_shape(op, ()))


@evaluates("tensor.generate")
def generate(interpreter: Interpreter, op: Instruction, *dynamic: Array) -> Array:
    return _generate(interpreter, op, _result_shape(op, dynamic))


@evaluates("tensor.insert")
def insert(
    interpreter: Interpreter, op: Instruction, value: Array, tensor: Array, *indices: Array
) -> Array:
    result = _copy(interpreter, tensor)
    result[checked(op, tensor, indices)] = value
    return result


@evaluates("tensor.insert_slice")
def insert_slice(
    interpreter: Interpreter, op: Instruction, source: Array, tensor: Array, *dynamic: Array
) -> Array:
    result = _copy(interpreter, tensor)
    part = window(op, result, dynamic)
    if np.squeeze(part).shape != np.squeeze(source).shape:
        raise error_at(op.op, f"a tensor of {list(source.shape)} does not fill {list(part.shape)}")
    part[...] = source.reshape(part.shape)
    return result


@evaluates("tensor.concat")
def concat(_: Interpreter, op: Instruction, *parts: Array) -> Array:
    try:
        return np.concatenate(parts, op.number("dim"))
    except ValueError:
        raise error_at(op.op, "the other sizes of the concatenated tensors differ") from None


@evaluates("tensor.pad")
def pad(interpreter: Interpreter, op: Instruction, source: Array, *dynamic: Array) -> Array:
    remaining = iter(dynamic)
    low, high = (filled_in(integers(op.op, f"static_{end}"), remaining) for end in ("low", "high"))
    if min(low + high, default=0) < 0:
        raise error_at(op.op, "the padding is negative")
    shape = [sum(parts) for parts in zip(low, source.shape, high, strict=True)]
    result = _generate(interpreter, op, shape)
    result[tuple(slice(n, n + size) for n, size in zip(low, source.shape, strict=True))] = source
    return result
