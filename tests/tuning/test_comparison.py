import pytest

from tests.support.examples import example
from tilewright.bench.timing import Samples
from tilewright.errors import InputError
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import CompareRequest, CompareRow
from tilewright.settings import Limits
from tilewright.tuning import compare, rivals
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


def untimed(strategies, **fields):
    return compare(
        CompareRequest(**{"ir": MATMUL} | fields, strategies=strategies, benchmark=False)
    )


def sized(rows):
    return {"params": SIZES | {"M": rows}, "steps": []}


def test_different_programs_are_never_ranked():
    strategies = {"small": sized(4), "large": sized(40)}
    with pytest.raises(InputError, match="`M` is 4 in `small` and 40 in `large`"):
        untimed(strategies)
    assert untimed(strategies, params={"M": 8}).params == SIZES | {"M": 8}
    with pytest.raises(InputError, match="`M` is 8 in `small` and 9 in `large`"):
        untimed(strategies, params={"M": 8}, strategy_params={"large": {"M": 9}})


def test_ops_may_differ_only_where_the_program_does_not_use_them():
    ir = """func.func @f(%a: memref<4xf32>, %c: memref<4xf32>) {
      linalg.mine ins(%a : memref<4xf32>) outs(%c : memref<4xf32>)
      return
    }"""
    define = "def {}(A: f32(N)) -> (C: f32(N)) {{ C(n) = {}(A(n), A(n)); }}\n".format
    twice = {"ops": define("mine", "addf")}
    with pytest.raises(InputError, match="define its `ops` differently"):
        untimed({"a": twice, "b": {"ops": define("mine", "mulf")}}, ir=ir)
    more = {"ops": define("mine", "addf") + define("other", "mulf")}
    assert all(row.result for row in untimed({"a": twice, "b": more}, ir=ir).results)


def test_sizes_that_one_strategy_declares_hold_for_all():
    rows = untimed({"bare": "steps: []", "sized": sized(4)}).results
    assert [row.name for row in rows if "4x32xf32" in row.result.ir] == ["bare", "sized"]


def test_a_rival_keeps_its_own_values():
    own = {"two": {"rows": 2}, "typo": {"rows": 2, "columns": 1}}
    strategies = {"two": TILED, "four": f"params: {{rows: 4}}\n{TILED}", "typo": TILED}
    two, four, typo = untimed(strategies, params=SIZES, strategy_params=own).results
    assert "sizes: [2, 16, 1]" in two.result.strategy
    assert "sizes: [4, 16, 1]" in four.result.strategy
    assert "`columns` is used by neither" in typo.error.detail


def test_a_reply_that_cannot_be_sent_is_refused_after_one_transformation(monkeypatch):
    applied, apply = [], Transformation.apply
    monkeypatch.setattr(Transformation, "apply", lambda it: applied.append(it) or apply(it))
    monkeypatch.setattr(rivals, "limits", lambda: Limits(max_result_bytes=3000))
    with pytest.raises(InputError, match="TILEWRIGHT_MAX_RESULT_BYTES"):
        untimed({f"s{n}": "steps: []" for n in range(32)}, params=SIZES)
    assert len(applied) == 1
    assert len(untimed({"a": "steps: []", "b": "steps: []"}, params=SIZES).results) == 2
