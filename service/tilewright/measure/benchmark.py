"""Times verified kernels in turns with their baselines, and relates them to the machine's peaks."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from tilewright.backend import Kernel
from tilewright.measure.numpy_peer import numpy_peer
from tilewright.measure.peaks import Peaks, watching
from tilewright.measure.steady import Arguments, SteadyTimer
from tilewright.measure.timing import Samples, Timer, in_turns, python_timer
from tilewright.measure.verification import Verifier
from tilewright.models import Benchmark

# While inside, nothing else is timed on this machine.
Exclusive = Callable[[], AbstractContextManager[object]]
BASELINES = ("untransformed", "numpy")
# A slow guess at scalar code, to tell whether one untransformed call fits the time.
SCALAR_OPERATIONS_PER_S = 1e9


@dataclass(frozen=True)
class Measurement:
    figures: Benchmark
    samples: Samples


class Bench:
    """What the kernels of one program share when they are timed."""

    def __init__(self, verifier: Verifier) -> None:
        self.original = verifier.original
        self._values = verifier.typical_arguments
        self._arguments = Arguments(self.original.function, self._values)
        outcome = verifier.cases[0].expected.observation if verifier.cases else None
        self._work = outcome.work if outcome else None
        values = outcome.values.items() if outcome else ()
        results = [a for name, a in values if name.startswith("result")]
        self._bytes = sum(array.nbytes for array in (*self._values, *results))

    def timer(self, kernel: Kernel) -> Timer:
        return SteadyTimer(kernel.timer(*self._arguments.for_call), self._arguments)

    def baselines(self, seconds: float) -> dict[str, Timer]:
        timers: dict[str, Timer] = {}
        call_s = self.original.untransformed_s
        if self._work:
            call_s = max(self._work.operations.total(), self._bytes) / SCALAR_OPERATIONS_PER_S
        if call_s <= seconds / 2:
            timers["untransformed"] = self.timer(self.original.kernel)
        arrays = [buffer.array for buffer in self._arguments.buffers]
        if self._work and (peer := numpy_peer(self.original.function, arrays)):
            timers["numpy"] = SteadyTimer(python_timer(peer), self._arguments)
        return timers

    def new_peaks(self) -> Peaks:
        counts = self._work.operations.most_common(1) if self._work else []
        return Peaks(counts[0][0] if counts else None, self._bytes, self.original.threads)

    def figures(self, samples: Samples, baselines: dict[str, Samples], peak: Peaks) -> Benchmark:
        operations = self._work.operations.total() if self._work else None
        gflops = operations / samples.median_s / 1e9 if operations else None
        gbytes_per_s = self._bytes / samples.median_s / 1e9
        # The share of whichever peak is nearer: that is the one that bounds the kernel.
        fraction: float | None = gbytes_per_s / peak.gbytes_per_s
        if gflops and peak.gflops:
            fraction = max(gflops / peak.gflops, gbytes_per_s / peak.gbytes_per_s)
        elif operations is None or operations > self._bytes:
            fraction = None
        speedups = {name: baseline.over(samples).value for name, baseline in baselines.items()}
        return Benchmark(
            median_s=samples.median_s,
            min_s=samples.min_s,
            ci95_s=samples.ci95_s,
            samples=len(samples.by_turn),
            gflops=gflops,
            gbytes_per_s=gbytes_per_s,
            peak_fraction=fraction,
            peak_gflops=peak.gflops,
            peak_gbytes_per_s=peak.gbytes_per_s,
            speedup=dict.fromkeys(BASELINES) | speedups,
        )


def benchmark(
    kernels: Sequence[tuple[Bench, Kernel]], seconds: float, exclusive: Exclusive
) -> list[Measurement]:
    """All kernels take turns in one run, which lasts `seconds` for each."""
    benches = dict.fromkeys(bench for bench, _ in kernels)
    baselines = {bench: bench.baselines(seconds) for bench in benches}
    timers: dict[object, Timer] = {
        n: bench.timer(kernel) for n, (bench, kernel) in enumerate(kernels)
    }
    timers |= {(bench, name): t for bench in benches for name, t in baselines[bench].items()}
    compiled = timers.keys() - {(bench, "numpy") for bench in benches}
    threads = kernels[0][0].original.threads
    peak = {bench: bench.new_peaks() for bench in benches}
    with exclusive(), np.errstate(all="ignore"), watching(peak.values()) as look_again:
        samples = in_turns(timers, seconds * len(kernels), threads, compiled, look_again)
    measurements = []
    for n, (bench, _) in enumerate(kernels):
        theirs = {name: samples[bench, name] for name in baselines[bench]}
        measurements.append(Measurement(bench.figures(samples[n], theirs, peak[bench]), samples[n]))
    return measurements
