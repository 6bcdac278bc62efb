"""Rounds results to their types, either exactly or with the errors that a correct kernel may make.

A kernel may reorder sums, fuse a product into a sum and approximate `exp`. Evaluating a program
with such errors drawn at random shows how far each element of its results may move.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import ml_dtypes
import numpy as np

from tilewright.verify.reference.reading import Array, DType

# In roundings of the result.
ARITHMETIC_ERROR = 4
FUNCTION_ERROR = 16
# Noise for large arrays is cut from a table, which is many times as fast as drawing it.
TABLE_BITS = 18
TABLE_LENGTH = 1 << TABLE_BITS
LARGE = 1 << 12
# The bits of an f32 that hold neither its sign nor its exponent.
DIGITS = (1 << 23) - 1


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "biu" and (dtype.kind != "V" or "int" not in dtype.name)


@functools.cache
def limits_of(dtype: DType) -> "np.finfo[Any]":
    """As `numpy.finfo`, for bf16 too."""
    return cast("np.finfo[Any]", ml_dtypes.finfo(dtype))  # type: ignore[no-untyped-call]


def unit_roundoff(dtype: DType) -> float:
    """The largest relative error of one rounding. Whole numbers up to its inverse are exact."""
    return float(limits_of(dtype).eps) / 2


def widen(values: Array) -> Array:
    return np.asarray(values, np.float64)


def is_this_zero(values: Array, zero: float) -> Array:
    return np.asarray((values == 0) & (np.signbit(values) == np.signbit(zero)))


def is_whole(values: Array) -> bool:
    return _begins_whole(values) and bool(np.all(np.rint(values) == values))


def _begins_whole(values: Array) -> bool:
    first = np.asarray(values).flat[:16]
    return bool(np.all(np.rint(first) == first))


@functools.cache
def _table() -> Array:
    """Never close to zero, so that few draws suffice to see what an element may do."""
    halves = np.random.default_rng(0).uniform(-0.5, 0.5, 2 * TABLE_LENGTH)
    return np.asarray(halves + np.copysign(0.5, halves), np.float32)


@functools.cache
def _factors(dtype: DType) -> Array:
    return (1 + ARITHMETIC_ERROR * unit_roundoff(dtype) * widen(_table())).astype(dtype)


class Rounding:
    def __init__(self, variant: int | None, *, in_tiles: bool = False) -> None:
        self.is_noisy = variant is not None
        # Windows may be summed for a tile of results together, as Winograd's convolution does.
        self.in_tiles = in_tiles and self.is_noisy
        # Equal work rounds alike, and such errors do not cancel. Every other variant has them.
        self.leans = variant is not None and variant % 2 == 1
        self._random = np.random.default_rng(variant or 0)

    def operation(self, function: Callable[..., Array], *operands: Array) -> Array:
        """The result of one correctly rounded operation."""
        dtype = operands[0].dtype
        if dtype.itemsize > 2 and not self.is_noisy:
            return function(*operands)
        is_large = dtype.itemsize > 2 and max(operand.size for operand in operands) > LARGE
        if is_large and not all(map(_begins_whole, operands)):
            result = function(*operands)
            result *= self._cut(_factors(dtype), result.shape)
            return result
        return self.arithmetic(function(*map(widen, operands)), dtype)

    def arithmetic(self, wide: Array, dtype: DType) -> Array:
        """The same, from its value in f64."""
        rounded = wide.astype(dtype)
        if not self.is_noisy:
            return rounded
        exact = widen(rounded) == wide
        if dtype == np.float64:
            exact = (np.rint(wide) == wide) & (np.abs(wide) < 2**53)
        if np.all(exact):
            return rounded
        return self.within(wide, np.where(exact, 0, ARITHMETIC_ERROR * np.abs(wide)), dtype)

    def approximation(self, wide: Array, dtype: DType) -> Array:
        """The result of a `math` function. Those of f16 and bf16 are computed in f32."""
        if not self.is_noisy:
            return wide.astype(dtype)
        roundings = FUNCTION_ERROR if dtype.itemsize > 2 else ARITHMETIC_ERROR
        return self.within(wide, roundings * np.abs(wide), dtype)

    def within(self, wide: Array, magnitude: Array, dtype: DType) -> Array:
        """`wide`, off by up to the error of rounding a number as large as `magnitude`."""
        subnormal_step = 2 * float(limits_of(dtype).smallest_subnormal)
        error = np.maximum(magnitude * unit_roundoff(dtype), subnormal_step)
        draws = self._by_value(wide) if self.leans else self._cut(_table(), np.shape(error))
        moved = wide + error * draws
        return np.where((magnitude > 0) & np.isfinite(wide), moved, wide).astype(dtype)

    def winning_zero(self, op_name: str) -> float | None:
        """What the op gives for 0.0 and -0.0, if that is settled. MLIR lets two ops give either."""
        if self.is_noisy and op_name in ("arith.maxnumf", "arith.minnumf"):
            return -0.0 if self.leans else 0.0
        return {"arith.maximumf": 0.0, "arith.minimumf": -0.0}.get(op_name)

    def draw(self) -> float:
        """A half to one, of either sign."""
        return float(self._cut(_table(), ()))

    def _by_value(self, wide: Array) -> Array:
        """Numbers with the same leading digits get the same draw, relative to their sign."""
        digits = np.asarray(wide, np.float32).view(np.uint32) & np.uint32(DIGITS)
        scattered = digits * np.uint32(self._random.integers(1 << 32) | 1)
        return np.asarray(_table()[scattered >> np.uint32(32 - TABLE_BITS)] * np.copysign(1, wide))

    def _cut(self, table: Array, shape: tuple[int, ...]) -> Array:
        start, count = self._random.integers(TABLE_LENGTH), int(np.prod(shape))
        if count <= TABLE_LENGTH:
            return table[start : start + count].reshape(shape)
        return np.resize(table[start:], shape)
