"""Random numbers for one argument, of a kind that shows some fault."""

from dataclasses import dataclass
from typing import Literal

import ml_dtypes
import numpy as np

from tilewright.verify.reference import Array
from tilewright.verify.reference.reading import DType
from tilewright.verify.reference.rounding import is_float

LARGEST_WHOLE = 3
# Wider integers stay this small, so that the reference can still multiply them exactly in f64.
LARGEST_INTEGER = (1 << 15) - 1

Numbers = Literal["fractions", "whole", "sparse"]


@dataclass(frozen=True)
class Span:
    """Where an argument's values lie."""

    name: str
    floats: tuple[float, float]
    integers: tuple[int, int]
    # The share of booleans that are true.
    truth: float = 0.5


SIGNED = Span("signed", (-1, 1), (-LARGEST_INTEGER - 1, LARGEST_INTEGER))
POSITIVE = Span("positive", (1 / 16, 1), (1, LARGEST_INTEGER), truth=1)
SMALL = Span("small", (-1 / 32, 1 / 32), (0, 1))
# In the order in which they are tried, until a program's results are finite and defined.
SPANS = (
    SIGNED,
    POSITIVE,
    SMALL,
    Span("small positive", (1 / 1024, 1 / 32), (1, 7), truth=1),
    Span("above 1", (1.25, 2.5), (2, 7)),
    Span("negative", (-1, -1 / 16), (-LARGEST_INTEGER - 1, -1), truth=0),
    Span("large", (16, 256), (64, 127)),
    Span("large negative", (-256, -16), (-128, -64)),
)


@dataclass(frozen=True)
class Outliers:
    """Nearly all elements are alike, so that each of the others decides a reduction."""

    usual: int
    rare: int
    # Elements whose position is `phase` modulo `period` are the rare ones.
    period: int = 1
    phase: int = 0
    # Whether the smaller arguments are all `usual`, or stay random.
    is_plain: bool = True


def draw(
    random: np.random.Generator,
    shape: list[int],
    dtype: DType,
    span: Span,
    numbers: Numbers,
    density: float,
) -> Array:
    if dtype == np.bool_:
        return np.asarray(random.random(shape) < span.truth)
    if numbers == "fractions" and is_float(dtype):
        low, high = span.floats
        precision = np.float64 if dtype == np.float64 else np.float32
        return np.asarray(random.random(shape, precision) * (high - low) + low)
    if numbers == "fractions":
        limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
        low, high = np.clip(span.integers, limits.min, limits.max)
        return np.asarray(random.integers(low, high, shape, np.int32, endpoint=True))
    # Without zeros, so that every term of a sum counts.
    largest = 1 if numbers == "sparse" else LARGEST_WHOLE
    signs = set(np.sign(span.floats))
    choices = np.array([sign * n for sign in sorted(signs) for n in range(1, largest + 1)]).astype(
        dtype
    )
    whole = choices[random.integers(0, len(choices), shape, np.uint8)]
    if numbers == "sparse" and shape:
        return np.where(random.random(shape, np.float32) < density, whole, np.zeros((), dtype))
    return np.asarray(whole)


def with_outliers(shape: list[int], dtype: DType, outliers: Outliers, *, has_rare: bool) -> Array:
    """Booleans are true where the number is positive."""
    values = np.full(int(np.prod(shape)), outliers.usual, np.int8)
    if has_rare:
        values[outliers.phase :: outliers.period] = outliers.rare
    return np.asarray(values > 0 if dtype == np.bool_ else values).reshape(shape)
