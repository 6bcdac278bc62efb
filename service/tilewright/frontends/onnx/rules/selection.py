"""Ops that pick elements by their values, or put them in given places."""

import numpy as np
from iree.compiler import ir
from onnx import TensorProto

from tilewright.frontends.expansion import moving, sorting
from tilewright.frontends.expansion.scalars import (
    Values,
    apply,
    compare,
    extract,
    generated,
    resize,
    select,
)
from tilewright.frontends.importing.refusals import Obstacle, refusal
from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.ir import build
from tilewright.ir.storage import sizes_of
from tilewright.ir.types import element_type

REDUCTIONS = ("none", "add", "mul", "max", "min", "mean")


@rewrites("TopK")
def _largest(node: Node) -> list[str]:
    x, count = node.proto.input
    axis = node.attributes.get("axis", -1) % node.rank(x)
    order = sorting.by_first(
        descending=bool(node.attributes.get("largest", 1)), signed=node.dtype(x).kind != "u"
    )

    def build_op(tensor: ir.Value) -> list[ir.Value]:
        return sorting.sort([tensor], axis, order)

    shape = node.shape(x)
    both = node.linalg(build_op, [x], (node.element(x), shape), (TensorProto.INT64, shape))
    return [node.op("Slice", it, node.constant([0]), count, node.constant([axis])) for it in both]


@rewrites("ScatterElements", "ScatterND")
def _scatter(node: Node) -> list[str] | None:
    data, indices, updates = node.proto.input
    reduction = node.text("reduction", "none")
    kind = "f" if node.element(data) == TensorProto.BFLOAT16 else node.dtype(data).kind
    op_type = node.proto.op_type
    if reduction == "mean":
        return [_mean(node)]
    depth = node.shape(indices)[-1]
    if depth is None and op_type == "ScatterND":
        return None
    if reduction not in REDUCTIONS:
        cause = f"its `reduction` must be one of {', '.join(REDUCTIONS)}"
        raise refusal([Obstacle(op_type, node.proto.name, cause)])
    if reduction != "none" and kind not in moving.IN_ARITH[reduction]:
        return None
    axis, rank = node.attributes.get("axis", 0) % node.rank(data), node.rank(data)

    def combine(new: ir.Value, old: ir.Value) -> ir.Value:
        return new if reduction == "none" else apply(moving.IN_ARITH[reduction][kind], new, old)

    def build_op(whole: ir.Value, places: ir.Value, parts: ir.Value) -> list[ir.Value]:
        def index(at: Values, dimension: int) -> ir.Value:
            number = resize(extract(places, at), ir.IndexType.get())
            counted = apply("addi", number, build.index(sizes_of(whole)[dimension]))
            return select(compare("slt", number, 0), counted, number)

        def start_of(at: Values) -> Values:
            if op_type == "ScatterElements":
                return [index(at, axis) if n == axis else it for n, it in enumerate(at)]
            given = [index([*at, build.index(n)], n) for n in range(depth or 0)]
            return given + [build.index(0)] * (rank - len(given))

        window = range(depth or 0, rank) if op_type == "ScatterND" else []
        return [moving.scatter(parts, whole, window, start_of, combine)]

    return node.linalg(build_op, [data, indices, updates], (node.element(data), node.shape(data)))


def _mean(node: Node) -> str:
    """In 64 bits, so that no sum overflows. Integers round down."""
    data, indices, updates = node.proto.input
    is_whole = node.dtype(data).kind in "iu"
    wide, dtype = (TensorProto.INT64, np.int64) if is_whole else (TensorProto.DOUBLE, np.float64)
    terms = [node.cast(it, wide) for it in (data, updates)]
    ones = [node.op("Expand", node.constant(1, dtype), node.op("Shape", it)) for it in terms]
    total, count = (
        node.op(node.proto.op_type, whole, indices, parts, **node.attributes | {"reduction": "add"})
        for whole, parts in (terms, ones)
    )
    total = node.op("Sub", total, node.op("Mod", total, count)) if is_whole else total
    return node.cast(node.op("Div", total, count), node.element(data))


@rewrites("ReverseSequence")
def _reversed_beginnings(node: Node) -> list[str]:
    """The passes reverse nothing in a batch of a dynamic size."""
    x = node.input(0)
    batch, time = node.attributes.get("batch_axis", 1), node.attributes.get("time_axis", 0)

    def build_op(sequences: ir.Value, lengths: ir.Value) -> list[ir.Value]:
        def element(at: Values) -> Values:
            length = resize(extract(lengths, [at[batch]]), ir.IndexType.get())
            mirrored = apply("subi", apply("subi", length, 1), at[time])
            place = select(compare("slt", at[time], length), mirrored, at[time])
            return [extract(sequences, [place if n == time else it for n, it in enumerate(at)])]

        return generated(sizes_of(sequences), [element_type(sequences.type)], element)

    return node.linalg(build_op, list(node.proto.input), (node.element(x), node.shape(x)))


@rewrites("TensorScatter")
def _cache_update(node: Node) -> list[str]:
    past = node.input(0)
    axis = node.attributes.get("axis", -2) % node.rank(past)
    if node.shape(node.input(1))[axis] == 0:
        return [past]
    is_circular = node.text("mode", "linear") == "circular"

    def build_op(cache: ir.Value, update: ir.Value, *starts: ir.Value) -> list[ir.Value]:
        room, length = (build.index(sizes_of(it)[axis]) for it in (cache, update))

        def element(at: Values) -> Values:
            place = at[axis]
            for tensor in starts:
                place = apply("subi", place, resize(extract(tensor, at[:1]), ir.IndexType.get()))
            if is_circular:
                place = apply("remsi", apply("addi", apply("remsi", place, room), room), room)
            is_new = compare("ult", place, length)
            there = [select(is_new, place, 0) if n == axis else it for n, it in enumerate(at)]
            return [select(is_new, extract(update, there), extract(cache, at))]

        return generated(sizes_of(cache), [element_type(cache.type)], element)

    inputs = list(filter(None, node.proto.input))
    return node.linalg(build_op, inputs, (node.element(past), node.shape(past)))
