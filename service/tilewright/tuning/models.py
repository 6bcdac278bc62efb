"""Tunes each kernel of a program alone, for its share of the budget, and then in place."""

import time
from collections.abc import Callable

from tilewright import cache, strategy
from tilewright.bench.benchmark import Exclusive
from tilewright.cache import winners
from tilewright.cache.winners import Winner
from tilewright.errors import InputError, InternalError
from tilewright.graph import isolate
from tilewright.ir.printing import print_module
from tilewright.pipeline import tuned
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.candidates import Candidate, measure
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import BenchmarkOptions, Progress, Trial, TuneRequest, TuneResult
from tilewright.tuning.common import Report, compile_request, require_timeable

# A search that is shorter than this tries next to nothing.
SHORTEST_SEARCH_S = 3.0
# Of the budget, for each time that the whole program is timed.
TIMING_SHARE = 0.02
# Two compilations of one kernel can differ by this much.
LEAST_SPEEDUP = 1.02
# Once for all the winners, and once more without those that did not hold.
FINALS = 2

SearchAlone = Callable[[TuneRequest, Exclusive, Report], TuneResult]


class ModelSearch:
    def __init__(
        self,
        request: TuneRequest,
        transformation: Transformation,
        exclusive: Exclusive,
        progress: Report,
        began: float,
    ) -> None:
        assert isinstance(transformation.schedule, ByKernel)
        self._request, self._exclusive, self._progress = request, exclusive, progress
        self._began, self._schedule = began, transformation.schedule
        self._judges, self._trials = Judges(request), list[Trial]()
        self._start = Candidate(transformation, self._judges)
        self._steps = {it.name: reply.strategy for it, reply in self._schedule.replies.items()}

    def run(self, search_alone: SearchAlone) -> TuneResult:
        building = time.monotonic()
        require_timeable(self._start)
        self._time(self._start.verify())
        reserve_s = FINALS * (time.monotonic() - building + TIMING_SHARE * self._request.budget_s)
        end = self._began + self._request.budget_s - reserve_s
        shares = _worth_a_search(_shares(self._start), end - time.monotonic())
        found: dict[str, str] = {}
        for name in list(shares):
            budget_s = (end - time.monotonic()) * shares[name] / sum(shares.values())
            del shares[name]
            steps = self._search(search_alone, name, max(budget_s, 0.001))
            found |= {name: steps} if steps and steps != self._steps[name] else {}
        result = self._final(found).result(self._request.expect)
        return TuneResult(strategy=result.strategy, result=result, trials=self._trials)

    def _search(self, search_alone: SearchAlone, name: str, budget_s: float) -> str | None:
        """The kernel's best steps, or None if it cannot be timed alone."""
        call = next(calls[0] for it, calls in self._schedule.calls.items() if it.name == name)
        request = TuneRequest(
            ir=print_module(isolate(call)),
            weights=self._start.transformation.program.weights,
            strategy=self._steps[name],
            kernel=name,
            budget_s=budget_s,
            **self._request.model_dump(include={"threads", "target", "verify"}),
        )

        def named(trials: list[Trial]) -> list[Trial]:
            return [it.model_copy(update={"params": {"kernel": name} | it.params}) for it in trials]

        def report(own: Progress) -> None:
            self._report(f"{name}: {own.message}", named(own.trials))

        try:
            outcome = search_alone(request, self._exclusive, report)
        except (InputError, InternalError) as error:
            self._trials += named([Trial(params={}, error=str(error))])
            return None
        self._trials += named(outcome.trials)
        return next(it.strategy for it in outcome.result.kernels if it.name == name)

    def _final(self, found: dict[str, str]) -> Candidate:
        """Alone, a kernel finds its weights in the cache. So a winner must win in place too."""
        for _ in range(FINALS):
            if not found:
                break
            self._report(f"timing the program with {len(found)} tuned kernels", [])
            rival = self._with(found)
            self._time(self._start, rival)
            whole, speedups = _speedups(rival, self._start)
            held = {name: steps for name, steps in found.items() if speedups[name] >= LEAST_SPEEDUP}
            if held == found and whole > 1:
                self._remember(found, speedups)
                return rival
            found = held if held != found else {}
        return self._start

    def _with(self, found: dict[str, str]) -> Candidate:
        given = self._start.transformation.given
        text = strategy.write_by_kernel(given, self._steps | found, alone=None)
        request = compile_request(self._request, strategy=text, flags=None)
        return Candidate(Transformation(request).apply(), self._judges).verify()

    def _remember(self, found: dict[str, str], speedups: dict[str, float]) -> None:
        """What beat steps of the user's own may still lose to `auto`'s."""
        transformation, threads = self._start.transformation, self._request.threads
        if transformation.given.kernels:
            return
        new = {
            tuned.key_of(kernel, transformation.target, threads): Winner(
                kernel=kernel.name,
                target=transformation.target.cpu,
                speedup=round(speedups[kernel.name], 3),
                strategy=found[kernel.name],
            )
            for kernel in self._schedule.calls
            if kernel.name in found
        }
        winners.remember(cache.workshop(), new)

    def _time(self, *candidates: Candidate) -> None:
        options = BenchmarkOptions(seconds=min(TIMING_SHARE * self._request.budget_s, 5))
        measure(candidates, options, self._exclusive)

    def _report(self, message: str, pending: list[Trial]) -> None:
        """Until the final has run, the best that is known for the whole is its start."""
        measurement = self._start.measurement
        progress = Progress(
            fraction=min((time.monotonic() - self._began) / self._request.budget_s, 1),
            message=message,
            trials=[*self._trials, *pending],
            best_strategy=self._start.transformation.strategy_text,
            best_median_s=measurement.samples.median_s if measurement else None,
        )
        self._progress(progress)


def _shares(candidate: Candidate) -> dict[str, float]:
    return {it.name: it.share for it in candidate.result(None).kernels if it.share}


def _worth_a_search(shares: dict[str, float], budget_s: float) -> dict[str, float]:
    """The largest first, and at least that one."""
    chosen: dict[str, float] = {}
    for name in sorted(shares, key=shares.__getitem__, reverse=True):
        own_s = budget_s * shares[name] / (shares[name] + sum(chosen.values()))
        if chosen and own_s < SHORTEST_SEARCH_S:
            break
        chosen[name] = shares[name]
    return chosen


def _speedups(rival: Candidate, start: Candidate) -> tuple[float, dict[str, float]]:
    """Of the whole, and of each kernel."""
    assert rival.measurement and start.measurement
    whole, before = start.measurement.samples.over(rival.measurement.samples).value, _shares(start)
    return whole, {name: whole * before[name] / share for name, share in _shares(rival).items()}
