"""Chooses the arguments on which a program's kernels are checked."""

import functools
import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tilewright.errors import InputError, LimitError, UnverifiedError
from tilewright.verify.draws import LARGEST_WHOLE, POSITIVE, SIGNED, SMALL, SPANS, Outliers, Span
from tilewright.verify.inputs import Inputs, Style
from tilewright.verify.original import Original
from tilewright.verify.reference import NOT_SAMPLED, Array, Work, rounding
from tilewright.verify.tolerance import Expected

# The reference's steps that may go into a search for better inputs, and into outliers.
SEARCH_STEPS = 200_000
OUTLIER_STEPS = 20_000
STEPS_PER_RUN = 100
MOST_MIXED_TRIES = 64
# Random terms saturate no reduction as short as this.
SHORT_REDUCTION = 3
# The usual and the rare value, for each kind of reduction in which most terms leave no trace.
OUTLIERS = {
    "bits": [(1, 0), (0, 1), (-1, 1), (1, -1), (-1, 0), (0, -1)],
    "product": [(1, 3), (-1, 2)],
    "extreme": [(-1, 1), (1, -1)],
}


@dataclass(frozen=True)
class Case:
    style: Style
    arguments: list[Array]
    expected: Expected

    @functools.cached_property
    def flaws(self) -> dict[str, Array]:
        """The values that are NaN, infinite or undefined, in each array that has any."""
        observation, found = self.expected.observation, {}
        for name, array in observation.values.items():
            marks = observation.unknown.get(name, np.uint8(0))
            flawed = (marks > NOT_SAMPLED) | ((marks == 0) & ~np.isfinite(array))
            if flawed.any():
                found[name] = flawed
        return found

    @property
    def flaw_count(self) -> int:
        return sum(int(np.count_nonzero(flawed)) for flawed in self.flaws.values())

    @property
    def work(self) -> Work:
        return self.expected.observation.work

    @functools.cached_property
    def meaningless(self) -> list[str]:
        """The arrays that are NaN or infinite wherever the program computes something."""
        observation, names = self.expected.observation, []
        given = {f"argument {n}": argument for n, argument in enumerate(self.arguments)}
        for name in self.flaws:
            array = observation.values[name]
            is_known = observation.unknown.get(name, 0) == 0
            new = array[is_known & (array != given.get(name, np.nan))]
            says_nothing = ~np.isfinite(new) if self.work.operations else np.isnan(new)
            names += [name] * bool(new.size and says_nothing.all())
        return names


