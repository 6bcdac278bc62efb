"""Verifies kernels of one program. The cases are worked out once and serve every kernel."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from iree.compiler import ir

from tilewright import backend
from tilewright.errors import InputError, VerificationError
from tilewright.measure.inputs import LARGEST_WHOLE, Inputs, Style
from tilewright.measure.original import NoReferenceError, Original
from tilewright.measure.reference import Array, rounding
from tilewright.measure.tolerance import Expected, Judgement
from tilewright.models import InputSpec, Verification
from tilewright.settings import PREFIX


@dataclass(frozen=True)
class Case:
    style: Style
    arguments: list[Array]
    expected: Expected

    @functools.cached_property
    def non_finite(self) -> int:
        values = self.expected.observation.values.values()
        return sum(array.size - int(np.count_nonzero(np.isfinite(array))) for array in values)

    @property
    def is_all_nan(self) -> bool:
        """Whether it has a NaN wherever it computes something, and so verifies nothing."""
        given = {f"argument {n}": argument for n, argument in enumerate(self.arguments)}
        values = self.expected.observation.values if self.non_finite else {}
        new = [array[array != given.get(name, np.nan)] for name, array in values.items()]
        return bool(new) and all(np.isnan(array).all() for array in new)


class Verifier:
    def __init__(self, original: Original, specs: Mapping[int, InputSpec]) -> None:
        self.original = original
        self.inputs = Inputs(original.module, original.function, specs)
        self._notes: list[str] = []
        try:
            self.cases = list(self._make_cases())
        except NoReferenceError:
            self.cases = []

    @property
    def typical_arguments(self) -> list[Array]:
        """For timing: arguments on which the program runs and stays finite, if any do."""
        if not self.cases:
            return self.inputs.make(next(self.inputs.styles(signed=True)))
        return min(self.cases, key=lambda case: case.non_finite).arguments

    def verify(self, module: ir.Module, kernel: backend.Kernel) -> tuple[Verification, str]:
        """Also returns what the kernel printed. Raises a VerificationError if it is wrong."""
        if not self.cases:
            reason = "the program is too long for NumPy and for the untransformed kernel"
            raise InputError.at("request", reason)
        runs = [self._judge(module, kernel, case) for case in self.cases]
        if all(case.is_all_nan for case in self.cases):
            reason = "every result is NaN, which verifies nothing; set ranges with `inputs`"
            raise InputError.at("request", reason)
        notes = list(self._notes)
        if obstacle := self.original.obstacle:
            notes.append(f"NumPy cannot evaluate the program: {obstacle}")
        if undefined := max(judgement.undefined for judgement, _ in runs):
            causes = "the clock, unset memory, an overflow or rounding alone"
            notes.append(f"values that depend on {causes} were not compared: {undefined}")
        verification = Verification(
            status="passed",
            reference="untransformed" if obstacle else "numpy",
            max_abs_error=max(judgement.max_abs_error for judgement, _ in runs),
            reason="; ".join(notes) or None,
        )
        return verification, runs[0][1]

    def _judge(
        self, module: ir.Module, kernel: backend.Kernel, case: Case
    ) -> tuple[Judgement, str]:
        try:
            observation = self.original.observe(module, kernel, case.arguments)
        except InputError as fault:
            if PREFIX in str(fault):  # A strategy may well take a program past a limit.
                raise
            self.original.observe_untransformed(case.arguments)
            raise VerificationError(f"it faults where the original does not: {fault}") from None
        judgement = case.expected.judge(observation)
        if judgement.fault:
            raise VerificationError(judgement.fault)
        return judgement, observation.stdout

    def _make_cases(self) -> Iterator[Case]:
        signed, fault = self._first_without_fault(signed=True)
        best = signed
        if signed:
            yield signed
        if not signed or signed.non_finite:
            positive, _ = self._first_without_fault(signed=False)
            if positive and (not signed or positive.non_finite < signed.non_finite):
                cause = "give NaN or infinity" if signed else "make the program fault"
                self._notes.append(f"positive inputs were used, because signed ones {cause}")
                yield (best := positive)
        if best is None:
            assert fault is not None
            # The kernel's own words, which also cover what it checks before it starts.
            self.original.observe_untransformed(
                self.inputs.make(next(self.inputs.styles(signed=True)))
            )
            raise fault
        if self.inputs.chose_sizes:
            shapes = ", ".join(str(list(argument.shape)) for argument in best.arguments)
            self._notes.append(f"the arguments' shapes were chosen as {shapes}")
        yield from self._exact_cases(best)

    def _first_without_fault(self, *, signed: bool) -> tuple[Case | None, InputError | None]:
        first_fault, tried = None, None
        for style in self.inputs.styles(signed=signed):
            arguments = self.inputs.make(style)
            if tried is not None and _are_equal(arguments, tried):
                continue
            try:
                return Case(style, arguments, self.original.expect(arguments)), None
            except InputError as fault:
                if PREFIX in str(fault):
                    raise
                first_fault, tried = first_fault or fault, arguments
        return None, first_fault

    def _exact_cases(self, best: Case) -> Iterator[Case]:
        """Whole numbers add up exactly in any order, so that one missing term shows."""
        styles = [replace(best.style, numbers="whole")]
        work = best.expected.observation.work
        sums = work.longest_sum.items() if work else ()
        load = max((terms * rounding.unit_roundoff(dtype) for dtype, terms in sums), default=0)
        if load * LARGEST_WHOLE**2 > 1:  # Such sums outgrow the whole numbers of their type.
            density = min(math.sqrt(0.5 / load), 1)
            styles += [
                replace(best.style, numbers="sparse", density=share)
                for share in sorted({density, density**2})
            ]
        for style in styles:
            arguments = self.inputs.make(style)
            if not _are_equal(arguments, best.arguments):
                with contextlib.suppress(InputError):
                    yield Case(style, arguments, self.original.expect(arguments))


def _are_equal(arguments: list[Array], others: list[Array]) -> bool:
    return all(map(np.array_equal, arguments, others))
