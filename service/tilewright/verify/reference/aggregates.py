"""The linalg ops that have no maps and body: softmax, pack and unpack."""

from collections import Counter

import numpy as np

from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, element_name, filled_in, integers
from tilewright.verify.reference.reductions import Total, record_reduction
from tilewright.verify.reference.rounding import widen
from tilewright.verify.reference.shapes import allocate

# The maximum, the difference, exp, the sum and the quotient.
SOFTMAX_OPERATIONS = 5


@evaluates("linalg.softmax")
def softmax(interpreter: Interpreter, op: Instruction, x: Array, output: Array) -> Array | None:
    axis, rounding = op.number("dimension"), interpreter.rounding
    largest = widen(x).max(axis, keepdims=True, initial=-np.inf)
    shifted = rounding.operation(np.subtract, x, largest.astype(x.dtype))
    weights = rounding.approximation(np.exp(widen(shifted)), x.dtype)
    start = np.zeros(largest.shape, x.dtype)
    record_reduction(interpreter.work, "arith.addf", start, x.shape[axis])
    total = Total("arith.addf", start, x.shape[axis], rounding)
    total.add(..., [weights], {axis: x.shape[axis]})
    result = rounding.arithmetic(widen(weights) / widen(total.result()), output.dtype)
    if (marks := interpreter.unknowns.of(x)) is not None:
        result = interpreter.unknowns.marked(result, marks.max(axis, keepdims=True))
    interpreter.count(Counter({element_name(op.operands[0].type): SOFTMAX_OPERATIONS}), x.size)
    interpreter.charge(SOFTMAX_OPERATIONS * x.size)
    return _deliver(interpreter, op, result, output)


@evaluates("linalg.pack", moves=True)
def pack(
    interpreter: Interpreter, op: Instruction, source: Array, output: Array, *others: Array
) -> Array | None:
    has_padding = integers(op.op, "operandSegmentSizes")[2]
    padded_shape, split_shape, order = _tiling(op, output.shape, others[has_padding:])
    if any(size > room for size, room in zip(source.shape, padded_shape, strict=True)):
        raise op.fault(f"{list(source.shape)} does not fit the tiles {list(output.shape)}")
    padded = allocate(interpreter, op, padded_shape, source.dtype)
    if has_padding:
        interpreter.unknowns.assign(padded, others[0])
    interpreter.unknowns.assign(padded, source, tuple(map(slice, source.shape)))
    return _deliver(interpreter, op, padded.reshape(split_shape).transpose(order), output)


@evaluates("linalg.unpack")
def unpack(
    interpreter: Interpreter, op: Instruction, source: Array, output: Array, *tiles: Array
) -> Array | None:
    padded_shape, _, order = _tiling(op, source.shape, tiles)
    padded = interpreter.unknowns.copy(source.transpose(np.argsort(order))).reshape(padded_shape)
    interpreter.charge(padded.size)
    return _deliver(interpreter, op, padded[tuple(map(slice, output.shape))], output)


def _tiling(
    op: Instruction, packed_shape: tuple[int, ...], dynamic: tuple[Array, ...]
) -> tuple[list[int], list[int], list[int]]:
    """The padded shape, that shape with each tiled axis split in two, and the packed axis order."""
    tiled = integers(op.op, "inner_dims_pos")
    rank = len(packed_shape) - len(tiled)
    tiles = filled_in(integers(op.op, "static_inner_tiles"), iter(dynamic))
    if tiles != list(packed_shape[rank:]):
        raise op.fault(f"the tiles {tiles} are not those of {list(packed_shape)}")
    given = integers(op.op, "outer_dims_perm") if "outer_dims_perm" in op.op.attributes else []
    outer = given or list(range(rank))
    packed_axes = [(axis, "outer") for axis in outer] + [(axis, "tile") for axis in tiled]
    sizes = dict(zip(packed_axes, packed_shape, strict=True))
    split_axes = sorted(packed_axes)
    padded_shape = [sizes[axis, "outer"] * sizes.get((axis, "tile"), 1) for axis in range(rank)]
    order = [split_axes.index(axis) for axis in packed_axes]
    return padded_shape, [sizes[axis] for axis in split_axes], order


def _deliver(
    interpreter: Interpreter, op: Instruction, result: Array, output: Array
) -> Array | None:
    if result.shape != output.shape:
        raise op.fault(f"the shapes {list(result.shape)} and {list(output.shape)} differ")
    if op.results:
        return result
    interpreter.unknowns.assign(output, result)
    return None
