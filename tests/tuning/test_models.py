import json
import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import tilewright
from tests.support.commands import tilewright as command
from tests.support.networks import layers
from tilewright import workshop
from tilewright.frontends.weights import save
from tilewright.protocol import TuneRequest
from tilewright.protocol.parts import Findings
from tilewright.tuning import models, search, tune
from tilewright.tuning.budgets import divide
from tilewright.workshop import winners

TEXT, WEIGHTS = layers([48, 64, 32])
FIRST, SECOND = "matmul_relu_8x64x48", "matmul_relu_8x32x64"
OTHER_STEPS = "version: 1\nsteps:\n  - tile: {match: linalg.matmul, sizes: [2]}\n"

pytestmark = pytest.mark.usefixtures("cache_dir")


@pytest.fixture
def tuned_with(monkeypatch):
    """Tunes as if each search found OTHER_STEPS, and the final measured the given speed-ups."""

    def search_alone(request, *_):
        kernels = [SimpleNamespace(name=request.kernel, strategy=OTHER_STEPS)]
        return SimpleNamespace(trials=[], result=SimpleNamespace(kernels=kernels))

    def run(whole, first, second, crew=None):
        monkeypatch.setattr(models, "_speedups", lambda *_: (whole, {FIRST: first, SECOND: second}))
        return tune(TuneRequest(ir=TEXT, weights=WEIGHTS, budget_s=1), crew=crew)

    monkeypatch.setattr(search, "_tune_whole", search_alone)
    monkeypatch.setattr(models, "divide", lambda shares, *_: shares)
    return run


def tuned_kernels(result):
    return [it.name for it in result.kernels if it.strategy == OTHER_STEPS]


def test_the_budget_goes_to_the_largest_shares():
    shares = {"a": 0.1, "b": 0.6, "c": 0.29, "d": 0.01}
    assert list(divide(shares, 60)) == ["b", "c", "a"]
    assert list(divide(shares, -1)) == ["b"]


def test_all_workers_end_at_once_and_more_of_them_reach_more_kernels():
    shares = {"a": 0.4, "b": 0.3, "c": 0.2, "d": 0.1}
    assert list(divide(shares, 20)) == ["a", "b", "c"]
    budgets = divide(shares, 20, workers=2)
    assert list(budgets) == ["a", "b", "c", "d"]
    assert list(budgets.values()) == pytest.approx([16, 12, 8, 4])
    assert divide({"a": 1}, 20, workers=3) == {"a": 20}


def test_other_workers_winners_count_and_one_that_never_answers_is_named(tuned_with, monkeypatch):
    crew = Mock(size=lambda: 2, begun=lambda _: [])
    crew.findings.return_value = {SECOND: Findings(has_ended=True, steps=OTHER_STEPS)}
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 1000 * crew.findings.called)
    monkeypatch.setattr(models, "time", clock)
    tuned = tuned_with(1.1, 1.2, 1.2, crew)
    assert {part.kernel for part in crew.hand_out.call_args.args[0]} == {FIRST, SECOND}
    assert tuned_kernels(tuned.result) == [SECOND]
    assert [(it.params["kernel"], "in time" in it.error) for it in tuned.trials] == [(FIRST, True)]
    crew.call_off.assert_called_once()


def test_auto_uses_the_winners_in_other_models_and_says_so(tuned_with):
    assert tuned_kernels(tuned_with(1.1, 1.2, 1.01).result) == [FIRST]
    text, weights = layers([48, 64, 16], seed=1)
    result = tilewright.transform(text, weights=weights)
    assert tuned_kernels(result) == [FIRST]
    assert result.remarks == [f"`auto` uses the steps that `tune` remembered for {FIRST}"]
    for other in (
        {"threads": 2},
        {"target": "neoverse-n1"},
        {"strategy": {"kernels": {"*": "gemm"}}},
    ):
        assert not tilewright.transform(text, weights=weights, **other).remarks


def test_a_real_search_names_the_ops_of_each_program_that_it_is_used_in(monkeypatch):
    def smallest_sizes(self, space):
        other = {name: values[0] for name, values in space.choices.items()}
        self.trials.run(other, space.request(other))

    monkeypatch.setattr(search._Search, "explore", smallest_sizes)
    monkeypatch.setattr(models, "divide", lambda *_: {FIRST: 1})
    monkeypatch.setattr(models, "_speedups", lambda *_: (1.1, {FIRST: 1.2}))
    tuned = tune(TuneRequest(ir=TEXT, weights=WEIGHTS, budget_s=1))
    assert [it.error for it in tuned.trials] == [None]
    own = tuned.result.kernels[0].strategy
    assert "name: p0" in own

    renamed = tilewright.transform(TEXT.replace("%p0", "%product"), weights=WEIGHTS)
    assert renamed.remarks == [f"`auto` uses the steps that `tune` remembered for {FIRST}"]
    assert renamed.kernels[0].strategy == own.replace("p0", "product")


def test_a_slower_whole_is_neither_returned_nor_remembered(tuned_with):
    assert not tuned_kernels(tuned_with(0.99, 1.2, 1.2).result)
    assert not winners.recall(workshop.current())


def test_steps_that_no_longer_apply_give_way(tuned_with):
    tuned_with(1.1, 1.2, 1)
    ((key, winner),) = winners.recall(workshop.current()).items()
    winner.strategy = OTHER_STEPS.replace("matmul", "dot")
    winners.remember(workshop.current(), {key: winner})
    (remark,) = tilewright.transform(TEXT, weights=WEIGHTS).remarks
    assert remark.startswith(f"`auto` does without the steps that `tune` remembered for {FIRST}")


def test_a_command_uses_the_winners_of_a_python_caller(tuned_with, tmp_path):
    tuned_with(1.1, 1.2, 1)
    text, weights = layers([48, 64, 16], seed=1)
    (tmp_path / "other.mlir").write_text(text)
    save(weights, tmp_path / "weights")
    outcome = command("transform", tmp_path / "other.mlir", "--weights", tmp_path / "weights")
    assert f"`auto` uses the steps that `tune` remembered for {FIRST}" in outcome.stderr


def test_winners_go_through_a_file(tuned_with, tmp_path):
    file = tmp_path / "tuned.json"
    assert "run `tune` on a model first" in command("cache", "export", file).stderr
    tuned_with(1.1, 1.2, 1)
    command("cache", "export", file)
    (written,) = json.loads(file.read_text())["winners"].values()
    assert (written["kernel"], written["speedup"]) == (FIRST, 1.2)
    command("cache", "clear")
    command("cache", "import", file)
    assert tuned_kernels(tilewright.transform(TEXT, weights=WEIGHTS)) == [FIRST]
    file.write_text("{}")
    assert "winners Field required" in command("cache", "import", file).stderr
    assert command("cache", "export", file).exit_code == 2
