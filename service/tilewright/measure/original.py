"""The program as written, and what it should compute from given arguments."""

import contextlib
import functools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from iree.compiler import ir

from tilewright import backend
from tilewright.errors import InputError
from tilewright.ir.edit import symbol_name, walk
from tilewright.ir.entry import find_entry
from tilewright.ir.types import dtype_of, is_float, shape_of
from tilewright.measure.inputs import SEED
from tilewright.measure.observation import PRINTED, Observation, observe_kernel, observe_reference
from tilewright.measure.reference import Array, UnsupportedError, rounding
from tilewright.measure.tolerance import Expected

MOST_VARIANTS = 32
# Scalar code needs about a minute for this many.
MOST_UNTRANSFORMED_OPERATIONS = 5e10
# Against the untransformed kernel, in roundings of the largest element per root of a term.
UNTRANSFORMED_ROUNDINGS = 8


class NoReferenceError(Exception):
    """Neither NumPy nor the untransformed kernel would finish in time."""


class Original:
    def __init__(self, module: ir.Module, entry: str | None, threads: int) -> None:
        self.module = module
        self.function = find_entry(module, entry)
        self.entry = symbol_name(self.function)
        self.threads = threads
        # Why NumPy cannot be the reference, once that has turned out.
        self.obstacle: str | None = None
        # How long the untransformed kernel took, once it has run.
        self.untransformed_s = math.inf
        declared = (op for op in walk(module.operation) if op.name == "memref.global")
        self._has_state = any("constant" not in op.attributes for op in declared)

    @functools.cached_property
    def kernel(self) -> backend.Kernel:
        """Compiled with no step applied."""
        return backend.build(self.module, self.entry, self.threads)

    def observe(
        self, module: ir.Module, kernel: backend.Kernel, arguments: Sequence[Array]
    ) -> Observation:
        """Runs a kernel of `module` as if for the first time."""
        if self._has_state:
            kernel = backend.build(module, self.entry, self.threads)
        return observe_kernel(kernel, self.function, arguments)

    def observe_untransformed(self, arguments: Sequence[Array]) -> Observation:
        kernel, start = self.kernel, time.perf_counter()
        observation = self.observe(self.module, kernel, arguments)
        self.untransformed_s = time.perf_counter() - start
        return observation

    def expect(self, arguments: Sequence[Array]) -> Expected:
        """Raises an InputError if the program faults on these arguments."""
        if self.obstacle is None:
            try:
                observation = observe_reference(self.module, self.function, arguments)
            except UnsupportedError as error:
                if error.operations > MOST_UNTRANSFORMED_OPERATIONS:
                    raise NoReferenceError from None
                self.obstacle = str(error)
            else:
                return Expected(observation, self._noisy_runs(arguments))
        observation = self.observe_untransformed(arguments)
        return Expected(observation, self._shifted_runs(observation, arguments))

    def _noisy_runs(self, arguments: Sequence[Array]) -> Iterator[Observation]:
        noise = np.random.default_rng(SEED)
        for _ in range(MOST_VARIANTS):
            # Noise may trip an assertion or move an index out of bounds; such a run shows nothing.
            with contextlib.suppress(InputError, UnsupportedError):
                yield observe_reference(self.module, self.function, arguments, noise)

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
        yield replace(first, values={n: _shifted(n, v, share) for n, v in first.values.items()})
        if first.stdout:  # Printed numbers that change from run to run come from the clock.
            printed, again = first.values[PRINTED], self.observe_untransformed(arguments)
            if again.values[PRINTED].shape == printed.shape:
                printed = np.where(again.values[PRINTED] == printed, printed, np.nan)
                yield replace(first, values=first.values | {PRINTED: printed})


def _shifted(name: str, values: Array, share: float) -> Array:
    if name == PRINTED:  # Unrelated numbers, so the largest says nothing about the others.
        return values * (1 + share)
    if not rounding.is_float(values.dtype):
        return values
    wide = rounding.widen(values)
    return np.asarray(wide + share * np.max(np.abs(wide), where=np.isfinite(wide), initial=0))
