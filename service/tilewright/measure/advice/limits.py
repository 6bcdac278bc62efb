"""Which of the machine's two measured peaks a kernel is close to."""

from collections.abc import Iterator

from tilewright.models import Advice, Benchmark

# Below this share of both peaks, neither is what holds the kernel back.
CLOSE = 0.6


def limit(benchmark: Benchmark | None) -> Iterator[Advice]:
    if benchmark is None:
        return
    arithmetic = _share(benchmark.gflops, benchmark.peak_gflops)
    memory = _share(benchmark.gbytes_per_s, benchmark.peak_gbytes_per_s)
    if memory > arithmetic and memory >= CLOSE:
        yield Advice(
            kind="memory_bound",
            message=f"bound by memory, at {memory:.0%} of the bandwidth measured for data of this "
            "size; only moving less data helps much, by fusion or narrower types",
        )
    elif arithmetic >= CLOSE:
        yield Advice(
            kind="compute_bound",
            message=f"bound by arithmetic, at {arithmetic:.0%} of the measured peak; "
            "beyond that only more threads or narrower types help",
        )


def _share(rate: float | None, peak: float | None) -> float:
    return rate / peak if rate and peak else 0
