"""Verifies kernels of one program: each value must be compared in some case, and agree in all."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from tilewright.errors import InputError, LimitError, UnverifiedError, VerificationError
from tilewright.ir.tags import describe
from tilewright.protocol import InputSpec, Verification
from tilewright.verify.cases import Case, Cases
from tilewright.verify.draws import SIGNED
from tilewright.verify.inputs import Inputs, Style
from tilewright.verify.observation import Runnable, observe_kernel
from tilewright.verify.original import Original
from tilewright.verify.reference import NOT_SAMPLED, Array
from tilewright.verify.reference.rounding import unit_roundoff
from tilewright.verify.tolerance import Judgement
from tilewright.verify.widening import widened, widened_weights

# How many further cases may be drawn for values that rounding alone decided so far.
FURTHER_CASES = 3
# A sum of n terms may be off by n²u/2 terms. From here on, one missing term could hide.
HIDING_TERMS = 1 / 8


@dataclass(frozen=True)
class Workload:
    """For timing: how to make arguments on which the program stays finite, and what it does."""

    style: Style
    # By element type. None if the reference does not count them.
    operations: dict[str, int] | None
    result_bytes: int


class Verifier:
    def __init__(self, original: Original, specs: Mapping[int, InputSpec]) -> None:
        self.original = original
        self.inputs = Inputs(original.module, original.function, specs)
        self._specs = specs

    @functools.cached_property
    def cases(self) -> Cases:
        return Cases(self.original, self.inputs)

    @functools.cached_property
    def workload(self) -> Workload:
        try:
            best = self.cases.best
        except UnverifiedError:
            return Workload(next(self.inputs.styles(self.inputs.all_in(SIGNED))), None, 0)
        values = best.expected.observation.values
        results = sum(it.nbytes for name, it in values.items() if name.startswith("result"))
        operations = None if self.original.obstacle else dict(best.work.operations)
        return Workload(best.style, operations, results)

    def verify(
        self, module: ir.Module | None, kernel: Runnable, *, once: bool = False
    ) -> tuple[Verification, str]:
        """Also returns what the kernel printed. `module` is what it was compiled from, if one.

        `once` is for a program whose kernels are each verified: one run checks how they are joined.
        Raises a VerificationError if it is wrong, and an UnverifiedError if that cannot be told.
        """
        cases = [self.cases.best] if once else self.cases.usual
        self._check_meaning(cases)
        judgements = [self._judge(kernel, case, pools=once) for case in cases]
        for number in range(FURTHER_CASES):
            if _always_open(judgements) and (case := self.cases.further(number)):
                judgements.append(self._judge(kernel, case, pools=once))
        notes, left_open = [*self.cases.notes, *self._gaps()], _always_open(judgements)
        for name in dict.fromkeys(name for each in judgements for name in each.noisy):
            notes.append(f"{name} of the whole agrees to within the noise of its quantization")
        if len(judgements) > len(cases):
            notes.append("rounding alone decided some values, so further inputs were drawn")
        if module is not None and (left_open or self._may_hide_a_term(cases, judgements)):
            left_open = self._check_widened(module, left_open)
        for name, mask in left_open.items():
            raise UnverifiedError.because(
                f"rounding alone decides {_some(name, mask)}, on all the inputs that were tried",
                "give `inputs` (`--input`) on which the program is stable",
            )
        verification = Verification(
            status="passed",
            reference=self.original.reference_name,
            max_abs_error=max(judgement.max_abs_error for judgement in judgements),
            reason="; ".join(notes) or None,
        )
        return verification, judgements[0].stdout

    def _judge(self, kernel: Runnable, case: Case, *, pools: bool = False) -> Judgement:
        try:
            observation = observe_kernel(kernel, self.original.function, case.arguments)
        except LimitError:  # A strategy may well take a program past a limit.
            raise
        except InputError as fault:
            self.original.observe_untransformed(case.arguments)
            raise VerificationError(f"it faults where the original does not: {fault}") from None
        judgement = case.expected.judge(observation, pools=pools)
        if judgement.fault:
            raise VerificationError(judgement.fault)
        return judgement

    def _check_meaning(self, cases: list[Case]) -> None:
        """Refuses a program that has a value which says nothing in any case."""
        best = self.cases.best
        observation = best.expected.observation
        undefined = [
            {name: marks > NOT_SAMPLED for name, marks in case.expected.observation.unknown.items()}
            for case in cases
        ]
        for name, mask in _in_all(undefined).items():
            self.original.observe_untransformed(best.arguments)  # A fault would say more.
            cause = observation.causes[int(observation.unknown[name][mask].max())]
            place = f" ({describe(cause.op)})" if cause.op else ""
            raise UnverifiedError.because(
                f"{_some(name, mask)} may be anything: that depends on {cause.what}{place}",
                "fill what the program reads, or give `inputs` (`--input`) on which it is defined",
            )
        for name in best.meaningless:
            if all(name in case.meaningless for case in cases):
                raise UnverifiedError.because(
                    f"{name} is NaN or infinite throughout, on all the inputs that were tried",
                    "give `inputs` a `range` on which it is finite (`--input '0.range=[1,2]'`)",
                )

    def _gaps(self) -> Iterable[str]:
        best = self.cases.best
        if self.original.reference_name == "untransformed":
            yield f"only the steps were checked, and not the back end: {self.original.obstacle}"
        values, unknown = best.expected.observation.values, best.expected.observation.unknown
        for name, marks in unknown.items():
            if left_out := np.count_nonzero(marks == NOT_SAMPLED):
                share = f"{values[name].size - left_out} of the {values[name].size} elements"
                yield f"the work is so large that {name} was compared on a sample: {share}"

    def _may_hide_a_term(self, cases: list[Case], judgements: list[Judgement]) -> bool:
        work, reference = self.cases.best.work, self.original.reference_name
        if any(work.operations[half] for half in ("f16", "bf16")) or reference == "untransformed":
            return True
        pairs = zip(cases, judgements, strict=False)
        if any(it.is_exact for case, it in pairs if case.style.numbers == "whole"):
            return False
        sums = work.longest_sum.items()
        return reference == "loops" or any(
            terms**2 * unit_roundoff(dtype) / 2 > HIDING_TERMS and dtype != np.float64
            for dtype, terms in sums
        )

    def _check_widened(self, module: ir.Module, left_open: dict[str, Array]) -> dict[str, Array]:
        """The same steps on f64, where rounding hides nothing. Returns what is still open."""
        twin, wide_module = self._twin, widened(module)
        if twin is None or wide_module is None:
            return left_open
        try:
            kernel = twin.original.build(wide_module)
            case = twin.cases.best
            judgement = twin._judge(kernel, case)
        except VerificationError as error:
            raise VerificationError(f"with all floats widened to f64, {error}") from None
        except LimitError as error:
            reason = f"its sums are checked in f64, and then {error.diagnostics[0].message}"
            raise UnverifiedError.because(reason, "accumulate in a wider type") from None
        return _in_all([left_open, judgement.open])

    @functools.cached_property
    def _twin(self) -> "Verifier | None":
        original = self.original
        module = widened(original.module)
        if module is None:
            return None
        weights = widened_weights(original.weights)
        wide = Original(
            module, original.entry, original.threads, weights, in_tiles=original.in_tiles
        )
        return Verifier(wide, self._specs)


def _always_open(judgements: list[Judgement]) -> dict[str, Array]:
    return _in_all([judgement.open for judgement in judgements])


def _in_all(masks: list[dict[str, Array]]) -> dict[str, Array]:
    """The elements that each of the cases marks."""
    common = {}
    for name, first in masks[0].items():
        if all(name in others for others in masks):
            alike = (others[name] for others in masks if others[name].shape == first.shape)
            if (mask := functools.reduce(np.logical_and, alike)).any():
                common[name] = mask
    return common


def _some(name: str, mask: Array) -> str:
    count, first = np.count_nonzero(mask), np.argwhere(mask)[0].tolist()
    if count == mask.size:
        return name
    return f"{name} at {first}" + (f" and {count - 1} more places" if count > 1 else "")
