"""Writes in other ops what the passes lack, or compute wrongly."""

from tilewright.frontends.onnx.rules import (  # noqa: F401 - each registers its rules
    axes,
    corrections,
    fourier,
    halves,
    integers,
    products,
    quantization,
    ranges,
    recurrences,
    sampling,
    selection,
    windows,
)
