"""Writes in simpler ops what the passes lack, or compute wrongly."""

import numpy as np
from onnx import TensorProto

from tilewright.frontends.onnx.nodes import Node, rewrites

HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
POOLS = ("AveragePool", "LpPool", "MaxPool")


@rewrites(
    *("AveragePool", "GlobalAveragePool", "GlobalLpPool", "InstanceNormalization", "LRN"),
    *("LogSoftmax", "LpNormalization", "LpPool", "Softmax", "CumSum", "BatchNormalization"),
    *("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSum"),
    *("ReduceSumSquare", "MeanVarianceNormalization", "Attention"),
)
def _in_single_precision(node: Node) -> list[str] | None:
    """The passes would sum halves as halves."""
    if node.element(node.input(0)) not in HALVES or len(node.proto.output) > 1:
        return None
    inputs = [
        node.cast(it, TensorProto.FLOAT) if it and node.element(it) in HALVES else it
        for it in node.proto.input
    ]
    result = node.op(node.proto.op_type, *inputs, **node.attributes)
    return [node.cast(result, node.element(node.input(0)))]


@rewrites("ReduceMax", "ReduceMin")
def _of_booleans(node: Node) -> list[str] | None:
    """To the passes, true is -1."""
    if node.element(node.input(0)) != TensorProto.BOOL:
        return None
    numbers = node.cast(node.input(0), TensorProto.INT32)
    extreme = node.op(node.proto.op_type, numbers, *node.proto.input[1:], **node.attributes)
    return [node.op("Greater", extreme, node.constant(0, np.int32))]


@rewrites(*POOLS)
def _with_explicit_padding(node: Node) -> list[str] | None:
    """The passes leave dilations out when they work it out."""
    mode, sizes = node.attributes.get("auto_pad", b""), node.shape(node.input(0))[2:]
    if not mode.startswith(b"SAME") or None in sizes or len(node.proto.output) > 1:
        return None
    strides, dilations = (
        node.attributes.get(it, [1] * len(sizes)) for it in ("strides", "dilations")
    )
    span = (np.array(node.attributes["kernel_shape"]) - 1) * dilations + 1
    total = np.maximum((np.array(sizes) - 1) // strides * strides + span - sizes, 0)
    first = total // 2 if mode == b"SAME_UPPER" else total - total // 2
    kept = {key: it for key, it in node.attributes.items() if key not in ("auto_pad", "ceil_mode")}
    pads = [*first.tolist(), *(total - first).tolist()]
    return [node.op(node.proto.op_type, node.input(0), **kept | {"pads": pads})]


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


@rewrites("BitCast")
def _same_bits(node: Node) -> list[str] | None:
    kinds = {node.dtype(value).kind for value in (node.input(0), node.proto.output[0])}
    return [node.cast(node.input(0), node.attributes["to"])] if kinds <= {"i", "u"} else None


@rewrites("Reshape")
def _of_nothing(node: Node) -> list[str] | None:
    """The passes crash on a tensor without elements."""
    result = node.proto.output[0]
    if 0 not in (sizes := node.shape(result)) or None in sizes:
        return None
    return [node.constant(np.zeros([size or 0 for size in sizes]), node.dtype(result))]


@rewrites("Cast")
def _to_unsigned(node: Node) -> list[str] | None:
    """The passes convert a float as if the byte had a sign."""
    x = node.input(0)
    if node.attributes["to"] != TensorProto.UINT8 or node.dtype(x).kind in "biu":
        return None
    return [node.cast(node.cast(x, TensorProto.INT32), TensorProto.UINT8)]


@rewrites("CastLike")
def _as_a_cast(node: Node) -> list[str]:
    return [node.cast(node.input(0), node.element(node.input(1)))]


@rewrites("Abs", "ArgMax", "ArgMin", "Clip", "Div", "Mod", "ReduceMax", "ReduceMin", "Sign")
def _of_unsigned(node: Node) -> list[str] | None:
    """The passes compute these as if the byte had a sign."""
    if node.element(node.input(0)) != TensorProto.UINT8:
        return None
    inputs = [
        node.cast(it, TensorProto.INT32) if it and node.element(it) == TensorProto.UINT8 else it
        for it in node.proto.input
    ]
    result = node.op(node.proto.op_type, *inputs, **node.attributes)
    return [node.cast(result, node.element(node.proto.output[0]))]
