import pytest

from tilewright.bench.gates import check_expectations, judge
from tilewright.protocol import Benchmark, CompareResult, CompareRow, Expect


def test_each_expectation_is_judged_and_a_null_figure_fails():
    figures = Benchmark(
        median_s=2, min_s=1, ci95_s=(1, 3), samples=9, gflops=10, speedup={"numpy": 0.8}
    )
    expect = Expect(min_gflops=10, max_seconds=1, min_peak_fraction=0.1, min_speedup={"numpy": 0.7})
    assert [(e.name, e.measured, e.passed) for e in check_expectations(expect, figures)] == [
        ("min_gflops", 10, True),
        ("max_seconds", 2, False),
        ("min_peak_fraction", None, False),
        ("min_speedup.numpy", 0.8, True),
    ]
    assert not any(expectation.passed for expectation in check_expectations(expect, None))


def test_a_missing_figure_has_its_reason():
    figures = Benchmark(median_s=2, min_s=1, ci95_s=(1, 3), samples=9)
    expect = Expect(min_gflops=1, min_peak_fraction=1, min_speedup={"numpy": 1, "untransformed": 1})
    causes = ["no arithmetic", "no known peak", "no NumPy counterpart", "more seconds"]
    for expectation, cause in zip(check_expectations(expect, figures), causes, strict=True):
        assert cause in expectation.reason
    assert "turned off" in check_expectations(expect, None)[0].reason
    assert "run once" in check_expectations(expect, None, is_main=True)[0].reason
    assert check_expectations(Expect(max_seconds=1), figures)[0].reason is None


@pytest.mark.parametrize(
    ("slower", "slowdown", "ci95", "bound", "passed"),
    [
        ("new", 1.3, (1.05, 1.5), 1.1, False),
        ("new", 1.05, (1.04, 1.06), 1.1, True),
        ("new", 1.15, (0.9, 1.4), 1.1, True),
        ("old", 1.3, (1.2, 1.4), 1.1, True),
        ("old", 1.1, (1.05, 1.15), 0.5, False),
    ],
)
def test_a_gate_fails_on_a_slowdown_that_is_more_than_noise(slower, slowdown, ci95, bound, passed):
    faster = CompareRow(name="old" if slower == "new" else "new", slowdown=1, ci95=(1, 1))
    rows = [faster, CompareRow(name=slower, slowdown=slowdown, ci95=ci95)]
    verdict = judge(CompareResult(results=rows), "new", "old", bound)
    assert verdict.passed == passed
    assert verdict.slowdown == pytest.approx(slowdown if slower == "new" else 1 / slowdown)
