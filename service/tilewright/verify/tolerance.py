"""Judges what a kernel computed against what the reference did."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tilewright.verify.observation import PRINTED, Observation
from tilewright.verify.reference import NOT_SAMPLED, Array
from tilewright.verify.reference.rounding import is_float, limits_of, widen

# Numbers are printed with six digits.
PRINTED_PRECISION = 1e-5
# An element that rounding moves by this share of a typical one has no reliable digit.
CHAOTIC = 0.25
# Quantization has taken over an array once this share of it moves by that share of a typical value.
NOISY_ELEMENTS, NOISY_DISTANCE = 0.1, 1e-3
# Another run may then be so many times as far off as a variant, at most and on average.
NOISE_FACTOR = 2


@dataclass(frozen=True)
class Judgement:
    # What is wrong, if anything.
    fault: str | None
    max_abs_error: float = 0
    # The elements about which this case says nothing: undefined, or decided by rounding alone.
    open: dict[str, Array] = field(default_factory=dict)
    stdout: str = ""
    # The arrays that agree only as well as two runs of a quantized program can.
    noisy: tuple[str, ...] = ()

    @property
    def is_exact(self) -> bool:
        return self.max_abs_error == 0 and not self.open


class Expected:
    """The reference's values, and how far its variants show that each may be off.

    The variants are other runs that are just as right. They are drawn only while they are needed.
    """

    def __init__(self, observation: Observation, variants: Iterator[Observation]) -> None:
        self.observation = observation
        self._variants = variants
        self._allowed: dict[str, Array] = {}
        # Where quantization has taken over: a variant's largest and root-mean-square distance.
        self._noise: dict[str, Array] = {}

    def judge(self, actual: Observation, *, pools: bool = False) -> Judgement:
        """With `pools`, a float may also be off by as much as its array's typical element moves.

        In a deep quantized program, one step that goes the other way soon changes most later ones.
        No element then has a bound of its own, and `pools` also takes the array as a whole.
        """
        if actual.violations:
            return Judgement(actual.violations[0])
        largest, left_open, noisy = 0.0, {}, []
        for name, wanted in self.observation.values.items():
            found = actual.values[name]
            if found.shape != wanted.shape:
                return Judgement(f"{name} has the shape {found.shape} instead of {wanted.shape}")
            marks = self.observation.unknown.get(name)
            is_open = np.zeros((), bool) if marks is None else marks > NOT_SAMPLED
            found = found if marks is None else np.where(marks, wanted, found)
            if not np.array_equal(found, wanted):
                error = distance(found, wanted)
                wrong, by_rounding = self._explain(name, error, pools)
                if wrong.any():
                    return Judgement(_describe(name, found, wanted, wrong))
                largest = max(largest, float(np.max(error, where=~by_rounding, initial=0)))
                is_open = is_open | by_rounding
                noisy += [name] * (pools and self._is_noise(name, error))
            if is_open.any():
                left_open[name] = is_open
        return Judgement(None, largest, left_open, actual.stdout, tuple(noisy))

    def _explain(self, name: str, error: Array, pools: bool) -> tuple[Array, Array]:
        """The elements that are wrong, and those whose value rounding alone has decided."""
        own, wanted = self._allowance(name), self.observation.values[name]
        sizes = np.nan_to_num(np.abs(wanted.astype(error.dtype)), posinf=0)
        scale = CHAOTIC * np.maximum(sizes, np.mean(sizes, dtype=np.float64).astype(error.dtype))
        while True:
            if pools and self._is_noise(name, error):
                return np.zeros((), bool), np.zeros((), bool)
            allowed = np.maximum(own, np.median(own)) if pools and is_float(wanted.dtype) else own
            if (wrong := error > allowed).any():
                # Where rounding alone decides, a few variants do not show all that a value can be.
                most = 2 * np.max(allowed, where=np.isfinite(allowed), initial=0)
                wrong = wrong & ((allowed <= scale) | (error > most))
            if not wrong.any() or not self._widen():
                break
        is_beyond = (error > allowed) | ((error > scale) & (error > self._floor(name)))
        return wrong, is_beyond | (np.isinf(allowed) & (error > 0))

    def _is_noise(self, name: str, error: Array) -> bool:
        return name in self._noise and bool(
            (_sizes(error) <= NOISE_FACTOR * self._noise[name]).all()
        )

    def _note_noise(self, name: str, moved: Array) -> None:
        typical = np.mean(np.abs(widen(self.observation.values[name])))
        is_wide = np.mean(moved > NOISY_DISTANCE * typical) >= NOISY_ELEMENTS
        if is_wide and np.isfinite(moved).all() and _sizes(moved)[1] < CHAOTIC * typical:
            self._noise[name] = np.maximum(self._noise.get(name, 0), _sizes(moved))

    def _floor(self, name: str) -> Array | float:
        """What is allowed before any variant is drawn."""
        wanted = self.observation.values[name]
        if name == PRINTED:
            return np.asarray(PRINTED_PRECISION * np.nan_to_num(np.abs(wanted), posinf=0))
        may_flush = is_float(wanted.dtype) and wanted.dtype != np.float16
        return float(limits_of(wanted.dtype).smallest_normal) if may_flush else 0

    def _allowance(self, name: str) -> Array:
        if name not in self._allowed:
            wanted = self.observation.values[name]
            self._allowed[name] = np.full(wanted.shape, self._floor(name), _error_type(wanted))
        return self._allowed[name]

    def _widen(self) -> bool:
        variant = next(self._variants, None)
        if variant is None:
            return False
        for name, wanted in self.observation.values.items():
            moved = variant.values[name]
            if moved.shape != wanted.shape:
                self._allowance(name)[...] = np.inf
                continue
            if not np.array_equal(moved, wanted):
                allowed, distances = self._allowance(name), distance(moved, wanted)
                np.maximum(allowed, distances, out=allowed)
                if self.observation.work.quantizes:
                    self._note_noise(name, distances)
            if name in variant.unknown:
                np.copyto(self._allowance(name), np.inf, where=variant.unknown[name] > NOT_SAMPLED)
        return True


def distance(left: Array, right: Array) -> Array:
    """0 between two NaN or equal infinities; infinite between either and anything else."""
    with np.errstate(invalid="ignore", over="ignore"):
        if not is_float(right.dtype):  # f64 cannot tell all i64 apart.
            return np.where(left == right, 0, np.maximum(np.abs(widen(left) - widen(right)), 1))
        type_ = _error_type(right)
        difference = np.abs(left.astype(type_, copy=False) - right.astype(type_, copy=False))
        if np.isfinite(difference).all():
            return np.asarray(difference)
        same = (left == right) | (np.isnan(left) & np.isnan(right))
    return np.where(same, 0, np.where(np.isnan(difference), np.inf, difference)).astype(type_)


def _sizes(distances: Array) -> Array:
    return np.array([distances.max(), np.sqrt(np.mean(np.square(widen(distances))))])


def _error_type(values: Array) -> type:
    return np.float32 if is_float(values.dtype) and values.itemsize <= 4 else np.float64


def _describe(name: str, found: Array, wanted: Array, wrong: Array) -> str:
    first = tuple(int(index) for index in np.argwhere(wrong)[0])
    place = f" at {list(first)}" if first else ""
    count = f"{np.count_nonzero(wrong)} of {wrong.size} elements are wrong"
    return f"{name} is {found[first]}{place} instead of {wanted[first]}; {count}"
