"""Times kernels on a GPU, in turns, by CUDA events. Copies to and from the GPU are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tilewright.bench.benchmark import Bench, Exclusive, Measurement
from tilewright.bench.profile import KernelWork
from tilewright.bench.timing import Samples, in_turns
from tilewright.protocol import Benchmark
from tilewright.runtime.gpu import DeviceKernel

# Of the seconds for a whole program, its kernels get this much more to share.
PROFILE_SHARE = 0.5


@dataclass(frozen=True)
class TimedOnDevice:
    bench: Bench
    kernel: DeviceKernel
    # For a program of several kernels.
    work: Mapping[str, KernelWork]
    spared_bytes: int


@dataclass(frozen=True)
class DeviceProfile:
    """Each kernel's calls are timed by themselves, on what a whole run has left."""

    work: Mapping[str, KernelWork]
    samples: Mapping[str, Samples]

    def figures(self, name: str, whole: Benchmark) -> tuple[Benchmark, float]:
        """Those of one call, and the share of all its calls."""
        work, samples = self.work[name], self.samples[name]
        each = Samples({turn: seconds / work.calls for turn, seconds in samples.by_turn.items()})
        total_s = sum(it.median_s for it in self.samples.values())
        figures = _figures(each, sum(work.operations.values()), work.byte_count)
        return figures, samples.median_s / total_s


def benchmark_on_device(
    entries: Sequence[TimedOnDevice], seconds: float, exclusive: Exclusive
) -> tuple[list[Measurement], list[DeviceProfile]]:
    timers = {n: entry.bench.timer(entry.kernel) for n, entry in enumerate(entries)}
    measurements, profiles = [], []
    with exclusive():
        for entry, samples in zip(
            entries, in_turns(timers, seconds * len(entries)).values(), strict=True
        ):
            bench = entry.bench
            own = {name: entry.kernel.timer(*bench.values, module=name) for name in entry.work}
            profile = DeviceProfile(
                entry.work, in_turns(own, seconds * PROFILE_SHARE) if own else {}
            )
            operations, byte_count = bench.workload
            figures = _figures(samples, operations, byte_count - entry.spared_bytes)
            measurements.append(Measurement(figures, samples))
            profiles.append(profile)
    return measurements, profiles


def _figures(samples: Samples, operations: int, byte_count: int) -> Benchmark:
    return Benchmark(
        median_s=samples.median_s,
        min_s=samples.min_s,
        ci95_s=samples.ci95_s,
        samples=len(samples.by_turn),
        gflops=operations / samples.median_s / 1e9 or None,
        gbytes_per_s=byte_count / samples.median_s / 1e9 or None,
    )
