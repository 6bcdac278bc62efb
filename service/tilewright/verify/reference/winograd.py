"""Winograd's transforms, with the matrices that MLIR's own decomposition multiplies by."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array
from tilewright.verify.reference.rounding import widen

# For F(2, 3), F(4, 3) and F(2, 5): the rows of whole numbers, and what they are divided by.
FILTER = (
    ("-2 0 0; 1 -1 1; 1 1 1; 0 0 2", 2),
    ("12 0 0; -4 4 -4; -4 -4 -4; 1 -2 4; 1 2 4; 0 0 12", 12),
    (
        "60 0 0 0 0; 10 -10 10 -10 10; -10 -10 -10 -10 -10; -16 8 -4 2 -1; 1 2 4 8 16; 0 0 0 0 60",
        60,
    ),
)
INPUT = (
    ("-1 0 1 0; 0 -1 1 0; 0 1 1 0; 0 -1 0 1", 1),
    ("4 0 -5 0 1 0; 0 4 -4 -1 1 0; 0 -4 -4 1 1 0; 0 4 -2 -4 2 0; 0 -4 -2 4 2 0; 0 4 0 -5 0 1", 16),
    (
        "2 3 -4 -3 2 0; 0 2 1 -5 2 0; 0 -2 -5 -1 2 0; 0 4 -2 -4 2 0; 0 -2 -4 2 4 0; 0 2 3 -4 -3 2",
        16,
    ),
)
OUTPUT = (
    ("1 1 1 0; 0 -1 1 1", 1),
    ("1 2 2 1 1 0; 0 -2 2 -2 2 0; 0 2 2 4 4 0; 0 -2 2 -8 8 4", 1 / 4),
    ("1 2 2 4 2 0; 0 -2 2 -2 4 1", 1 / 8),
)
STEPS = (2, 4, 2)


def _matrices(op: Instruction, table: tuple[tuple[str, float], ...], tiles: Array) -> list[Array]:
    """For the rows and for the columns. A size of 1 is not transformed."""
    rows, divisor = table[op.number("fmr")]
    matrix = np.array([row.split() for row in rows.split(";")], np.float64) / divisor
    return [np.ones((1, 1)) if size == 1 else matrix for size in tiles.shape[:2]]


@evaluates("linalg.winograd_filter_transform")
def of_filter(_: Interpreter, op: Instruction, filters: Array, output: Array) -> Array:
    left, right = _matrices(op, FILTER, output)
    return np.asarray(np.einsum("ah,fhwc,bw->abcf", left, widen(filters), right), op.dtype)


@evaluates("linalg.winograd_input_transform")
def of_input(_: Interpreter, op: Instruction, image: Array, output: Array) -> Array:
    left, right = _matrices(op, INPUT, output)
    down, across = (1 if size == 1 else STEPS[op.number("fmr")] for size in output.shape[:2])
    tiles = sliding_window_view(widen(image), output.shape[:2], (1, 2))[:, ::down, ::across]
    return np.asarray(
        np.einsum("ah,nyxchw,bw->abyxnc", left, tiles, right, optimize=True), op.dtype
    )


@evaluates("linalg.winograd_output_transform")
def of_output(_: Interpreter, op: Instruction, tiles: Array, output: Array) -> Array:
    left, right = _matrices(op, OUTPUT, tiles)
    image = np.einsum("ha,abyxnf,wb->nyhxwf", left, widen(tiles), right, optimize=True)
    return np.asarray(widen(output) + image.reshape(output.shape), op.dtype)
