"""Fourier transforms, as products with their matrices. In f64, since their terms cancel."""

import math

import numpy as np
from onnx import TensorProto

from tilewright.frontends.onnx.nodes import Node, rewrites


@rewrites("DFT")
def _transform(node: Node) -> list[str] | None:
    x, length, given_axis = map(node.input, range(3))
    sizes, shape = node.shape(x), node.shape(node.result)
    usual = 1 if node.has_attribute("DFT", "axis") else -2
    axis = node.array(given_axis) if given_axis else node.attributes.get("axis", usual)
    if axis is None or sizes[-1] is None or (length and node.array(length) is None):
        return None
    axis = int(np.asarray(axis).item()) % len(sizes)
    if (terms := sizes[axis]) is None or (count := shape[axis]) is None:
        return None
    is_inverse = node.attributes.get("inverse", 0)
    gives_reals = bool(is_inverse and node.attributes.get("onesided"))
    period = (
        count if is_inverse else int(np.asarray(node.array(length)).item()) if length else terms
    )
    weights = (np.arange(terms) < (period // 2 + 1 if gives_reals else period)) / period**is_inverse
    if gives_reals:  # Each term but the first and the middle one also stands for its mirror image.
        weights[1 : (period + 1) // 2] *= 2
    cosine, sine = _matrices(node, weights, count, period, 1 if is_inverse else -1)
    order = [len(sizes) - 1, *(n for n in range(len(sizes) - 1) if n != axis), axis]
    moved = node.op("Transpose", node.cast(x, TensorProto.DOUBLE), perm=order)
    parts = [node.op("Gather", moved, node.constant([n])) for n in range(sizes[-1])]
    real, imaginary = (node.op("MatMul", parts[0], it) for it in (cosine, sine))
    if len(parts) == 2:
        real = node.op("Sub", real, node.op("MatMul", parts[1], sine))
        imaginary = node.op("Add", imaginary, node.op("MatMul", parts[1], cosine))
    both = real if gives_reals else node.op("Concat", real, imaginary, axis=0)
    return [node.op("Transpose", node.cast(both, node.element(x)), perm=np.argsort(order).tolist())]


def _matrices(node: Node, weights: np.ndarray, count: int, period: int, sign: int) -> list[str]:
    """A row for each term. The angles are reduced exactly."""
    op, number = node.op, node.constant
    rows, columns = (op("Range", number(0), number(it), number(1)) for it in (len(weights), count))
    steps = op("Mod", op("Mul", node.reshape(rows, [-1, 1]), columns), number(period))
    angles = op(
        "Mul", node.cast(steps, TensorProto.DOUBLE), number(sign * math.tau / period, float)
    )
    return [
        op("Mul", op(it, angles), number(weights[:, np.newaxis], float)) for it in ("Cos", "Sin")
    ]


@rewrites("STFT")
def _in_frames(node: Node) -> list[str] | None:
    signal, step, window, length = map(node.input, range(4))
    _, frames, bins, _ = node.shape(node.result)
    is_onesided = node.attributes.get("onesided", 1)
    # Without a window or a length, the whole signal is one frame.
    size: int | np.ndarray | None = node.array(length) if length else node.shape(signal)[1]
    size = node.shape(window)[0] if window else size
    if frames is None or bins is None or size is None:
        return None
    op, number = node.op, node.constant
    starts = op("Mul", number(np.arange(frames)[:, np.newaxis]), node.cast(step, TensorProto.INT64))
    cut = op(
        "Gather", signal, op("Add", starts, number(np.arange(np.asarray(size).item()))), axis=1
    )
    cut = op("Mul", cut, node.reshape(window, [-1, 1])) if window else cut
    axis = {"axis": 2} if node.has_attribute("DFT", "axis") else {}
    return [op("DFT", cut, onesided=is_onesided, **axis)]
