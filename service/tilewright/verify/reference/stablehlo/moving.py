"""Ops that only pick or rearrange elements."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, integers
from tilewright.verify.reference.stablehlo.attributes import field


def result_shape(op: Instruction) -> list[int]:
    type_ = ir.ShapedType(op.results[0].type)
    if not type_.has_static_shape:
        raise UnsupportedError(f"its {op.name} has a dynamic shape")
    return list(type_.shape)


def _broadcast(op: Instruction, x: Array) -> Array:
    axes, shape = integers(op.op, "broadcast_dimensions"), result_shape(op)
    sizes = [x.shape[axes.index(axis)] if axis in axes else 1 for axis in range(len(shape))]
    return np.broadcast_to(x.transpose(np.argsort(axes)).reshape(sizes), shape).copy()


def _slice(op: Instruction, x: Array) -> Array:
    lists = (integers(op.op, name) for name in ("start_indices", "limit_indices", "strides"))
    return np.asarray(x[tuple(map(slice, *lists))])


def padded(
    x: Array, fill: Any, low: Sequence[int], high: Sequence[int], steps: Sequence[int]
) -> Array:
    """With its elements `steps` apart. A negative amount crops."""
    for axis, (ahead, behind, step) in enumerate(zip(low, high, steps, strict=True)):
        length = max((x.shape[axis] - 1) * step + 1, 0) + ahead + behind
        result = np.full([*x.shape[:axis], length, *x.shape[axis + 1 :]], fill, x.dtype)
        places = ahead + step * np.arange(x.shape[axis])
        is_kept = (places >= 0) & (places < length)
        np.moveaxis(result, axis, 0)[places[is_kept]] = np.moveaxis(x, axis, 0)[is_kept]
        x = result
    return x


def _pad(op: Instruction, x: Array, fill: Array) -> Array:
    low, high = (integers(op.op, f"edge_padding_{end}") for end in ("low", "high"))
    return padded(x, fill, low, high, [gap + 1 for gap in integers(op.op, "interior_padding")])


def _iota(op: Instruction) -> Array:
    return np.indices(result_shape(op))[op.number("iota_dimension")].astype(op.dtype)  # type: ignore[no-any-return]


REARRANGEMENTS: dict[str, Callable[..., Array]] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda op, *each: np.concatenate(each, op.number("dimension")),
    "iota": _iota,
    "pad": _pad,
    "reshape": lambda op, x: x.reshape(result_shape(op)),
    "reverse": lambda op, x: np.flip(x, tuple(integers(op.op, "dimensions"))),
    "slice": _slice,
    "transpose": lambda op, x: x.transpose(integers(op.op, "permutation")),
}


@evaluates(*(f"stablehlo.{name}" for name in REARRANGEMENTS))
def rearrange(interpreter: Interpreter, op: Instruction, *operands: Array) -> Array:
    function = REARRANGEMENTS[op.name.removeprefix("stablehlo.")]
    return interpreter.unknowns.moved(lambda *each: function(op, *each), *operands)


@evaluates("stablehlo.optimization_barrier")
def hand_on(_: Interpreter, __: Instruction, *operands: Array) -> list[Array]:
    return list(operands)


def _clamped(whole: Array, starts: Sequence[Array], sizes: Sequence[int]) -> tuple[slice, ...]:
    triples = zip(starts, whole.shape, sizes, strict=True)
    firsts = [min(max(int(start), 0), room - size) for start, room, size in triples]
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True))


@evaluates("stablehlo.dynamic_slice")
def take(_: Interpreter, op: Instruction, x: Array, *starts: Array) -> Array:
    return np.asarray(x[_clamped(x, starts, integers(op.op, "slice_sizes"))])


@evaluates("stablehlo.dynamic_update_slice")
def put(interpreter: Interpreter, _: Instruction, x: Array, update: Array, *starts: Array) -> Array:
    result = interpreter.unknowns.copy(x)
    interpreter.unknowns.assign(result, update, _clamped(x, starts, update.shape))
    return result


def places(
    numbers: Sequence[list[int]], indices: Array, shape: Sequence[int], rank: int
) -> list[tuple[Array, Array]]:
    """For each axis of a gathered or scattered tensor: each slice's start, and the place in it.

    `numbers` are the slices' axes among those of `shape`, the axes that slices lack, the batch
    axes of the tensor and of the indices, the axes that are indexed, and the one that lists them.
    """
    window, lacking, own_batch, index_batch, indexed, (listing,) = numbers
    grid = np.indices(shape, sparse=True)
    outer = [grid[axis] for axis in range(len(shape)) if axis not in window]
    vectors = (
        indices[..., np.newaxis] if listing == indices.ndim else np.moveaxis(indices, listing, -1)
    )
    kept = [axis for axis in range(rank) if axis not in lacking + own_batch]
    within = {axis: grid[other] for axis, other in zip(kept, window, strict=True)}
    within |= {
        axis: outer[it - (it > listing)] for axis, it in zip(own_batch, index_batch, strict=True)
    }
    # Without wrapping around, now or when a place is added.
    vectors = np.clip(vectors.astype(np.float64), -(2.0**53), 2.0**53).astype(np.int64)
    starts = {axis: vectors[(*outer, n)] for n, axis in enumerate(indexed)}
    zeros = np.zeros(shape, np.int64)
    return [(zeros + starts.get(axis, 0), zeros + within.get(axis, 0)) for axis in range(rank)]


@evaluates("stablehlo.gather")
def gather(interpreter: Interpreter, op: Instruction, x: Array, indices: Array) -> Array:
    names = (
        "offset_dims",
        "collapsed_slice_dims",
        "operand_batching_dims",
        "start_indices_batching_dims",
    )
    numbers = [field(op, "dimension_numbers", it) for it in (*names, "start_index_map")]
    numbers.append(field(op, "dimension_numbers", "index_vector_dim") or [0])
    found = places(numbers, indices, result_shape(op), x.ndim)
    lasts = np.subtract(x.shape, integers(op.op, "slice_sizes"))
    index = tuple(
        np.clip(start, 0, last) + rest for (start, rest), last in zip(found, lasts, strict=True)
    )
    return interpreter.unknowns.moved(lambda each: each[index], x)
