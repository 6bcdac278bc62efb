"""Judges what a kernel computed against what the reference did."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tilewright.measure.observation import PRINTED, Observation
from tilewright.measure.reference import Array
from tilewright.measure.reference.rounding import is_float, limits_of, widen

# Numbers are printed with six digits.
PRINTED_PRECISION = 1e-5
# An element that rounding moves by this share of a typical one has no reliable digit.
CHAOTIC = 0.25


@dataclass(frozen=True)
class Judgement:
    # What is wrong, if anything.
    fault: str | None
    max_abs_error: float = 0
    # Elements that differ, but that the program leaves undefined.
    undefined: int = 0


class Expected:
    """The reference's values, and how far its variants show that each may be off.

    The variants are other runs that are just as right. They are drawn only while they are needed.
    """

    def __init__(self, observation: Observation, variants: Iterator[Observation]) -> None:
        self.observation = observation
        self._variants = variants
        self._allowed: dict[str, Array] = {}

    def judge(self, actual: Observation) -> Judgement:
        if actual.violations:
            return Judgement(actual.violations[0])
        largest, undefined = 0.0, 0
        for name, wanted in self.observation.values.items():
            found = actual.values[name]
            if found.shape != wanted.shape:
                return Judgement(f"{name} has the shape {found.shape} instead of {wanted.shape}")
            if np.array_equal(found, wanted):
                continue
            error = distance(found, wanted)
            allowed = self._allowance(name)
            while (error > allowed).any() and self._widen():
                pass
            if (beyond := error > allowed).any():
                wrong = error > _with_chaos(allowed, wanted)
                if wrong.any():
                    return Judgement(_describe(name, found, wanted, wrong))
            is_open = np.isinf(allowed) | beyond
            largest = max(largest, float(np.max(error, where=~is_open, initial=0)))
            undefined += int(np.count_nonzero(is_open & (error > 0)))
        return Judgement(None, largest, undefined)

    def _allowance(self, name: str) -> Array:
        if name not in self._allowed:
            wanted = self.observation.values[name]
            allowed = np.zeros(wanted.shape)
            if name == PRINTED:
                allowed += PRINTED_PRECISION * np.abs(np.nan_to_num(wanted, posinf=0, neginf=0))
            elif is_float(wanted.dtype) and wanted.dtype != np.float16:
                allowed += float(limits_of(wanted.dtype).smallest_normal)
            self._allowed[name] = allowed
        return self._allowed[name]

    def _widen(self) -> bool:
        variant = next(self._variants, None)
        if variant is None:
            return False
        for name, wanted in self.observation.values.items():
            moved = variant.values[name]
            if moved.shape != wanted.shape:
                self._allowance(name)[...] = np.inf
            elif not np.array_equal(moved, wanted):
                allowed = self._allowance(name)
                np.maximum(allowed, distance(moved, wanted), out=allowed)
        return True


def distance(left: Array, right: Array) -> Array:
    """0 between two NaN or equal infinities; infinite between either and anything else."""
    with np.errstate(invalid="ignore", over="ignore"):
        difference = np.abs(widen(left) - widen(right))
        if not is_float(right.dtype):  # f64 cannot tell all i64 apart.
            return np.where(left == right, 0, np.maximum(difference, 1))
        if np.isfinite(difference).all():
            return np.asarray(difference)
        same = (left == right) | (np.isnan(left) & np.isnan(right))
    return np.where(same, 0, np.where(np.isnan(difference), np.inf, difference))


def _with_chaos(allowed: Array, wanted: Array) -> Array:
    """Where rounding alone decides the value, a few variants do not show all that it can be."""
    sizes = np.abs(widen(wanted))
    typical = np.mean(np.where(np.isfinite(sizes), sizes, 0))
    most = 2 * np.max(allowed, where=np.isfinite(allowed), initial=0)
    return np.where(
        allowed > CHAOTIC * np.maximum(sizes, typical), np.maximum(allowed, most), allowed
    )


def _describe(name: str, found: Array, wanted: Array, wrong: Array) -> str:
    first = tuple(int(index) for index in np.argwhere(wrong)[0])
    place = f" at {list(first)}" if first else ""
    count = f"{np.count_nonzero(wrong)} of {wrong.size} elements are wrong"
    return f"{name} is {found[first]}{place} instead of {wanted[first]}; {count}"
