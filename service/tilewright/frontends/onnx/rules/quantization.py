"""Quantized ops as plain arithmetic. The passes misread zero points that have no sign."""

import ml_dtypes
import numpy as np
from onnx import TensorProto

from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.ir.declared import SMALL_FLOATS


@rewrites("DynamicQuantizeLinear")
def _dynamic_quantization(node: Node) -> list[str]:
    x = node.input(0)
    zero, one, most = (node.constant(number, np.float32) for number in (0, 1, 255))
    low = node.op("Min", node.op("ReduceMin", x, keepdims=0), zero)
    high = node.op("Max", node.op("ReduceMax", x, keepdims=0), zero)
    step = node.op("Div", node.op("Sub", high, low), most)
    scale = node.op("Where", node.op("Equal", high, low), one, step)
    point = node.op(
        "Round", node.op("Clip", node.op("Div", node.op("Neg", low), scale), zero, most)
    )
    levels = node.op("Add", node.op("Round", node.op("Div", x, scale)), point)
    quantized = node.cast(node.op("Clip", levels, zero, most), TensorProto.UINT8)
    return [quantized, scale, node.cast(point, TensorProto.UINT8)]


@rewrites("QuantizeLinear")
def _quantization(node: Node) -> list[str]:
    x, scale, point = map(node.input, range(3))
    element = node.element(node.proto.output[0])
    precision = node.attributes.get("precision") or node.element(scale)
    quotient = node.op("Div", node.cast(x, precision), node.cast(_spread(node, scale), precision))
    levels, dtype = node.cast(quotient, TensorProto.FLOAT), node.dtype(node.result)
    is_float = dtype in SMALL_FLOATS.values()
    levels = levels if is_float else node.op("Round", levels)
    if point:
        levels = node.op("Add", levels, node.cast(_spread(node, point), TensorProto.FLOAT))
    if is_float:
        return [node.op("Cast", levels, to=element, saturate=node.attributes.get("saturate", 1))]
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    bounds = (node.constant(bound, np.float32) for bound in (limits.min, limits.max))
    return [node.cast(node.op("Clip", levels, *bounds), element)]


@rewrites("DequantizeLinear")
def _dequantization(node: Node) -> list[str]:
    x, scale, point = map(node.input, range(3))
    levels = node.cast(x, TensorProto.FLOAT)
    if point:
        levels = node.op("Sub", levels, node.cast(_spread(node, point), TensorProto.FLOAT))
    values = node.op("Mul", levels, node.cast(_spread(node, scale), TensorProto.FLOAT))
    return [node.cast(values, node.element(node.proto.output[0]))]


@rewrites("QLinearMatMul")
def _quantized_product(node: Node) -> list[str] | None:
    a, a_scale, a_point, b, b_scale, b_point, scale, point = node.proto.input
    if node.shape(scale) not in ([], [1]):
        return None

    def spread(given: str, vector_shape: list[int]) -> str:
        if node.shape(given) == [1]:
            return node.reshape(given, [])
        return node.reshape(given, vector_shape) if node.rank(given) == 1 else given

    sums = node.cast(node.op("MatMulInteger", a, b, a_point, b_point), TensorProto.FLOAT)
    # A vector has a scale for each row of `a`, or for each column of `b`.
    both = node.op("Mul", spread(a_scale, [-1, 1]), spread(b_scale, [-1]))
    factor = node.op("Div", both, spread(scale, []))
    levels = node.op("Mul", sums, node.cast(factor, TensorProto.FLOAT))
    return [node.op("QuantizeLinear", levels, node.constant(1, np.float32), point)]


def _spread(node: Node, parameter: str) -> str:
    """A scale or zero point for a tensor, an axis or blocks, in a shape that broadcasts."""
    x, sizes = node.input(0), node.shape(parameter)
    if sizes in ([], [1]):
        return node.op("Squeeze", parameter, node.constant([0])) if sizes else parameter
    rank = len(node.shape(x))
    axis = node.attributes.get("axis", 1) % rank
    if block := node.attributes.get("block_size"):
        size = node.op("Gather", node.op("Shape", x), node.constant(axis))
        places = node.op("Range", node.constant(0), size, node.constant(1))
        return node.op("Gather", parameter, node.op("Div", places, node.constant(block)), axis=axis)
    later = list(range(1, rank - axis))
    return node.op("Unsqueeze", parameter, node.constant(later)) if later else parameter


@rewrites("QLinearConv")
def _quantized_convolution(node: Node) -> list[str]:
    x, x_scale, x_point, w, w_scale, w_point, scale, point, bias = map(node.input, range(9))
    by_filter = node.constant([-1] + [1] * (len(node.shape(w)) - 2))
    sums = node.op("ConvInteger", x, w, x_point, w_point, **node.attributes)
    if bias:
        sums = node.op("Add", sums, node.op("Reshape", bias, by_filter))
    factor = node.op("Reshape", node.op("Div", node.op("Mul", x_scale, w_scale), scale), by_filter)
    levels = node.op("Mul", node.cast(sums, TensorProto.FLOAT), factor)
    return [node.op("QuantizeLinear", levels, node.constant(1, np.float32), point)]
