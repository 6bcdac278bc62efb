"""Rounds results to their types, either exactly or with the errors that a correct kernel may make.

A kernel may reorder sums, fuse a product into a sum and approximate `exp`. Evaluating a program
with such errors drawn at random shows how far each element of its results may move.
"""

import functools
from typing import Any, cast

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "biu"


@functools.cache
def limits_of(dtype: DType) -> "np.finfo[Any]":
    """As `numpy.finfo`, for bf16 too."""
    return cast("np.finfo[Any]", ml_dtypes.finfo(dtype))  # type: ignore[no-untyped-call]


def unit_roundoff(dtype: DType) -> float:
    """The largest relative error of one rounding. Whole numbers up to its inverse are exact."""
    return float(limits_of(dtype).eps) / 2


def widen(values: Array) -> Array:
    return np.asarray(values, np.float64)


def is_whole(values: Array) -> bool:
    return bool(np.all(np.rint(values) == values))


class Rounding:
    def __init__(self, noise: np.random.Generator | None) -> None:
        self._noise = noise

    @property
    def is_noisy(self) -> bool:
        return self._noise is not None

    def arithmetic(self, wide: Array, dtype: DType) -> Array:
        """The result of one correctly rounded operation, from its value in f64."""
        rounded = wide.astype(dtype)
        if not self.is_noisy:
            return rounded
        exact = widen(rounded) == wide
        if dtype == np.float64:
            exact = (np.rint(wide) == wide) & (np.abs(wide) < 2**53)
        return self.within(wide, np.where(exact, 0, 4 * np.abs(wide)), dtype)

    def approximation(self, wide: Array, dtype: DType) -> Array:
        """The result of a `math` function. Those of f16 and bf16 are computed in f32."""
        if not self.is_noisy:
            return wide.astype(dtype)
        return self.within(wide, (16 if dtype.itemsize > 2 else 4) * np.abs(wide), dtype)

    def within(self, wide: Array, magnitude: Array, dtype: DType) -> Array:
        """`wide`, off by up to the error of rounding a number as large as `magnitude`."""
        assert self._noise is not None
        subnormal_step = 2 * float(limits_of(dtype).smallest_subnormal)
        error = np.maximum(magnitude * unit_roundoff(dtype), subnormal_step)
        error = np.where((magnitude > 0) & np.isfinite(wide), error, 0)
        # Never close to zero, so that few draws suffice to see what an element may do.
        draw = self._noise.random(np.shape(error), np.float32) - np.float32(0.5)
        moved = wide + error * (draw + np.copysign(np.float32(0.5), draw))
        return np.where(error > 0, moved, wide).astype(dtype)

    def toss(self) -> bool:
        return self._noise is not None and self._noise.random() < 0.5

    def undefined(self, values: Array, where: Array | bool = True) -> Array:
        """Marks elements that may hold anything: fresh memory, poison, the clock."""
        if self._noise is None or not np.any(where):
            return values
        if is_float(values.dtype):
            return np.where(where, np.nan, widen(values)).astype(values.dtype)
        words = self._noise.integers(-(2**63), 2**63, np.shape(values))
        anything = words > 0 if values.dtype == np.bool_ else words.astype(values.dtype)
        return np.where(where, anything, values)
