"""Axes and amounts that are inputs of the model. The result's declared shape must be static."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from iree.compiler import ir
from onnx import TensorProto

from tilewright.frontends.expansion.scalars import extract
from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.ir.edit import create

# Each is computed, and then one is chosen.
MOST_CASES = 32
REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
LAST = np.iinfo(np.int64).max
# The start, the end and the step of a slice that reverses an axis.
REVERSAL = (-1, -LAST - 1, -1)


def requiring(node: Node, value: str, holds: str) -> str:
    """The value, after a check of all the booleans in `holds`."""
    flags = node.cast(holds, TensorProto.INT32)
    every = node.op("Greater", node.op("ReduceMin", flags, keepdims=0), node.constant(0, np.int32))
    message = f"the inputs of {node.proto.op_type} do not give the shape that the model declares"

    def build(tensor: ir.Value, condition: ir.Value) -> list[ir.Value]:
        create("cf.assert", [extract(condition, [])], msg=ir.StringAttr.get(message))
        return [tensor]

    return node.linalg(build, [value, every], (node.element(node.result), node.shape(node.result)))[
        0
    ]


def _is_variable(node: Node, position: int) -> bool:
    return bool(node.input(position)) and node.array(node.input(position)) is None


@rewrites(*(f"Reduce{kind}" for kind in REDUCTIONS))
def _reduction(node: Node) -> list[str] | None:
    if not _is_variable(node, 1) or (sizes := node.static_shape(node.input(1))) is None:
        return None
    if sizes == [0]:
        return [node.op(node.proto.op_type, node.input(0), **node.attributes)]
    choices = itertools.combinations(range(node.rank(node.input(0))), int(np.prod(sizes)))
    return _by_cases(node, 1, map(list, choices))


@rewrites("CumProd", "CumSum", "DFT")
def _along_one_axis(node: Node) -> list[str] | None:
    is_fourier = node.proto.op_type == "DFT"
    position, rank = 1 + is_fourier, node.rank(node.input(0)) - is_fourier
    return _by_cases(node, position, range(rank)) if _is_variable(node, position) else None


def _by_cases(node: Node, position: int, choices: Iterable[int | list[int]]) -> list[str] | None:
    cases = [axes for axes in choices if node.could_take(position, np.asarray(axes, np.int64))]
    if not 0 < len(cases) <= MOST_CASES or node.static_shape(node.result) is None:
        return None
    bits = 1 << np.arange(node.rank(node.input(0)))
    given = node.op("Gather", node.constant(bits), node.reshape(node.input(position), [-1]))
    chosen = node.op("ReduceSum", given, keepdims=0)
    result = ""
    for axes in cases:
        inputs = list(node.proto.input)
        inputs[position] = node.constant(axes)
        own = node.op(node.proto.op_type, *inputs, **node.attributes)
        is_this = node.op("Equal", chosen, node.constant(bits[axes].sum()))
        result = node.op("Where", is_this, own, result) if result else own
    is_each = node.op("Equal", chosen, node.constant([bits[axes].sum() for axes in cases]))
    count = node.op("ReduceSum", node.cast(is_each, TensorProto.INT64), keepdims=0)
    return [requiring(node, result, node.op("Greater", count, node.constant(0)))]


def _by_axis(node: Node, values: str, axes: str, defaults: Sequence[int]) -> str:
    """One number for each axis of the node's data, from one for each of `axes`."""
    rank, wide = len(defaults), node.cast(values, TensorProto.INT64)
    places = node.op("Mod", node.cast(axes, TensorProto.INT64), node.constant(rank))
    return node.op("ScatterElements", node.constant(defaults), places, wide)


@rewrites("Slice")
def _slice(node: Node) -> list[str] | None:
    x, starts, ends, axes, steps = map(node.input, range(5))
    sizes, shape, count = (node.static_shape(it) for it in (x, node.result, starts))
    if not (_is_variable(node, 3) or _is_variable(node, 4)) or not (sizes and shape and count):
        return None
    op, number = node.op, node.constant
    axes, rank = axes or number(range(count[0])), len(sizes)
    step = _by_axis(node, steps, axes, [1] * rank) if steps else number([1] * rank)
    backward = node.cast(op("Less", step, number(0)), TensorProto.INT64)

    def bounded(given: str, least: str) -> str:
        counted = op("Where", op("Less", given, number(0)), op("Add", given, number(sizes)), given)
        return op("Min", op("Max", counted, least), op("Sub", number(sizes), backward))

    start = bounded(_by_axis(node, starts, axes, [0] * rank), number(0))
    end = bounded(_by_axis(node, ends, axes, sizes), op("Neg", backward))
    distance, stride = op("Mul", op("Sub", end, start), op("Sign", step)), op("Abs", step)
    length = op(
        "Div", op("Add", op("Max", distance, number(0)), op("Sub", stride, number(1))), stride
    )
    for axis, size in enumerate(shape):
        first, each = (op("Gather", it, number(axis)) for it in (start, step))
        places = op("Add", first, op("Mul", each, _counting(node, size)))
        x = op("Gather", x, op("Clip", places, number(0), number(sizes[axis] - 1)), axis=axis)
    return [requiring(node, x, op("Equal", length, number(shape)))]


