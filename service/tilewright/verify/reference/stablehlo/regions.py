"""Ops with a body. A body on single elements is run on whole arrays of them."""

import functools
import itertools
import math

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, integers
from tilewright.verify.reference.rounding import is_float
from tilewright.verify.reference.stablehlo.attributes import field, listed
from tilewright.verify.reference.stablehlo.elementwise import total_order
from tilewright.verify.reference.stablehlo.moving import places
from tilewright.verify.reference.stablehlo.sums import windows


@evaluates("stablehlo.while")
def loop(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    condition, body = op.op.regions
    carried = list(operands)
    for _ in interpreter.repeat(itertools.count()):
        if not interpreter.run(condition, carried)[0]:
            break
        carried = interpreter.run(body, carried)
    return carried


@evaluates("stablehlo.case", "stablehlo.if")
def choose(interpreter: Interpreter, op: Instruction, flag: Array) -> list[Array]:
    number, last = int(~flag if flag.dtype == np.bool_ else flag), len(op.op.regions) - 1
    return interpreter.run(op.op.regions[number if 0 <= number < last else last], [])


def _combined(
    interpreter: Interpreter, op: Instruction, terms: list[Array], starts: list[Array]
) -> list[Array]:
    """Along the first axis, pair by pair, which keeps the order and loses few digits."""
    pairs = zip(starts, terms, strict=True)
    terms = [
        np.concatenate([np.broadcast_to(start, (1, *it.shape[1:])), it]) for start, it in pairs
    ]
    while (count := len(terms[0])) > 1:
        left, right = [it[: count - 1 : 2] for it in terms], [it[1::2] for it in terms]
        made = zip(interpreter.run(op.op.regions[0], [*left, *right]), terms, strict=True)
        terms = [np.concatenate([new, old[count - count % 2 :]]) for new, old in made]
    return [each[0] for each in terms]


def _leading(x: Array, axes: list[int]) -> Array:
    """With these axes as one, in front."""
    moved = np.moveaxis(x, axes, range(len(axes)))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])


@evaluates("stablehlo.reduce")
def reduce(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    count, axes = len(op.results), sorted(integers(op.op, "dimensions"))
    terms = [_leading(each, axes) for each in operands[:count]]
    return _combined(interpreter, op, terms, list(operands[count:]))


@evaluates("stablehlo.reduce_window")
def reduce_windows(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    count, rank = len(op.results), operands[0].ndim
    names = "window_strides", "base_dilations", "window_dilations"
    steps = [listed(op, name, [1] * rank) for name in names]
    sizes, pads = integers(op.op, "window_dimensions"), listed(op, "padding", [0] * 2 * rank)
    terms = [
        _leading(windows(x, start, sizes, pads, *steps), list(range(rank, 2 * rank)))
        for x, start in zip(operands[:count], operands[count:], strict=True)
    ]
    return _combined(interpreter, op, terms, list(operands[count:]))


@evaluates("stablehlo.scatter")
def scatter(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    count, attribute = len(op.results), "scatter_dimension_numbers"
    results = [it.copy() for it in operands[:count]]
    indices = operands[count]
    updates = operands[count + 1 :]
    names = (
        "update_window_dims",
        "inserted_window_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
    )
    numbers = [field(op, attribute, it) for it in (*names, "scatter_dims_to_operand_dims")]
    numbers.append(field(op, attribute, "index_vector_dim") or [0])
    found = places(numbers, indices, updates[0].shape, results[0].ndim)
    fits = np.ones(updates[0].shape, bool)
    for (start, rest), size in zip(found, results[0].shape, strict=True):
        # Only the whole of a slice is left out, as the compilers of StableHLO do it.
        fits &= (start >= 0) & (start + rest.max(initial=0) < size)
    targets = np.ravel_multi_index(
        [(start + rest)[fits] for start, rest in found], results[0].shape
    )
    _update(interpreter, op.op.regions[0], results, targets, [each[fits] for each in updates])
    return results


def _update(
    interpreter: Interpreter,
    body: ir.Region,
    results: list[Array],
    targets: Array,
    terms: list[Array],
) -> None:
    """Combines the terms, in order, with the elements at those places of the flattened results."""
    waiting = np.arange(len(targets))
    for _ in interpreter.repeat(itertools.count()):
        if not waiting.size:
            break
        now, first = np.unique(targets[waiting], return_index=True)
        both = [*(it.flat[now] for it in results), *(it[waiting[first]] for it in terms)]
        for result, new in zip(results, interpreter.run(body, both), strict=True):
            result.flat[now] = new
        waiting = np.delete(waiting, first)


@evaluates("stablehlo.select_and_scatter")
def select_and_scatter(
    interpreter: Interpreter, op: Instruction, x: Array, source: Array, start: Array
) -> Array:
    ones, (prefers, combines) = [1] * x.ndim, op.op.regions
    sizes, strides = (listed(op, f"window_{it}", ones) for it in ("dimensions", "strides"))
    pads, numbers = listed(op, "padding", [0] * 2 * x.ndim), np.arange(x.size).reshape(x.shape)
    # The padding has the place -1, and is never chosen.
    candidates = windows(numbers, -1, sizes, pads, strides, ones, ones).reshape(source.size, -1)
    chosen, elements = candidates[:, 0], x.ravel()
    for other in candidates.T[1:]:
        (is_kept,) = interpreter.run(prefers, [elements[chosen], elements[other]])
        chosen = np.where((other < 0) | (is_kept & (chosen >= 0)), chosen, other)
    result = np.full(x.shape, start, op.dtype)
    _update(interpreter, combines, [result], chosen[chosen >= 0], [source.ravel()[chosen >= 0]])
    return result


@evaluates("stablehlo.sort")
def sort(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    """An element's place is the number of those before it. Equal ones keep their order."""
    axis = op.number("dimension") if "dimension" in op.op.attributes else -1
    rows = [np.moveaxis(each, axis, -1) for each in operands]
    length, is_less = rows[0].shape[-1], functools.partial(_is_less, interpreter, op)
    ranks = np.zeros(rows[0].shape, np.int64)
    for (number,) in interpreter.grid([range(length)]):
        one = [each[..., number, np.newaxis] for each in rows]
        ranks += is_less(one, rows) | (~is_less(rows, one) & (number < np.arange(length)))
    return [np.moveaxis(np.take_along_axis(it, ranks.argsort(-1), -1), -1, axis) for it in rows]


def _is_less(
    interpreter: Interpreter, op: Instruction, left: list[Array], right: list[Array]
) -> Array:
    pairs = zip(left, right, strict=True)
    return interpreter.run(op.op.regions[0], [each for pair in pairs for each in pair])[0]


@evaluates("chlo.top_k")
def largest(_: Interpreter, op: Instruction, x: Array) -> list[Array]:
    keys = total_order(x) if is_float(x.dtype) else x
    backwards = np.argsort(keys[..., ::-1], -1, kind="stable")[..., ::-1]
    order = (x.shape[-1] - 1 - backwards)[..., : op.number("k")]
    return [np.take_along_axis(x, order, -1), order.astype(np.int32)]
