import pytest

from tests.support.examples import example
from tilewright.errors import InputError
from tilewright.measure.timing import Samples
from tilewright.models import CompareRequest, CompareRow
from tilewright.tuning import compare
from tilewright.tuning.comparison import rank

MATMUL = example("kernels/matmul")
SIZES = {"M": 12, "K": 32, "N": 32}
TILED = "steps: [{tile: {sizes: [$rows, 16, 1]}}, vectorize]"


def test_strategies_are_verified_and_ranked_and_an_illegal_one_is_a_row():
    strategies = {
        "wrong": "steps: [{tile: {sizes: [1, 1, 1, 1]}}]",
        "plain": "steps: []",
        "tiled": TILED,
    }
    request = CompareRequest(
        ir=MATMUL, params=SIZES | {"rows": 4}, strategies=strategies, benchmark={"seconds": 0.02}
    )
    reports = []
    first, second, wrong = compare(request, progress=reports.append).results
    assert {first.name, second.name} == {"plain", "tiled"}
    assert first.slowdown == 1 <= second.slowdown
    assert second.ci95[0] <= second.slowdown <= second.ci95[1]
    assert first.result.verification.status == second.result.verification.status == "passed"
    assert (wrong.error.status, wrong.result, wrong.slowdown) == (422, None, None)
    assert wrong.error.detail.startswith("wrong:1:")
    assert [report.fraction for report in reports] == sorted({r.fraction for r in reports})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ir": "func.func @f( {"}, "ir:1:"),
        ({"ir": MATMUL, "params": SIZES | {"rows": 4}}, "used by neither"),
        ({"ir": "func.func @main() { return }"}, "runs once and is not timed"),
    ],
)
def test_a_fault_that_is_no_strategys_fails_the_request(fields, message):
    with pytest.raises(InputError, match=message):
        compare(CompareRequest(**fields, strategies={"a": "steps: []", "b": "steps: []"}))


def test_no_clear_difference_is_said_only_where_it_is_true():
    machine = [1, 2, 1.5, 1, 2.2, 1.1, 1.9, 1.3]
    factors = {"slow": [1.1, 1.12] * 4, "best": [1] * 8, "noisy": [0.9, 1.3] * 4}
    samples = {
        name: Samples({turn: machine[turn] * factor for turn, factor in enumerate(by_turn)})
        for name, by_turn in factors.items()
    }
    rows = rank([CompareRow(name=name) for name in samples], samples)
    verdicts = [(row.name, row.no_clear_difference) for row in rows]
    assert verdicts == [("best", False), ("noisy", True), ("slow", False)]
