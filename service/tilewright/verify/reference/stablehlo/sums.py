"""Products, convolutions and Fourier transforms."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, integers
from tilewright.verify.reference.rounding import is_float
from tilewright.verify.reference.stablehlo.attributes import field, listed, word
from tilewright.verify.reference.stablehlo.elementwise import widened
from tilewright.verify.reference.stablehlo.moving import padded


def _wide(values: Array) -> Array:
    return widened(values) if is_float(values.dtype) else values.astype(np.int64)


@evaluates("stablehlo.dot_general")
def product(_: Interpreter, op: Instruction, left: Array, right: Array) -> Array:
    def axes(name: str) -> list[int]:
        return field(op, "dot_dimension_numbers", f"{name}_dimensions")

    batch, summed = axes("lhs_batching"), axes("lhs_contracting")
    shared = dict(zip(axes("rhs_batching") + axes("rhs_contracting"), batch + summed, strict=True))
    lefts = list(range(left.ndim))
    rights = [shared.get(n, left.ndim + n) for n in range(right.ndim)]
    kept = batch + [label for label in lefts + rights if label not in batch + summed]
    return np.asarray(
        np.einsum(_wide(left), lefts, _wide(right), rights, kept, optimize=True)
    ).astype(op.dtype)


def windows(
    x: Array,
    fill: Any,
    sizes: Sequence[int],
    pads: Sequence[int],
    strides: Sequence[int],
    spacing: Sequence[int],
    dilations: Sequence[int],
) -> Array:
    """An axis for the windows along each of x's, and then one for the places in them."""
    spans = [(size - 1) * step + 1 for size, step in zip(sizes, dilations, strict=True)]
    whole = padded(x, fill, pads[::2], pads[1::2], spacing)
    if any(span > size for span, size in zip(spans, whole.shape, strict=True)):
        raise UnsupportedError("a window is larger than its input")
    steps = tuple(slice(None, None, step) for step in (*strides, *dilations))
    return sliding_window_view(whole, spans)[steps]


@evaluates("stablehlo.convolution")
def convolution(_: Interpreter, op: Instruction, x: Array, filters: Array) -> Array:
    layouts = re.findall(r"\[([^\]]*)\]", str(op.op.attributes["dimension_numbers"]))
    count = x.ndim - 2
    of_x, of_filters, of_result = (
        [layout.split(", ").index(label) for label in (*letters, *map(str, range(count)))]
        for layout, letters in zip(layouts, ("bf", "oi", "bf"), strict=True)
    )
    x, filters = _wide(x.transpose(of_x)), _wide(filters.transpose(of_filters))
    reversed_axes = np.flatnonzero(listed(op, "window_reversal", []))
    filters = np.flip(filters, tuple(2 + reversed_axes))
    steps = [
        [1, 1, *listed(op, it, [1] * count)]
        for it in ("window_strides", "lhs_dilation", "rhs_dilation")
    ]
    pads = [0] * 4 + listed(op, "padding", [0] * 2 * count)
    taps = windows(x, 0, [1, 1, *filters.shape[2:]], pads, *steps).squeeze((count + 2, count + 3))
    summed = [1, *range(count + 2, 2 * count + 2)], range(1, count + 2)
    # Only one of the two counts may exceed 1.
    counts = [op.number(f"{kind}_group_count") for kind in ("batch", "feature")]
    groups, axis = max(counts), int(np.argmax(counts))
    pairs = zip(np.split(taps, groups, axis), np.split(filters, groups), strict=True)
    result = np.concatenate([np.tensordot(*pair, summed) for pair in pairs], -1)
    return np.moveaxis(result, -1, 1).transpose(np.argsort(of_result)).astype(op.dtype)


@evaluates("stablehlo.fft")
def fourier(_: Interpreter, op: Instruction, x: Array) -> Array:
    lengths = integers(op.op, "fft_length")
    transform = getattr(np.fft, f"{word(op, 'fft_type').lower()}n")
    return np.asarray(transform(widened(x), lengths, range(-len(lengths), 0)), op.dtype)
