"""Long lists of floats as hex, which MLIR parses many times as fast."""

import math
import re

import numpy as np

MIN_LENGTH = 100_000
FLOAT_TYPE = re.compile(r"\s*:\s*(?:tensor|memref)<((?:\d{1,9}x){1,32})f(32|64)>")
NUMBER_CHARACTERS = str.maketrans("", "", "0123456789+-eE \t\n")
BRACKETS = str.maketrans("", "", "[]")


def as_hex(literal: re.Match[str]) -> str | None:
    """For a `dense<[...]>`. None leaves it to MLIR, which also reports what is wrong with it."""
    typed = FLOAT_TYPE.match(literal.string, literal.end())
    if typed is None or len(literal[0]) < MIN_LENGTH:
        return None
    shape = [int(size) for size in typed[1].split("x")[:-1]]
    lists = literal[0].removeprefix("dense<").removesuffix(">")
    if not 0 < math.prod(shape) < len(lists) or lists.translate(NUMBER_CHARACTERS) != _outline(
        shape
    ):
        return None
    try:
        with np.errstate(over="raise"):
            values = np.array(lists.translate(BRACKETS).split(","), np.float64)
            data = values.astype(f"<f{int(typed[2]) // 8}")
    except (ValueError, FloatingPointError):
        return None
    return f'dense<"0x{data.tobytes().hex()}">'


def _outline(shape: list[int]) -> str:
    """The brackets, commas and decimal points of a literal of that shape."""
    outline = "."
    for size in reversed(shape):
        outline = f"[{','.join([outline] * size)}]"
    return outline
