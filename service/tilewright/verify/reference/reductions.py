"""Reductions whose terms may come in any order. They are kept in 64 bits and rounded once."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewright.verify.reference import integers
from tilewright.verify.reference.interpreter import Work
from tilewright.verify.reference.reading import Array
from tilewright.verify.reference.rounding import (
    Rounding,
    is_float,
    is_this_zero,
    is_whole,
    limits_of,
    unit_roundoff,
    widen,
)

COMBINERS: dict[str, tuple[Callable[[Array], Array], np.ufunc]] = {
    "arith.addf": (widen, np.add),
    "arith.mulf": (widen, np.multiply),
    "arith.maximumf": (widen, np.maximum),
    "arith.minimumf": (widen, np.minimum),
    "arith.maxnumf": (widen, np.fmax),
    "arith.minnumf": (widen, np.fmin),
    **{name: entry for name, entry in integers.BINARY.items() if name != "arith.subi"},
}
# With this many terms for each whole number of its type, a sum may stall: terms round to nothing.
STALLING_LOAD = 0.25
# Random terms soon bring these to a value that no later term changes.
SATURATING = {
    "arith.andi": "bits",
    "arith.ori": "bits",
    "arith.muli": "product",
    "arith.mulf": "product",
}
# With this many outputs for each term, each term is likely to be the extreme of one of them.
OUTPUTS_PER_TERM = 8
# The transforms of a tile make what is summed larger than the terms are.
TILE_ERROR = 4
# For each sum, the op whose results it can take as a matrix product.
PRODUCTS = {"arith.addf": "arith.mulf", "arith.addi": "arith.muli"}


def record_reduction(work: Work, combiner: str, output: Array, terms: int) -> None:
    """Notes what kind of inputs it takes for one term of this reduction to show."""
    is_extreme = "max" in combiner or "min" in combiner
    if combiner == "arith.addf":
        work.longest_sum |= Counter({output.dtype: terms})
    elif combiner in SATURATING or (is_extreme and output.dtype == np.bool_):
        work.masking |= Counter({SATURATING.get(combiner, "bits"): terms})
    elif is_extreme and output.size < OUTPUTS_PER_TERM * terms:
        work.masking |= Counter(extreme=terms)


class Total:
    """The running value of one output. `terms` is how many reach each of its elements."""

    def __init__(self, combiner: str, initial: Array, terms: int, rounding: Rounding) -> None:
        self._combiner = combiner
        self._widen, self._combine = COMBINERS[combiner]
        self._initial = initial
        self._terms = terms
        self._rounding = rounding
        self._value = np.array(self._widen(initial))
        self._is_noisy_sum = rounding.is_noisy and combiner == "arith.addf"
        if self._is_noisy_sum:
            self._squares, self._magnitudes = np.zeros(initial.shape), np.zeros(initial.shape)
            self._is_whole = is_whole(self._value)

    def add(self, place: Any, factors: Sequence[Array], sizes: dict[int, int]) -> None:
        """Reduces the factors' product along the axes in `sizes` into the elements at `place`."""
        factors = [_spanning(self._widen(factor), self._value.ndim, sizes) for factor in factors]
        before = self._value[place]
        after = self._combine(before, self._reduce(factors, sizes))
        if (zero := self._rounding.winning_zero(self._combiner)) is not None and not after.all():
            is_term = is_this_zero(factors[0], zero).any(tuple(sizes), keepdims=True)
            after = np.where((is_term | is_this_zero(before, zero)) & (after == 0), zero, after)
        self._value[place] = after
        if not self._is_noisy_sum:
            return
        self._squares[place] += self._reduce([np.square(factor) for factor in factors], sizes)
        self._is_whole = self._is_whole and all(map(is_whole, factors))
        if self._is_whole:
            self._magnitudes[place] += self._reduce([np.abs(factor) for factor in factors], sizes)

    def spill(self, place: Any, factors: Sequence[Array], sizes: dict[int, int]) -> None:
        """Terms that are added and taken away again, so that only their rounding stays."""
        squares = [np.square(_spanning(widen(it), self._value.ndim, sizes)) for it in factors]
        self._squares[place] += TILE_ERROR**2 * self._reduce(squares, sizes)
        self._is_whole = False

    def result(self) -> Array:
        value, dtype = self._value, self._initial.dtype
        if not is_float(dtype):
            return integers.wrap(value, dtype)
        if self._is_noisy_sum:
            return self._noisy_sum()
        if self._rounding.is_noisy and self._combiner == "arith.mulf":
            is_exact = (np.rint(value) == value) & (np.abs(value) * unit_roundoff(dtype) <= 1)
            magnitude = np.where(is_exact, 0, (2 + 2 * self._terms) * np.abs(value))
            return self._rounding.within(value, magnitude, dtype)
        return value.astype(dtype)

    def _noisy_sum(self) -> Array:
        value, rounding, dtype = self._value, self._rounding, self._initial.dtype
        start = np.abs(widen(self._initial))
        largest, spread = np.maximum(np.abs(value), start), np.sqrt(self._squares)
        # Roundings can all lean one way where the sum does, and else they add up at random.
        magnitude = (4 + self._terms / 2) * largest + 6 * math.sqrt(self._terms) * spread
        peak = largest + 4 * spread
        if self._is_whole:
            peak = np.minimum(peak, start + self._magnitudes)
            is_exact = (start + self._magnitudes) * unit_roundoff(dtype) <= 1
            magnitude = np.where(is_exact, 0, magnitude)
        load = self._terms * unit_roundoff(dtype)
        if load > STALLING_LOAD and rounding.draw() > 0:
            return np.where(magnitude > 0, value / (1 + load), value).astype(dtype)
        if rounding.leans:
            value = value + self._lean(magnitude) * rounding.draw()
        may_overflow = np.isfinite(value) & (peak > float(limits_of(dtype).max))
        return np.where(may_overflow, np.nan, rounding.within(value, magnitude, dtype)).astype(
            dtype
        )

    def _lean(self, magnitude: Array) -> Array:
        """The error that all elements may share. It is the larger, the more alike the terms are."""
        added = self._value - widen(self._initial)
        likeness = np.nan_to_num(np.square(added) / (self._terms * self._squares), posinf=0)
        error = np.minimum(likeness, 1) * magnitude * unit_roundoff(self._initial.dtype)
        return np.asarray(np.copysign(np.nan_to_num(error, posinf=0), added))

    def _reduce(self, factors: Sequence[Array], sizes: dict[int, int]) -> Array:
        if len(factors) == 2:
            return _contract(factors[0], factors[1], list(sizes))
        return np.asarray(self._combine.reduce(factors[0], tuple(sizes), keepdims=True))


