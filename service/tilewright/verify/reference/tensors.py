"""Ops that make tensors. A tensor's array is never written once it is made."""

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.interpreter import POINTWISE, Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, filled_in, integers
from tilewright.verify.reference.shapes import allocate, checked, part_of, window


def _result_shape(op: Instruction, dynamic: tuple[Array, ...]) -> list[int]:
    return filled_in(ir.ShapedType(op.results[0].type).shape, iter(dynamic))


def _copy(interpreter: Interpreter, tensor: Array) -> Array:
    interpreter.charge(tensor.size)
    return interpreter.unknowns.copy(tensor)


def _generate(interpreter: Interpreter, op: Instruction, shape: list[int]) -> Array:
    """A tensor whose elements the op's region computes from their indices."""
    result, region = allocate(interpreter, op, shape), op.op.regions[0]
    if result.size and all(inner.name in POINTWISE for inner in interpreter.decode(region)[:-1]):
        interpreter.unknowns.assign(
            result, *interpreter.run(region, np.indices(shape, sparse=True))
        )
        return result
    for point in interpreter.grid([range(size) for size in shape]):
        interpreter.unknowns.assign(result, interpreter.run(region, point)[0], point)
    return result


@evaluates("tensor.empty")
def empty(interpreter: Interpreter, op: Instruction, *dynamic: Array) -> Array:
    return allocate(interpreter, op, _result_shape(op, dynamic))


@evaluates("tensor.splat", moves=True)
def splat(interpreter: Interpreter, op: Instruction, value: Array, *dynamic: Array) -> Array:
    return interpreter.unknowns.moved(lambda one: np.full(_result_shape(op, dynamic), one), value)


@evaluates("tensor.from_elements", moves=True)
def from_elements(interpreter: Interpreter, op: Instruction, *elements: Array) -> Array:
    listed = interpreter.unknowns.moved(lambda *each: np.array(each), *elements)
    return listed.astype(op.dtype, copy=False).reshape(_result_shape(op, ()))


@evaluates("tensor.generate")
def generate(interpreter: Interpreter, op: Instruction, *dynamic: Array) -> Array:
    return _generate(interpreter, op, _result_shape(op, dynamic))


@evaluates("tensor.insert", moves=True)
def insert(
    interpreter: Interpreter, op: Instruction, value: Array, tensor: Array, *indices: Array
) -> Array:
    result = _copy(interpreter, tensor)
    interpreter.unknowns.assign(result, value, checked(op, tensor, indices))
    return result


@evaluates("tensor.insert_slice")
def insert_slice(
    interpreter: Interpreter, op: Instruction, source: Array, tensor: Array, *dynamic: Array
) -> Array:
    result = _copy(interpreter, tensor)
    part = window(op, result, dynamic)
    if np.squeeze(part).shape != np.squeeze(source).shape:
        raise op.fault(f"a tensor of {list(source.shape)} does not fill {list(part.shape)}")
    interpreter.unknowns.assign(part, source.reshape(part.shape))
    return result


@evaluates("tensor.concat")
def concat(interpreter: Interpreter, op: Instruction, *parts: Array) -> Array:
    try:
        return interpreter.unknowns.moved(
            lambda *each: np.concatenate(each, op.number("dim")), *parts
        )
    except ValueError:
        raise op.fault("the other sizes of the concatenated tensors differ") from None


@evaluates("tensor.pad")
def pad(interpreter: Interpreter, op: Instruction, source: Array, *dynamic: Array) -> Array:
    remaining = iter(dynamic)
    low, high = (filled_in(integers(op.op, f"static_{end}"), remaining) for end in ("low", "high"))
    shape = [sum(parts) for parts in zip(low, source.shape, high, strict=True)]
    result = _generate(interpreter, op, shape)
    # Negative padding crops.
    starts = [max(n, 0) for n in low]
    kept = part_of(source, (slice(max(-n, 0), None) for n in low))
    part = part_of(result, map(slice, starts, np.add(starts, kept.shape)))
    interpreter.unknowns.assign(part, part_of(kept, map(slice, part.shape)))
    interpreter.unknowns.tidy(result)
    return result