class Cases:
    """Worked out once for a program, and good for all its kernels."""

    def __init__(self, original: Original, inputs: Inputs) -> None:
        self.original = original
        self.inputs = inputs
        self.notes: list[str] = []
        self._faults: list[InputError] = []
        self._steps = 0.0
        self._seen: set[object] = set()
        self._further: dict[int, Case | None] = {}
        signed = self._in_spans(inputs.all_in(SIGNED))
        # Arguments on which the program runs, and stays as finite as it can.
        self.best = self._search(signed)
        self._first = [signed, self.best] if signed and signed is not self.best else [self.best]
        if self.best is not signed:
            cause = "give NaN, infinity or undefined values" if signed else "make the program fault"
            names = " and ".join(dict.fromkeys(span.name for span in self.best.style.spans))
            self.notes.append(f"{names} inputs were used, because signed ones {cause}")
        if inputs.chose_sizes:
            self.notes.append(
                f"the arguments' shapes were chosen as {_shapes(self.best.arguments)}"
            )

    @functools.cached_property
    def usual(self) -> list[Case]:
        styles = [*self._exact_styles(), *self._outlier_styles()]
        return [*self._first, *filter(None, map(self._attempt, styles))]

    def further(self, number: int) -> Case | None:
        """For values that rounding alone has decided: smaller numbers, or other ones."""
        if number not in self._further:
            spans = self.best.style.spans if number % 2 else self.inputs.all_in(SMALL)
            style = replace(self.best.style, spans=spans, seed=number + 1)
            self._further[number] = self._attempt(style)
        return self._further[number]

    def _search(self, best: Case | None) -> Case:
        """Tries the same span for all arguments, and then another for one argument at a time."""
        several = self.inputs.open_arguments if len(self.inputs.open_arguments) > 1 else ()
        mixes = itertools.islice(itertools.product(SPANS, several), MOST_MIXED_TRIES)
        for span, position in itertools.chain(((span, None) for span in SPANS[1:]), mixes):
            # With nothing to compare, each span is worth a try, however long that takes.
            is_costly = self._steps > SEARCH_STEPS and (position is not None or _has_values(best))
            if best and (not best.flaws or is_costly):
                break
            others = best.style.spans if best else self.inputs.all_in(POSITIVE)
            spans = tuple(span if position in (n, None) else it for n, it in enumerate(others))
            found = self._in_spans(spans, best)
            if found and best and _same_flaws(found, best):
                break
            if found and (best is None or found.flaw_count < best.flaw_count):
                best = found
        if best is None:
            raise self._fault()
        return best

    def _in_spans(self, spans: tuple[Span, ...], like: Case | None = None) -> Case | None:
        styles = (
            [replace(like.style, spans=spans, seed=len(self._seen))]
            if like
            else self.inputs.styles(spans)
        )
        return next(filter(None, map(self._attempt, styles)), None)

    def _attempt(self, style: Style) -> Case | None:
        """None if the program faults on these arguments, or if they are nothing new."""
        arguments = self.inputs.make(style)
        fingerprint = _fingerprint(arguments)
        if fingerprint in self._seen:
            return None
        self._seen.add(fingerprint)
        try:
            expected = self.original.expect(arguments, other_sample=style.numbers != "fractions")
        except (LimitError, UnverifiedError):
            raise
        except InputError as fault:
            self._faults.append(fault)
            return None
        self._steps += expected.observation.work.steps + STEPS_PER_RUN
        return Case(style, arguments, expected)

    def _fault(self) -> InputError:
        """In the kernel's own words, which also cover what it checks before it starts."""
        arguments = self.inputs.make(next(self.inputs.styles(self.inputs.all_in(SIGNED))))
        fault = self._faults[0]
        try:
            self.original.observe_untransformed(arguments)
        except InputError as kernels:
            fault = kernels
        if not self.inputs.chose_sizes:
            return fault
        hint = (
            f"\nthe arguments' shapes were chosen as {_shapes(arguments)}"
            "\nif the program needs others, give `inputs` a `shape` (`--input '0.shape=[...]'`)"
        )
        return InputError(replace(each, message=each.message + hint) for each in fault.diagnostics)

    def _exact_styles(self) -> Iterator[Style]:
        """Whole numbers add up exactly in any order, so that one missing term shows."""
        style, sums = self.best.style, self.best.work.longest_sum.items()
        yield replace(style, numbers="whole")
        load = max((terms * rounding.unit_roundoff(dtype) for dtype, terms in sums), default=0)
        if load * LARGEST_WHOLE**2 > 1:  # Such sums outgrow the whole numbers of their type.
            density = min(math.sqrt(0.5 / load), 1)
            for share in sorted({density, density**2}):
                yield replace(style, numbers="sparse", density=share)

    def _outlier_styles(self) -> Iterator[Style]:
        work = self.best.work
        masking = {kind: terms for kind, terms in work.masking.items() if terms > SHORT_REDUCTION}
        if not masking or not self.inputs.open_arguments:
            return
        pairs = list(dict.fromkeys(pair for kind in masking for pair in OUTLIERS[kind]))
        size = max(self.best.arguments[n].size for n in self.inputs.open_arguments)
        period = _period(max(masking.values()), size)
        outliers = (
            Outliers(*pair, period, phase, is_plain)
            for phase in _phases(period, size)
            for is_plain in (True, False)
            for pair in pairs
        )
        # Random numbers do test an extreme, so these runs are made only where they are cheap.
        least = 0 if set(masking) == {"extreme"} else len(pairs)
        runs = max(int(OUTLIER_STEPS / (work.steps + STEPS_PER_RUN)), least)
        for seed, each in enumerate(itertools.islice(outliers, runs)):
            yield replace(self.best.style, outliers=each, seed=seed)


def _period(terms: int, size: int) -> int:
    """At most one of `terms` evenly spaced elements is rare if it shares no factor with `size`."""
    return next(n for n in itertools.count(terms) if math.gcd(n, size or 1) == 1)


def _phases(period: int, size: int) -> Iterator[int]:
    """The last and the first element come first, since faults gather at the edges."""
    order = [(size - 1) % period, 0, *np.random.default_rng(0).permutation(period)[:1000]]
    return iter(dict.fromkeys(map(int, order)))


def _has_values(case: Case | None) -> bool:
    return case is not None and not any(flawed.all() for flawed in case.flaws.values())


def _same_flaws(case: Case, other: Case) -> bool:
    """Then the program itself holds them, as a mask of -inf does."""
    if case.meaningless or case.flaws.keys() != other.flaws.keys():
        return False
    return _has_values(case) and all(
        np.array_equal(f, other.flaws[n]) for n, f in case.flaws.items()
    )


def _fingerprint(arguments: list[Array]) -> object:
    return tuple(
        (each.shape, zlib.crc32(each.reshape(-1).view(np.uint8).data)) for each in arguments
    )


def _shapes(arguments: list[Array]) -> str:
    return ", ".join(str(list(argument.shape)) for argument in arguments)
