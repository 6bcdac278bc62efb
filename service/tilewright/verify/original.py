"""The program as written, and what it should compute from given arguments."""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from iree.compiler import ir

from tilewright import runtime
from tilewright.errors import InputError, UnverifiedError
from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.edit import symbol_name, walk
from tilewright.ir.entry import find_entry
from tilewright.ir.types import dtype_of, is_float, shape_of
from tilewright.targets import Target
from tilewright.verify import reference
from tilewright.verify.observation import PRINTED, Observation, observe_kernel, observe_reference
from tilewright.verify.reference import (
    NOT_SAMPLED,
    Array,
    Sample,
    TooSlowError,
    UnsupportedError,
    rounding,
)
from tilewright.verify.reference.native import NativeReference
from tilewright.verify.tolerance import Expected

MOST_VARIANTS = 32
# Scalar code needs a few seconds for the first, and about a minute for the second.
SAMPLED_OPERATIONS = 5e9
MOST_UNTRANSFORMED_OPERATIONS = 5e10
# A sample aims at this share of the effort that is allowed, since variants repeat it.
SAMPLE_EFFORT = 1 / 8
# Against the untransformed kernel, in roundings of the largest element per root of a term.
UNTRANSFORMED_ROUNDINGS = 8
WINOGRAD_GROWTH = 8


class Original:
    def __init__(
        self,
        module: ir.Module,
        entry: str | None,
        threads: int,
        weights: Weights = NO_WEIGHTS,
        *,
        in_tiles: bool = False,
    ) -> None:
        """`in_tiles` allows for the rounding of `winograd`."""
        self.in_tiles = in_tiles
        self.module = module
        self.weights = weights
        self.function = find_entry(module, entry)
        self.entry = symbol_name(self.function)
        self.threads = threads
        # It becomes `loops` and then `untransformed`, each time because of an obstacle.
        self.reference_name = "numpy"
        self.obstacle: str | None = None
        # How long the untransformed kernel took, once it has run.
        self.untransformed_s = math.inf
        self._sample: Sample | None = None

    @functools.cached_property
    def kernel(self) -> runtime.Kernel:
        """Compiled with no step applied."""
        return self.build(self.module)

    def build(self, module: ir.Module, target: Target | None = None) -> runtime.Kernel:
        """Compiles the program, or what steps have made of it."""
        return runtime.build(module, self.entry, self.threads, target=target, weights=self.weights)

    def observe_untransformed(self, arguments: Sequence[Array]) -> Observation:
        kernel, start = self.kernel, time.perf_counter()
        observation = observe_kernel(kernel, self.function, arguments)
        self.untransformed_s = time.perf_counter() - start
        return observation

    def expect(self, arguments: Sequence[Array], *, other_sample: bool = False) -> Expected:
        """Raises an InputError if the program faults on these arguments."""
        if self.reference_name == "numpy":
            try:
                observation, sample = self._evaluate(arguments, other_sample)
                run = functools.partial(self._observe, arguments, sample=sample)
                return Expected(observation, _noisy_runs(run))
            except UnsupportedError as error:
                self._give_up(error, "loops")
        # It stops a program that faults, with the fault's place. The loops would only stop.
        observation = self.observe_untransformed(arguments)
        if self.reference_name == "loops":
            try:
                run = functools.partial(self._observe_loops, arguments)
                exact = run(None)
                spilt = self._shifted_runs(exact, arguments) if self.in_tiles else ()
                return Expected(exact, itertools.chain(spilt, _noisy_runs(run)))
            except UnsupportedError as error:
                self._give_up(error, "untransformed")
        return Expected(observation, self._shifted_runs(observation, arguments))

    def _give_up(self, error: UnsupportedError, successor: str) -> None:
        if isinstance(error, TooSlowError) and error.operations > MOST_UNTRANSFORMED_OPERATIONS:
            reason = f"it has over {error.operations:.1g} operations, and no sample can skip them"
            raise UnverifiedError.because(reason, "check it at smaller sizes, or with fewer trips")
        self.obstacle, self.reference_name = str(error), successor

    @functools.cached_property
    def _loops(self) -> NativeReference:
        return NativeReference(self.module, self.function, self.weights)

    def _observe_loops(self, arguments: Sequence[Array], variant: int | None) -> Observation:
        evaluate = functools.partial(self._loops.evaluate, variant=variant)
        return observe_reference(evaluate, self.function, arguments)

    def _evaluate(
        self, arguments: Sequence[Array], other_sample: bool
    ) -> tuple[Observation, Sample]:
        sample = self._sample or Sample()
        is_inner = sample.is_inner != other_sample
        for order in (is_inner, not is_inner):
            observation, sample = self._largest_sample(arguments, replace(sample, is_inner=order))
            if not _lacks_an_array(observation):
                self._sample = self._sample or sample
                return observation, sample
        raise TooSlowError(observation.work.operations.total())

    def _largest_sample(
        self, arguments: Sequence[Array], sample: Sample, excess: float = math.inf
    ) -> tuple[Observation, Sample]:
        """All of the program if NumPy can do that in time, and else as much as it can."""
        try:
            return self._observe(arguments, None, sample), sample
        except TooSlowError as error:
            if error.operations < SAMPLED_OPERATIONS or error.excess > excess / 2:
                raise
            smaller = replace(sample, share=sample.share * SAMPLE_EFFORT / error.excess)
            return self._largest_sample(arguments, smaller, error.excess)

    def _observe(
        self, arguments: Sequence[Array], variant: int | None, sample: Sample
    ) -> Observation:
        def evaluate(arrays: Sequence[Array]) -> reference.Evaluation:
            return reference.evaluate(
                self.module,
                self.function,
                arrays,
                variant,
                sample,
                self.weights,
                in_tiles=self.in_tiles,
            )

        return observe_reference(evaluate, self.function, arguments)

    def _shifted_runs(
        self, first: Observation, arguments: Sequence[Array]
    ) -> Iterator[Observation]:
        """A kernel takes no noise, so all its floats get one bound, from the program's types."""
        values = [value for op in walk(self.module.operation) for value in op.operands]
        ranked = [value.type for value in values if getattr(value.type, "has_rank", False)]
        sizes = [size or 1 for type_ in ranked for size in shape_of(type_)]
        terms = max([1, *sizes, *(size for argument in arguments for size in argument.shape)])
        roundoffs = (rounding.unit_roundoff(dtype_of(v.type)) for v in values if is_float(v.type))
        share = UNTRANSFORMED_ROUNDINGS * math.sqrt(terms) * max(roundoffs, default=0)
        share *= WINOGRAD_GROWTH if self.in_tiles else 1
        yield replace(first, values={n: _shifted(n, v, share) for n, v in first.values.items()})


def _noisy_runs(run: Callable[[int], Observation]) -> Iterator[Observation]:
    for variant in range(MOST_VARIANTS):
        # Noise may trip an assertion or move an index out of bounds; such a run shows nothing.
        with contextlib.suppress(InputError, UnsupportedError):
            yield run(variant)


def _lacks_an_array(observation: Observation) -> bool:
    return any((marks == NOT_SAMPLED).all() for marks in observation.unknown.values())


def _shifted(name: str, values: Array, share: float) -> Array:
    if name == PRINTED:  # Unrelated numbers, so the largest says nothing about the others.
        return values * (1 + share)
    if not rounding.is_float(values.dtype):
        return values
    wide = rounding.widen(values)
    return np.asarray(wide + share * np.max(np.abs(wide), where=np.isfinite(wide), initial=0))
