"""Times a kernel that updates its arguments without letting their values run away."""

from collections.abc import Sequence

import numpy as np
from iree.compiler import ir

from tilewright.bench.timing import Timer
from tilewright.errors import InputError
from tilewright.ir.edit import body
from tilewright.verify.buffers import Buffer, call_arguments
from tilewright.verify.reference import Array
from tilewright.verify.reference.rounding import is_float, limits_of


class Arguments:
    """One set of buffers for all that is timed on a program, so that all find the same caches."""

    def __init__(self, function: ir.Operation, values: Sequence[Array]) -> None:
        parameters: list[ir.Value] = list(body(function).arguments)
        self.buffers = [Buffer(a, value.type) for a, value in zip(values, parameters, strict=True)]
        self.for_call = call_arguments(self.buffers, parameters)
        self._values = values
        self._written: set[int] = set()

    def note_writes(self) -> None:
        for n, buffer in enumerate(self.buffers):
            if not np.array_equal(buffer.array, self._values[n]):
                self._written.add(n)

    def restore(self) -> None:
        for n in self._written:
            self.buffers[n].array[...] = self._values[n]

    def count_abnormal(self) -> int:
        """Infinities, NaN and subnormal numbers, on which arithmetic may take another time."""
        count = 0
        for array in (self.buffers[n].array for n in self._written):
            if is_float(array.dtype):
                size = np.abs(array)
                normal = np.isfinite(size) & (size >= limits_of(array.dtype).smallest_normal)
                count += int(np.count_nonzero(~normal & (size != 0)))
        return count


class SteadyTimer:
    """A `Timer` that restores the arguments, off the clock, before they drift or cause a fault."""

    def __init__(self, timer: Timer, arguments: Arguments) -> None:
        self._timer = timer
        self._arguments = arguments
        # How many calls in a row are known to be safe, and whether twice as many may be.
        self._streak = 0
        self._may_grow = True
        self._abnormal = 0

    def __call__(self, calls: int) -> float:
        if not self._streak:
            seconds, self._streak = self._run(1), 1
            self._arguments.note_writes()
            self._abnormal = self._arguments.count_abnormal()
            if calls == 1:
                return seconds
        # By doubling, because a value that shrinks passes through the subnormals and then is 0.
        while self._may_grow and self._streak < calls:
            self._may_grow = self._is_safe(2 * self._streak)
            self._streak *= 2 if self._may_grow else 1
        starts = range(0, calls, self._streak)
        return sum(self._run(min(self._streak, calls - start)) for start in starts)

    def _is_safe(self, calls: int) -> bool:
        try:
            self._run(calls)
        except InputError:
            return False
        return self._arguments.count_abnormal() <= self._abnormal

    def _run(self, calls: int) -> float:
        self._arguments.restore()
        return self._timer(calls)
