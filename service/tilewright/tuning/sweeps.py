"""Searches for the one strategy that is fastest over several sizes, in the geometric mean."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from tilewright import strategy
from tilewright.bench.benchmark import Exclusive
from tilewright.errors import InputError
from tilewright.pipeline.candidates import Candidate, measure
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import (
    BenchmarkOptions,
    Progress,
    SweptResult,
    Trial,
    TuneRequest,
    TuneResult,
)
from tilewright.strategy import Strategy
from tilewright.strategy.loading import with_defaults
from tilewright.strategy.values import Parameters
from tilewright.tuning.common import Report, blames_strategy, compile_request
from tilewright.tuning.comparison import PLACEMENT_NOISE
from tilewright.tuning.sampling import Sampler
from tilewright.tuning.spaces import AroundAuto, Space, space_of
from tilewright.tuning.trials import Trials

FINALISTS = 2
# The final compiles each finalist again, for each size.
FINAL_SHARE = 0.25
FINAL_TIMING_SHARE = 0.08
MOST_FINAL_S = 0.5


@dataclass(frozen=True)
class Entry:
    """Its text still has the expressions that follow the sizes."""

    text: str
    # The mean of the logarithms of its costs; infinite if it fails at some size.
    cost: float
    median_s: float | None


class SweepSearch:
    def __init__(self, request: TuneRequest, exclusive: Exclusive, progress: Report) -> None:
        self._request, self._exclusive, self._progress = request, exclusive, progress
        self._began = time.monotonic()
        self._points = [
            request.model_copy(update={"params": request.params | point, "sweep": []})
            for point in request.sweep
        ]
        self._trials = [Trials(point, exclusive) for point in self._points]
        self._entries: dict[str, Entry] = {}
        self._log: list[Trial] = []
        self._last_trial_s = 0.0

    def run(self) -> TuneResult:
        for point in self._points:
            first = Transformation(point)
            strategy.check_params_used(point.params, first.used_params)
        if first.given.search:
            self._explore(space_of(self._points[0]), self._given_with)
        else:
            self._try({}, self._given_with({}))
            space = self._best_of_auto()
            self._explore(space, lambda params: _text_of(space, params))
        return self._final()

    def _given_with(self, params: Parameters) -> str:
        return with_defaults(self._request.strategy, self._request.flags, params)

    def _best_of_auto(self) -> Space:
        """What `auto` picks for one size is tried on all."""
        costs = {}
        for swept, point in zip(self._request.sweep, self._points, strict=True):
            space = AroundAuto(point, Transformation(point).given)
            if space.is_by_kernel:
                raise InputError.at(
                    "request",
                    "the program is cut into kernels, which differ from size to size\n"
                    "give the strategy a `search` block, or tune each size alone: "
                    "`auto` remembers the winners of all",
                )
            costs[space] = self._try(swept, _text_of(space, space.centre))
            if not self._has_time():
                break
        return min(costs, key=costs.__getitem__)

    def _explore(self, space: Space, text_of: Callable[[Parameters], str]) -> None:
        sampler = Sampler(space)
        while (not self._log or self._has_time()) and (params := sampler.propose()) is not None:
            sampler.record(params, self._try(params, text_of(params)))

    def _try(self, params: Parameters, text: str) -> float:
        if text in self._entries:
            return self._entries[text].cost
        began, costs = time.monotonic(), []
        for point, trials in zip(self._points, self._trials, strict=True):
            costs.append(trials.run(params, compile_request(point, strategy=text, flags=None)))
            if costs[-1] == math.inf:
                if not self._log and trials.errors and not blames_strategy(trials.errors[0]):
                    raise trials.errors[0]
                break
        own = [trials.log[-1] for trials in self._trials[: len(costs)]]
        error = next((trial.error for trial in own if trial.error), None)
        median_s = None if error else statistics.geometric_mean(it.median_s or 0 for it in own)
        self._log.append(Trial(params=params, median_s=median_s, error=error))
        self._entries[text] = Entry(text, statistics.fmean(map(math.log, costs)), median_s)
        self._last_trial_s = time.monotonic() - began
        self._report(f"tried candidate {len(self._log)} on each size")
        return self._entries[text].cost

    def _final(self) -> TuneResult:
        """The start, if it is legal, and the leaders are verified and timed afresh."""
        legal = [entry for entry in self._entries.values() if entry.cost < math.inf]
        if not legal:
            raise next(error for trials in self._trials for error in trials.errors)
        leaders = sorted(legal, key=lambda entry: entry.cost)[:FINALISTS]
        start, *_ = finalists = list(dict.fromkeys([legal[0], *leaders]))
        self._report(f"timing {len(finalists)} finalists")
        timed = [self._timed(point, finalists) for point in self._points]

        def slowdown(entry: Entry) -> float:
            pairs = ((it[entry].measurement, it[start].measurement) for it in timed)
            return statistics.geometric_mean(
                a.samples.over(b.samples).value for a, b in pairs if a and b
            )

        winner = min(finalists, key=slowdown)
        winner = winner if slowdown(winner) < 1 - PLACEMENT_NOISE else start
        results = [
            SweptResult(params=swept, result=candidates[winner].result(self._request.expect))
            for swept, candidates in zip(self._request.sweep, timed, strict=True)
        ]
        return TuneResult(
            strategy=winner.text, result=results[-1].result, trials=self._log, sweep=results
        )

    def _timed(self, point: TuneRequest, finalists: list[Entry]) -> dict[Entry, Candidate]:
        judges = Judges(point)
        requests = {it: compile_request(point, strategy=it.text, flags=None) for it in finalists}
        found = {
            entry: Candidate(Transformation(request).apply(), judges).verify()
            for entry, request in requests.items()
        }
        seconds = FINAL_TIMING_SHARE * self._request.budget_s / len(found) / len(self._points)
        options = BenchmarkOptions(seconds=min(seconds, MOST_FINAL_S))
        measure(list(found.values()), options, self._exclusive)
        return found

    def _has_time(self) -> bool:
        next_ends = time.monotonic() - self._began + self._last_trial_s
        return next_ends < (1 - FINAL_SHARE) * self._request.budget_s

    def _report(self, message: str) -> None:
        timed = (entry for entry in self._entries.values() if entry.median_s)
        best = min(timed, key=lambda entry: entry.cost, default=None)
        progress = Progress(
            fraction=min((time.monotonic() - self._began) / self._request.budget_s, 1),
            message=message,
            trials=list(self._log),
            best_strategy=best.text if best else None,
            best_median_s=best.median_s if best else None,
        )
        self._progress(progress)


def _text_of(space: Space, params: Parameters) -> str:
    made = space.request(params).strategy
    assert isinstance(made, Strategy)
    return made.to_yaml()
