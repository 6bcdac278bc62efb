"""Times verified kernels in turns with their baselines, and relates them to the machine's peaks."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np

from tilewright.bench.numpy_peer import numpy_peer
from tilewright.bench.peaks import Peaks, watching
from tilewright.bench.profile import Profile
from tilewright.bench.restoring_timer import Arguments, SteadyTimer
from tilewright.bench.timing import Samples, Timer, in_turns, on_one_thread, python_timer
from tilewright.bench.traffic import bytes_moved, weight_bytes
from tilewright.protocol import Benchmark
from tilewright.runtime import AnyKernel, Kernel, usable_threads
from tilewright.targets import Target
from tilewright.verify.verifier import Verifier

# While inside, nothing else is timed on this machine.
Exclusive = Callable[[], AbstractContextManager[object]]
BASELINES = ("untransformed", "numpy")
# Threads can slow BLAS down, on small work or a busy machine, so NumPy gets the better of both.
NUMPY_ALONE = "numpy on one thread"
# A slow guess at scalar code, to tell whether one untransformed call fits the time.
SCALAR_OPERATIONS_PER_S = 1e9
# So many operations or bytes take hundreds of times longer than a call from Python does.
DWARFS_A_CALL = 1e8


@dataclass(frozen=True)
class Measurement:
    figures: Benchmark
    samples: Samples


class Bench:
    """What the kernels of one program share when they are timed."""

    def __init__(self, verifier: Verifier, target: Target) -> None:
        self.target = target
        self.original = verifier.original
        self.threads = usable_threads(self.original.threads)
        workload = verifier.workload
        self._values = verifier.inputs.make(workload.style)
        self._arguments = Arguments(self.original.function, self._values)
        self._work = None if workload.operations is None else Counter(workload.operations)
        weights = weight_bytes(self.original.module)
        self._bytes = (
            bytes_moved(self.original.function, self._values) + workload.result_bytes + weights
        )

    @property
    def values(self) -> list[object]:
        return self._arguments.for_call

    @property
    def workload(self) -> tuple[int, int]:
        """The operations of one call, or 0 if they are unknown, and its bytes."""
        return self._work.total() if self._work else 0, self._bytes

    def timer(self, kernel: AnyKernel, profile: Profile | None = None) -> Timer:
        timer = kernel.timer(*self.values)
        if self.target.gpu:  # It works on copies, which nothing here could restore.
            return timer
        return SteadyTimer(profile.timer(timer) if profile else timer, self._arguments)

    def timer_from_python(self, kernel: Kernel) -> Timer | None:
        """Pays for a call as NumPy does. None where that is too little to show."""
        if self._work is not None and max(self._work.total(), self._bytes) > DWARFS_A_CALL:
            return None
        call = functools.partial(kernel, *self._arguments.for_call)
        return SteadyTimer(python_timer(call), self._arguments)

    def baselines(self, seconds: float) -> dict[str, Timer]:
        timers: dict[str, Timer] = {}
        call_s = self.original.untransformed_s
        if self._work is not None:
            call_s = max(self._work.total(), self._bytes) / SCALAR_OPERATIONS_PER_S
        if call_s <= seconds / 2:
            timers["untransformed"] = self.timer(self.original.kernel)
        arrays = [buffer.array for buffer in self._arguments.buffers]
        if self._work is not None and (
            peer := numpy_peer(self.original.function, arrays, self.original.weights)
        ):
            timers["numpy"] = SteadyTimer(python_timer(peer), self._arguments)
            if self.threads > 1:
                timers[NUMPY_ALONE] = on_one_thread(timers["numpy"])
        return timers

    def new_peaks(self) -> Peaks:
        counts = self._work.most_common(1) if self._work else []
        return Peaks(counts[0][0] if counts else None, self._bytes, self.threads, self.target)

    def figures(
        self,
        samples: Samples,
        from_python: Samples,
        baselines: dict[str, Samples],
        peak: Peaks,
        spared_bytes: int,
    ) -> Benchmark:
        operations = None if self._work is None else self._work.total()
        gflops = operations / samples.median_s / 1e9 if operations else None
        gbytes_per_s = (self._bytes - spared_bytes) / samples.median_s / 1e9
        peak = replace(peak)
        peak.note_kernel(gflops, gbytes_per_s)
        # The share of whichever peak is nearer: that is the one that bounds the kernel.
        fraction, is_known = gbytes_per_s / peak.gbytes_per_s, True
        if gflops and peak.gflops:
            fraction = max(gflops / peak.gflops, fraction)
        elif operations is None or operations > self._bytes:
            is_known = False
        ours = {"untransformed": samples, "numpy": from_python, NUMPY_ALONE: from_python}
        speedups = {name: self._speedup(ours[name], theirs) for name, theirs in baselines.items()}
        if NUMPY_ALONE in speedups:
            speedups["numpy"] = min(speedups["numpy"], speedups.pop(NUMPY_ALONE))
        return Benchmark(
            median_s=samples.median_s,
            min_s=samples.min_s,
            ci95_s=samples.ci95_s,
            samples=len(samples.by_turn),
            gflops=gflops,
            gbytes_per_s=gbytes_per_s,
            peak_fraction=fraction if is_known and fraction <= 1 else None,
            peak_gflops=peak.gflops,
            peak_gbytes_per_s=peak.gbytes_per_s,
            from_python_s=from_python.median_s if "numpy" in baselines else None,
            speedup=dict.fromkeys(BASELINES) | speedups,
        )

    def _speedup(self, ours: Samples, theirs: Samples) -> float:
        typical = theirs.over(ours).value
        # Busy neighbours hurt a pool whose threads spin the most, but seldom in its best batch.
        return typical if self.threads == 1 else min(typical, theirs.min_s / ours.min_s)


@dataclass(frozen=True)
class Timed:
    bench: Bench
    kernel: Kernel
    # For a program of several kernels.
    profile: Profile | None = None
    spared_bytes: int = 0


def benchmark(entries: Sequence[Timed], seconds: float, exclusive: Exclusive) -> list[Measurement]:
    """All kernels take turns in one run, which lasts `seconds` for each."""
    benches = dict.fromkeys(entry.bench for entry in entries)
    baselines = {bench: bench.baselines(seconds) for bench in benches}
    timers: dict[object, Timer] = {}
    for n, entry in enumerate(entries):
        timers[n] = entry.bench.timer(entry.kernel, entry.profile)
        called = entry.bench.timer_from_python(entry.kernel)
        if called and "numpy" in baselines[entry.bench]:
            timers[n, "from Python"] = called
    timers |= {(bench, name): t for bench in benches for name, t in baselines[bench].items()}
    compiled = timers.keys() - {(bench, "numpy") for bench in benches}
    threads = entries[0].bench.threads
    peak = {bench: bench.new_peaks() for bench in benches}
    with exclusive(), np.errstate(all="ignore"), watching(peak.values()) as look_again:
        samples = in_turns(timers, seconds * len(entries), threads, compiled, look_again)
        for entry in entries:
            if entry.profile:
                entry.profile.look_at_peaks(threads, entry.bench.target)
    measurements = []
    for n, entry in enumerate(entries):
        bench = entry.bench
        theirs = {name: samples[bench, name] for name in baselines[bench]}
        from_python = samples.get((n, "from Python"), samples[n])
        figures = bench.figures(samples[n], from_python, theirs, peak[bench], entry.spared_bytes)
        measurements.append(Measurement(figures, samples[n]))
    return measurements