@rewrites("Slice")
def _backward_slice(node: Node) -> list[str] | None:
    """The passes only reverse a whole axis rightly. A part of one is a forward slice of that."""
    x, starts, ends, given_axes, given_steps = map(node.input, range(5))
    if (steps := node.array(given_steps)) is None or _is_variable(node, 3):
        return None
    axes = np.asarray(node.array(given_axes) if given_axes else range(len(steps)))
    is_backward = steps < 0
    numbers = node.array(starts), node.array(ends), steps
    pairs = zip(numbers, REVERSAL, strict=True)
    if not is_backward.any() or all(it is not None and (it == n).all() for it, n in pairs):
        return None
    op, number = node.op, node.constant
    start, end, step = (number([it] * is_backward.sum()) for it in REVERSAL)
    reversed_ = op("Slice", x, start, end, number(axes[is_backward]), step)
    # In a reversed axis, -1 - i is the element that was i.
    signs, shifts = number(np.where(is_backward, -1, 1)), number(np.where(is_backward, -1, 0))
    start, end = (
        op("Add", op("Mul", node.cast(it, TensorProto.INT64), signs), shifts)
        for it in (starts, ends)
    )
    # Backwards, a start before the first element stands for the first.
    sizes = [node.shape(x)[axis] for axis in axes]
    lasts = [size - 1 if size and it else LAST for size, it in zip(sizes, is_backward, strict=True)]
    start = op("Min", start, number(lasts))
    return [op("Slice", reversed_, start, end, number(axes), number(np.abs(steps)))]


@rewrites("ArgMax", "ArgMin")
def _last_of_a_dynamic_axis(node: Node) -> list[str] | None:
    """The first of the reversed axis, counted back. The passes get its place wrong."""
    x, axis = node.input(0), node.attributes.get("axis", 0)
    if not node.attributes.get("select_last_index") or node.shape(x)[axis] is not None:
        return None
    op, number = node.op, node.constant
    start, end, step = (number([it]) for it in REVERSAL)
    reversed_ = op("Slice", x, start, end, number([axis]), step)
    first = op(node.proto.op_type, reversed_, **node.attributes | {"select_last_index": 0})
    last = op("Sub", op("Gather", op("Shape", x), number(axis)), number(1))
    return [op("Sub", last, first)]


@rewrites("Pad")
def _pad(node: Node) -> list[str] | None:
    x, pads, fill, axes = map(node.input, range(4))
    sizes, shape, mode = node.static_shape(x), node.static_shape(node.result), node.text("mode", "")
    # For all but a constant, the passes need known amounts, none negative, and go round only once.
    amounts = node.array(pads)
    is_known = amounts is not None and amounts.min(initial=0) >= 0
    is_usual = mode in ("", "constant") or (mode != "wrap" and is_known)
    is_usual = is_usual and not _is_variable(node, 3)
    if is_usual or not (sizes and shape and all(sizes)):
        return None
    op, number, rank = node.op, node.constant, len(sizes)
    halves = node.ops("Split", [pads], 2, num_outputs=2)
    ahead, behind = (_by_axis(node, it, axes, [0] * rank) if axes else it for it in halves)
    for axis, (size, padded) in enumerate(zip(sizes, shape, strict=True)):
        first, last = (op("Gather", it, number(axis)) for it in (ahead, behind))
        wanted = op("Sub", _counting(node, padded), first)
        # A negative amount crops, before the other side is padded.
        low = op("Max", op("Neg", first), number(0))
        reach = op("Sub", op("Add", number(size - 1), op("Min", last, number(0))), low)
        places = op("Add", low, _within(node, op("Sub", wanted, low), reach, mode))
        x = op("Gather", x, places, axis=axis)
        if mode in ("", "constant"):
            is_inside = node.reshape(op("Equal", places, wanted), [-1] + [1] * (rank - 1 - axis))
            x = op("Where", is_inside, x, fill or number(0, node.dtype(node.result)))
    return [
        requiring(node, x, op("Equal", op("Add", ahead, behind), number(np.subtract(shape, sizes))))
    ]


def _within(node: Node, places: str, last: str, mode: str) -> str:
    """The places from 0 to `last` that stand in for these."""
    op, one = node.op, node.constant(1)
    if mode == "wrap":
        return op("Mod", places, op("Max", op("Add", last, one), one))
    if mode == "reflect":
        turn = op("Sub", op("Mod", places, op("Max", op("Add", last, last), one)), last)
        return op("Sub", last, op("Abs", turn))
    return op("Min", op("Max", places, node.constant(0)), last)


def _counting(node: Node, size: int) -> str:
    return node.op("Range", node.constant(0), node.constant(size), node.constant(1))
