"""Pass or fail for CI: a request's `expect`, and a strategy against its baseline."""

from dataclasses import dataclass

from tilewright.models import Benchmark, CompareResult, Expect, Expectation


@dataclass(frozen=True)
class Verdict:
    slowdown: float
    ci95: tuple[float, float]
    passed: bool


def check_expectations(expect: Expect | None, benchmark: Benchmark | None) -> list[Expectation]:
    if expect is None:
        return []
    figures = dict(benchmark or ())
    bounds = [
        ("min_gflops", expect.min_gflops, figures.get("gflops")),
        ("max_seconds", expect.max_seconds, figures.get("median_s")),
        ("min_peak_fraction", expect.min_peak_fraction, figures.get("peak_fraction")),
        *(
            (f"min_speedup.{baseline}", wanted, figures.get("speedup", {}).get(baseline))
            for baseline, wanted in expect.min_speedup.items()
        ),
    ]
    return [_check(name, wanted, measured) for name, wanted, measured in bounds if wanted]


def _check(name: str, wanted: float, measured: float | None) -> Expectation:
    is_upper = name.startswith("max_")
    passed = measured is not None and (measured <= wanted if is_upper else measured >= wanted)
    return Expectation(name=name, wanted=wanted, measured=measured, passed=passed)


def judge(comparison: CompareResult, candidate: str, baseline: str, max_slowdown: float) -> Verdict:
    """For a comparison of just these two, both of which were timed.

    The candidate fails if it is too slow in the median turn, and the run shows beyond its noise
    that it is no faster than the baseline (or than the bound, where that asks for a gain).
    """
    first, second = comparison.results
    assert {first.name, second.name} == {candidate, baseline}
    assert second.slowdown is not None and second.ci95 is not None
    slowdown, (low, high) = second.slowdown, second.ci95
    if first.name == candidate:
        slowdown, low, high = 1 / slowdown, 1 / high, 1 / low
    fails = slowdown > max_slowdown and low > min(max_slowdown, 1)
    return Verdict(slowdown, (low, high), passed=not fails)