class PartialSums:
    """How far another order may move a sum that is evaluated term by term."""

    def __init__(self, initial: Array) -> None:
        # For each element, the sum of the magnitudes of all the values that it has had.
        self.magnitudes = np.array(np.abs(widen(initial)))
        self._is_whole = is_whole(self.magnitudes)

    def of(self, values: Array) -> Array:
        """What one update adds to the magnitudes."""
        magnitudes: Array = np.abs(widen(values))
        self._is_whole = self._is_whole and is_whole(magnitudes)
        return magnitudes

    def blur(self, sums: Array, rounding: Rounding) -> Array:
        # A term is at most the two partial sums around it, so this bounds any partial sum.
        reach = 2 * self.magnitudes
        is_exact = self._is_whole & (reach * unit_roundoff(sums.dtype) <= 1)
        is_untouched = self.magnitudes == np.abs(widen(sums))
        magnitude = np.where(is_exact | is_untouched, 0, 2 * reach)
        return rounding.within(widen(sums), magnitude, sums.dtype)


def _spanning(factor: Array, rank: int, sizes: dict[int, int]) -> Array:
    """The factor repeated along the reduced axes on which it does not depend."""
    shape = factor.shape or (1,) * rank
    return np.broadcast_to(factor, [sizes.get(axis, size) for axis, size in enumerate(shape)])


def _contract(left: Array, right: Array, summed: list[int]) -> Array:
    kept = [axis for axis in range(left.ndim) if axis not in summed]
    rows = [axis for axis in kept if right.shape[axis] == 1]
    columns = [axis for axis in kept if left.shape[axis] == 1 and axis not in rows]
    batch = [axis for axis in kept if axis not in rows + columns]
    product = _multiply(
        _as_matrices(left, batch, rows, summed), _as_matrices(right, batch, summed, columns)
    )
    order = batch + rows + columns + summed
    shape = [1 if axis in summed else max(left.shape[axis], right.shape[axis]) for axis in order]
    return product.reshape(shape).transpose(np.argsort(order))


def _as_matrices(array: Array, *groups: list[int]) -> Array:
    order = [axis for group in groups for axis in group]
    order += [axis for axis in range(array.ndim) if axis not in order]
    shape = [math.prod(array.shape[axis] for axis in group) for group in groups]
    return np.ascontiguousarray(array.transpose(order)).reshape(shape)


def _multiply(left: Array, right: Array) -> Array:
    if is_float(left.dtype):
        return np.asarray(left @ right)
    # NumPy multiplies integers without BLAS, so they go as f64 whenever that is exact.
    wide_left, wide_right = widen(left), widen(right)
    if np.abs(wide_left).max() * np.abs(wide_right).max() * left.shape[-1] < 2**53:
        return np.asarray(wide_left @ wide_right).astype(np.int64)
    return np.asarray(left @ right)
