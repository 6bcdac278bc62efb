"""Searches for the fastest strategy within a budget of time."""

import contextlib
import math
import statistics
import time

from tilewright import strategy
from tilewright.bench.benchmark import Exclusive
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.candidates import Candidate, measure
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import BenchmarkOptions, Progress, TuneRequest, TuneResult
from tilewright.protocol.parts import Findings, Part, PartRequest
from tilewright.tuning.common import Report, blames_strategy, compile_request, ignore
from tilewright.tuning.models import Crew, ModelSearch, request_alone, search_kernel
from tilewright.tuning.sampling import Sampler
from tilewright.tuning.spaces import SearchBlock, Space, size_of, space_of
from tilewright.tuning.sweeps import SweepSearch
from tilewright.tuning.trials import Trials

# The share of the budget that is kept for the final, and how much of that is spent timing.
FINAL_SHARE = 0.12
FINAL_TIMING_SHARE = 0.08
MOST_FINAL_S = 1.0


def tune(
    request: TuneRequest,
    exclusive: Exclusive = contextlib.nullcontext,
    progress: Report = ignore,
    crew: Crew | None = None,
) -> TuneResult:
    if request.sweep:
        return SweepSearch(request, exclusive, progress).run()
    began, transformation = time.monotonic(), Transformation(request)
    strategy.check_params_used(request.params, transformation.used_params)
    given = transformation.given
    if given.is_by_kernel and not given.search and request.kernel is None:
        schedule = transformation.apply().schedule
        if isinstance(schedule, ByKernel):
            search = ModelSearch(request, transformation, exclusive, progress, began)
            return search.run(_tune_whole, crew)
    return _tune_whole(request, exclusive, progress, began)


def tune_part(request: PartRequest, exclusive: Exclusive, progress: Report) -> Findings:
    """Reading the model takes from the budget, but at most half of it."""
    began, transformation = time.monotonic(), Transformation(request)
    budget_s = max(request.budget_s - (time.monotonic() - began), request.budget_s / 2)
    part = Part(kernel=request.kernel, budget_s=budget_s)
    alone = request_alone(part, transformation.original, transformation)
    return search_kernel(_tune_whole, alone, exclusive, progress)


def _tune_whole(
    request: TuneRequest, exclusive: Exclusive, progress: Report, began: float | None = None
) -> TuneResult:
    search = _Search(request, exclusive, progress, began or time.monotonic())
    search.explore(space_of(request))
    result = search.final().result(request.expect)
    return TuneResult(strategy=result.strategy, result=result, trials=search.trials.log)


class _Search:
    def __init__(
        self, request: TuneRequest, exclusive: Exclusive, progress: Report, began: float
    ) -> None:
        self.trials = Trials(request, exclusive)
        self._request = request
        self._exclusive = exclusive
        self._progress = progress
        self._began = began
        # The strategy as it was given, unless it is illegal.
        self._start: Candidate | None = None

    def explore(self, space: Space) -> None:
        if not isinstance(space, SearchBlock) and (self._request.strategy or self._request.flags):
            self.trials.run({}, compile_request(self._request))
            self._note_start(is_centre=False)
        sampler, durations = Sampler(space), [0.0]
        while (params := sampler.propose()) is not None:
            began = self._elapsed_s()
            sampler.record(params, math.log(self.trials.run(params, space.request(params))))
            durations.append(self._elapsed_s() - began)
            if len(self.trials.log) == 1:
                self._note_start(is_centre=True)
            self._report(f"tried {len(durations) - 1} of {size_of(space)} candidates")
            next_ends = self._elapsed_s() + statistics.median(durations[-5:])
            if next_ends > (1 - FINAL_SHARE) * self._request.budget_s:
                break
        if not self.trials.leaders:
            raise self.trials.errors[0]

    def final(self) -> Candidate:
        """Times the leaders and the start afresh, since the leaders were also the lucky ones."""
        leaders = [leader.candidate for leader in self.trials.leaders]
        finalists = list(dict.fromkeys(filter(None, [self._start, *leaders])))
        self._report(f"timing {len(finalists)} finalists")
        seconds = min(FINAL_TIMING_SHARE * self._request.budget_s / len(finalists), MOST_FINAL_S)
        measure(finalists, BenchmarkOptions(seconds=seconds), self._exclusive)
        samples = {c: c.measurement.samples for c in finalists if c.measurement}
        winner = min(finalists, key=lambda found: samples[found].over(samples[leaders[0]]).value)
        if self._start and samples[winner].over(samples[self._start]).ci95[1] >= 1:
            return self._start
        return winner

    def _note_start(self, *, is_centre: bool) -> None:
        """Other values may mend an illegal centre, but nothing mends the program."""
        if self.trials.leaders:
            self._start = self.trials.leaders[0].candidate
        elif not (is_centre and blames_strategy(self.trials.errors[0])):
            raise self.trials.errors[0]

    def _report(self, message: str) -> None:
        best = self.trials.leaders[0] if self.trials.leaders else None
        progress = Progress(
            fraction=min(self._elapsed_s() / self._request.budget_s, 1),
            message=message,
            trials=list(self.trials.log),
            best_strategy=best.candidate.transformation.strategy_text if best else None,
            best_median_s=best.median_s if best else None,
        )
        self._progress(progress)

    def _elapsed_s(self) -> float:
        return time.monotonic() - self._began
