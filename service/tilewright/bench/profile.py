"""Each kernel's time within the runs of a whole program, and its distance from the peaks."""

import functools
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from tilewright.bench import probes
from tilewright.bench.peaks import PROBE_ERROR, share_of
from tilewright.bench.timing import Timer
from tilewright.protocol import Benchmark
from tilewright.runtime.linking import LinkedKernel
from tilewright.targets import Target

# Bandwidth is measured once for all sizes within this factor.
SIZE_STEP = 4


@dataclass(frozen=True)
class KernelWork:
    """Of one call."""

    calls: int
    operations: Mapping[str, int]
    byte_count: int
    # Weights are read once in a run, and so come from wherever all of them together fit.
    reads_mostly_weights: bool


class Profile:
    def __init__(self, kernel: LinkedKernel, work: Mapping[str, KernelWork]) -> None:
        self._kernel = kernel
        self._work = work
        # Of all a kernel's calls, in each batch of runs.
        self._shares: dict[str, list[float]] = defaultdict(list)
        self._bandwidths: dict[int, float] = {}
        self._rates: dict[str, float | None] = {}

    def timer(self, whole: Timer) -> Timer:
        """As `whole`, which must run the kernel that this is the profile of."""

        def timer(calls: int) -> float:
            with self._kernel.timing_calls() as spent:
                seconds = whole(calls)
            for name, own in spent.items():
                self._shares[name].append(own / seconds)
            return seconds

        return timer

    def look_at_peaks(self, threads: int, target: Target) -> None:
        for work in self._work.values():
            size, element = _size_class(work.byte_count), _main_element(work)
            if not work.reads_mostly_weights and size not in self._bandwidths:
                self._bandwidths[size] = probes.gbytes_per_s(size, threads, target)
            if element and element not in self._rates:
                self._rates[element] = probes.gflops(element, threads, target)

    def figures(self, name: str, whole: Benchmark) -> tuple[Benchmark, float]:
        """Those of one call, and the share of all its calls."""
        work = self._work[name]
        share = statistics.median(self._shares[name])
        # The whole's time leaves out what other processes took, which a kernel's own clock cannot.
        median_s = max(share * whole.median_s / work.calls, 1e-9)
        gflops = sum(work.operations.values()) / median_s / 1e9 or None
        gbytes_per_s = work.byte_count / median_s / 1e9 or None
        peak_gflops = self._rates.get(_main_element(work) or "")
        if peak_gflops and whole.peak_gflops and _main_element(work) == self._most_used:
            peak_gflops = max(peak_gflops, whole.peak_gflops)
        if gflops and peak_gflops and peak_gflops < gflops <= PROBE_ERROR * peak_gflops:
            peak_gflops = gflops
        bandwidth = self._bandwidths.get(_size_class(work.byte_count))
        bandwidth = whole.peak_gbytes_per_s if work.reads_mostly_weights else bandwidth
        shares = [share_of(gflops, peak_gflops), share_of(gbytes_per_s, bandwidth)]
        # Its data may well be in a nearer cache than the probe's, and then that peak says nothing.
        fraction = max((it for it in shares if 0 < it <= 1), default=None)
        figures = Benchmark(
            median_s=median_s,
            min_s=median_s,
            ci95_s=(median_s, median_s),
            samples=len(self._shares[name]),
            gflops=gflops,
            gbytes_per_s=gbytes_per_s if shares[1] <= 1 else None,
            peak_fraction=fraction if shares[0] <= 1 else None,
            peak_gflops=peak_gflops,
            peak_gbytes_per_s=bandwidth,
        )
        return figures, share

    @functools.cached_property
    def _most_used(self) -> str | None:
        total = Counter[str]()
        for work in self._work.values():
            total.update({element: work.calls * n for element, n in work.operations.items()})
        return next((element for element, _ in total.most_common(1)), None)


def _main_element(work: KernelWork) -> str | None:
    return max(work.operations, key=work.operations.__getitem__, default=None)


def _size_class(byte_count: int) -> int:
    size = 1 << 12
    while size * SIZE_STEP <= byte_count:
        size *= SIZE_STEP
    return size
