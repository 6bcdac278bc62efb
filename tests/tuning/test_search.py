import itertools
import math
import types

import pytest

from tests.support.examples import example
from tilewright import pipeline
from tilewright.bench import timing
from tilewright.bench.benchmark import Bench
from tilewright.errors import InputError
from tilewright.protocol import TransformRequest, TuneRequest
from tilewright.tuning import search, trials, tune
from tilewright.tuning.sampling import Sampler
from tilewright.tuning.spaces import space_of

MATMUL = example("kernels/matmul")
SIZES = {"M": 8, "K": 8, "N": 16}
SEARCH = """
params: {rows: 2}
search: {rows: ROWS}
steps: [{tile: {sizes: [$rows, 16, 1]}}, vectorize]
"""


def request(rows, **fields):
    return TuneRequest(ir=MATMUL, params=SIZES, strategy=SEARCH.replace("ROWS", rows), **fields)


@pytest.fixture
def pretend(monkeypatch):
    """Makes a kernel's time a function of its tile's rows and of how often it has been timed."""

    def install(seconds):
        def timer(_, kernel, profile=None):
            rows = next((n for n in (8, 4, 2) if f"vector<{n}x16xf32>" in kernel.ir), None)
            made[rows] = attempt = made.get(rows, 0) + 1
            return lambda calls: calls * seconds(rows, attempt) if rows else calls * 1e-2

        made = {}
        monkeypatch.setattr(Bench, "timer", timer)
        for module in (timing, trials):
            monkeypatch.setattr(module, "uninterrupted", lambda timer, _: timer)
        monkeypatch.setattr(search, "MOST_FINAL_S", 0.01)

    return install


def test_the_best_is_returned_as_a_plain_strategy_and_the_rest_are_dropped_with_reasons(pretend):
    pretend(lambda rows, _: {2: 2e-4, 4: 1e-4, 8: 9e-4}[rows])
    reports = []
    result = tune(request("[-1, 2, 4, 8]"), progress=reports.append)
    tried = {trial.params["rows"]: trial for trial in result.trials}
    assert len(result.trials) == 4 and tried[4].median_s == pytest.approx(1e-4)
    assert tried[8].error.startswith("dropped early") and "-1" in tried[-1].error
    assert "sizes: [4, 16, 1]" in result.strategy and "search" not in result.strategy
    again = pipeline.transform(TransformRequest(ir=MATMUL, params=SIZES, strategy=result.strategy))
    assert again.ir == result.result.ir
    assert "[2, 16, 1]" in reports[0].best_strategy and reports[-1].best_strategy == result.strategy


def test_a_candidate_that_was_only_lucky_loses_the_final_to_the_start(pretend):
    pretend(lambda rows, attempt: 2e-4 if rows == 2 else 1e-4 if attempt == 1 else 3e-4)
    assert "sizes: [2, 16, 1]" in tune(request("[2, 4]")).strategy


def test_the_search_ends_before_its_budget_does(monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(search, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    result = tune(request("[1, 2, 3, 4, 5, 6, 7, 8]", budget_s=10))
    assert 1 < len(result.trials) < 8 and next(clock) <= 10 + 1
    assert result.result.verification.status == "passed" and result.result.benchmark


def test_a_space_without_a_legal_candidate_reports_why():
    illegal = SEARCH.replace("16, 1]", "1, 1, 1]").replace("ROWS", "[2, 4]")
    with pytest.raises(InputError, match="tile"):
        tune(TuneRequest(ir=MATMUL, params=SIZES, strategy=illegal))


def test_without_a_search_block_the_space_lies_around_auto():
    fields = {"ir": MATMUL, "params": {"M": 1024, "K": 1024, "N": 1024}}
    space = space_of(TuneRequest(**fields))
    picked = pipeline.transform(TransformRequest(**fields)).ir
    centre = pipeline.transform(space.request(space.centre))
    assert centre.ir == picked and "params" not in centre.strategy
    changed = [
        pipeline.transform(space.request(space.centre | {name: values[0]})).ir != picked
        for name, values in space.choices.items()
    ]
    assert sum(changed) >= 3


def test_the_sampler_finds_a_valleys_bottom_early_and_repeats_nothing():
    choices = {"x": list(range(7)), "y": list(range(7)), "on": [False, True]}
    space = types.SimpleNamespace(choices=choices, centre={"x": 0, "y": 6, "on": False})
    sampler, tried = Sampler(space), []
    while (point := sampler.propose()) is not None:
        tried.append(tuple(point.values()))
        x, y, on = tried[-1]
        sampler.record(point, math.inf if x == 2 else (x - 5) ** 2 + (y - 1) ** 2 + 3 * (not on))
    assert len(tried) == len(set(tried)) == 98
    assert tried.index((5, 1, True)) < 40
