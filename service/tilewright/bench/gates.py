"""Pass or fail for CI: a request's `expect`, and a strategy against its baseline."""

from dataclasses import dataclass

from tilewright.protocol import Benchmark, CompareResult, Expect, Expectation

_NEVER_TIMED = "a function with neither arguments nor results is run once, and not timed"
_WHY_MISSING = {
    "min_gflops": "no arithmetic was counted in this program; bound `max_seconds` instead",
    "min_peak_fraction": "this program's arithmetic was not counted, or its type has no known peak",
    "min_speedup.numpy": "this program has no NumPy counterpart to time",
    "min_speedup.untransformed": (
        "one untransformed call would take over half of the benchmark's time; give it more seconds"
    ),
}


@dataclass(frozen=True)
class Verdict:
    slowdown: float
    ci95: tuple[float, float]
    passed: bool


def check_expectations(
    expect: Expect | None,
    benchmark: Benchmark | None,
    *,
    is_main: bool = False,
    is_emulated: bool = False,
) -> list[Expectation]:
    """`is_main`: the function has neither arguments nor results."""
    bounds = expect.bounds() if expect else {}
    if benchmark is None:
        reason = _NEVER_TIMED if is_main else "the benchmark is turned off"
        reason = "emulated code is never timed" if is_emulated else reason
        return [_check(name, wanted, None, reason) for name, wanted in bounds.items()]
    figures = {
        "min_gflops": benchmark.gflops,
        "max_seconds": benchmark.median_s,
        "min_peak_fraction": benchmark.peak_fraction,
        **{f"min_speedup.{name}": value for name, value in benchmark.speedup.items()},
    }
    return [
        _check(name, wanted, figures.get(name), _WHY_MISSING.get(name))
        for name, wanted in bounds.items()
    ]


def _check(name: str, wanted: float, measured: float | None, if_missing: str | None) -> Expectation:
    if measured is None:
        return Expectation(name=name, wanted=wanted, measured=None, passed=False, reason=if_missing)
    passed = measured <= wanted if name.startswith("max_") else measured >= wanted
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
