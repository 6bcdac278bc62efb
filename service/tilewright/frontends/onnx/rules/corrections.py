"""Forms of ops on which the passes go wrong, as forms on which they do not."""

import functools

import numpy as np
from onnx import TensorProto

from tilewright.frontends.expansion.scalars import apply, elementwise
from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.frontends.onnx.rules.halves import HALVES
from tilewright.ir.types import element_type


@rewrites("ReduceMax", "ReduceMin")
def _of_booleans(node: Node) -> list[str] | None:
    """To the passes, true is -1."""
    if node.element(node.input(0)) != TensorProto.BOOL:
        return None
    numbers = node.cast(node.input(0), TensorProto.INT32)
    extreme = node.op(node.proto.op_type, numbers, *node.proto.input[1:], **node.attributes)
    return [node.op("Greater", extreme, node.constant(0, np.int32))]


@rewrites("MatMul")
def _with_a_vector(node: Node) -> list[str] | None:
    left, right = node.proto.input
    ranks = len(node.shape(left)), len(node.shape(right))
    if min(ranks) > 1 or max(ranks) < 3:
        return None
    axis = node.constant([-2 if ranks[0] == 1 else -1])
    operands = [
        node.op("Unsqueeze", it, axis) if len(node.shape(it)) == 1 else it for it in (left, right)
    ]
    return [node.op("Squeeze", node.op("MatMul", *operands), axis)]


@rewrites("LpNormalization")
def _normalization(node: Node) -> list[str]:
    """The passes divide zero by zero, and let squares overflow."""
    x = node.input(0)
    axes = node.constant([node.attributes.get("axis", -1)])
    zero, one = (node.constant(number, node.dtype(x)) for number in (0, 1))

    def over(values: str, divisor: str) -> str:
        return node.op(
            "Div", values, node.op("Where", node.op("Equal", divisor, zero), one, divisor)
        )

    scaled = over(x, node.op("ReduceMax", node.op("Abs", x), axes))
    return [over(scaled, node.op(f"ReduceL{node.attributes.get('p', 2)}", scaled, axes))]


@rewrites("InstanceNormalization")
def _of_dynamic_instances(node: Node) -> list[str] | None:
    """The passes get their statistics wrong."""
    x, scale, bias = node.proto.input
    if None not in node.shape(x)[2:]:
        return None
    op, rank = node.op, node.rank(x)
    wide = TensorProto.FLOAT if node.element(x) in HALVES else node.element(x)
    axes, values = node.constant(range(2, rank)), node.cast(x, wide)
    centered = op("Sub", values, op("ReduceMean", values, axes))
    variance = op("ReduceMean", op("Mul", centered, centered), axes)
    epsilon = node.cast(node.constant(node.attributes.get("epsilon", 1e-5), float), wide)
    normal = op("Div", centered, op("Sqrt", op("Add", variance, epsilon)))
    scale, bias = (
        node.reshape(node.cast(it, wide), [-1] + [1] * (rank - 2)) for it in (scale, bias)
    )
    return [node.cast(op("Add", op("Mul", normal, scale), bias), node.element(x))]


@rewrites("LRN")
def _local_normalization(node: Node) -> list[str] | None:
    """The passes need static sizes, and put an even window's longer half first, as PyTorch does."""
    x, size = node.input(0), node.attributes["size"]
    if size % 2 and node.static_shape(x):
        return None
    op, number = node.op, functools.partial(node.constant, dtype=node.dtype(x))
    channels = node.constant([1])
    squares = op("Pad", op("Mul", x, x), node.constant([(size - 1) // 2, size // 2]), "", channels)
    ends = [*range(1 - size, 0), np.iinfo(np.int64).max]
    terms = [
        op("Slice", squares, node.constant([start]), node.constant([end]), channels)
        for start, end in enumerate(ends)
    ]
    given = {"alpha": 1e-4, "beta": 0.75, "bias": 1.0} | node.attributes
    scaled = op("Mul", op("Sum", *terms), number(given["alpha"] / size))
    return [
        op("Div", x, op("Pow", op("Add", scaled, number(given["bias"])), number(given["beta"])))
    ]


@rewrites("Pow")
def _of_an_integer(node: Node) -> list[str] | None:
    """With an exponent that is no integer, the passes round where others cut."""
    base, exponent = node.proto.input
    if node.dtype(base).kind != "i" or node.dtype(exponent).kind in "iu":
        return None
    power = node.op("Pow", *(node.cast(it, TensorProto.DOUBLE) for it in (base, exponent)))
    return [node.cast(power, node.element(base))]


@rewrites("Reshape")
def _of_nothing(node: Node) -> list[str] | None:
    """The passes crash on a tensor without elements."""
    result = node.proto.output[0]
    if 0 not in (sizes := node.shape(result)) or None in sizes:
        return None
    return [node.constant(np.zeros([size or 0 for size in sizes]), node.dtype(result))]


@rewrites("CastLike")
def _as_a_cast(node: Node) -> list[str]:
    return [node.op("Cast", node.input(0), to=node.element(node.input(1)), **node.attributes)]


@rewrites("ReduceProd")
def _product_that_drops_axes(node: Node) -> list[str] | None:
    """The passes can only keep them."""
    if node.attributes.get("keepdims", 1) or (shape := node.static_shape(node.result)) is None:
        return None
    kept = node.op("ReduceProd", *node.proto.input, **node.attributes | {"keepdims": 1})
    return [node.reshape(kept, shape)]


@rewrites("LogSoftmax")
def _log_softmax(node: Node) -> list[str]:
    x, axes = node.input(0), node.constant([node.attributes.get("axis", -1)])
    shifted = node.op("Sub", x, node.op("ReduceMax", x, axes))
    total = node.op("ReduceSum", node.op("Exp", shifted), axes)
    return [node.op("Sub", shifted, node.op("Log", total))]


@rewrites("Log")
def _log_of_exponentials(node: Node) -> list[str] | None:
    """Added to exp(0), small terms would round away, though they may be all of the logarithm."""
    total = node.maker(node.input(0), "ReduceSum")
    if total is None or (terms := total.maker(total.input(0), "Exp")) is None:
        return None
    wide = TensorProto.FLOAT if node.element(node.result) in HALVES else node.element(node.result)
    op, x = node.op, node.cast(terms.input(0), wide)
    zero, one = (node.cast(node.constant(number), wide) for number in (0, 1))
    is_one = op("Equal", x, zero)
    others, ones = (
        op("ReduceSum", it, *total.proto.input[1:], **total.attributes)
        for it in (op("Where", is_one, zero, op("Exp", x)), op("Where", is_one, one, zero))
    )
    (near_one,) = node.linalg(
        lambda it: [
            elementwise([it], element_type(it.type), functools.partial(apply, "math.log1p"))
        ],
        [op("Add", others, op("Sub", ones, one))],
        (wide, node.shape(node.result)),
    )
    result = op("Where", op("Greater", ones, zero), near_one, op("Log", others))
    return [node.cast(result, node.element(node.result))]
