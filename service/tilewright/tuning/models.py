"""Tunes each kernel of a program alone, for its share of the budget, and then in place."""

import functools
import time
from collections.abc import Callable
from typing import Protocol

from iree.compiler import ir

from tilewright import strategy, workshop
from tilewright.bench.benchmark import Exclusive
from tilewright.errors import InputError, InternalError
from tilewright.graph import isolate, name_alone
from tilewright.ir.printing import print_module
from tilewright.pipeline import kernel_names, tuned
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.candidates import Candidate, measure
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import BenchmarkOptions, Progress, Trial, TuneRequest, TuneResult
from tilewright.protocol.parts import Findings, Part
from tilewright.settings import limits
from tilewright.tuning.budgets import divide
from tilewright.tuning.common import Report, compile_request, require_timeable
from tilewright.workshop import winners
from tilewright.workshop.winners import Winner

# Of the budget, for each time that the whole program is timed.
TIMING_SHARE = 0.02
# Two compilations of one kernel can differ by this much.
LEAST_SPEEDUP = 1.02
# Once for all the winners, and once more without those that did not hold.
FINALS = 2
# Of the time that a job has beyond its budget. The rest is for the finals.
WAITING_SHARE = 0.5

SearchAlone = Callable[[TuneRequest, Exclusive, Report], TuneResult]


class Crew(Protocol):
    """The workers on which kernels take the same time as here."""

    def size(self) -> int:
        """0 if there is nobody to hand kernels to."""

    def begun(self, kernels: list[str]) -> list[str]:
        """Those that an earlier attempt at this search handed out."""

    def hand_out(self, parts: list[Part]) -> None:
        """They start in this order, one on each worker at a time."""

    def findings(self) -> dict[str, Findings]:
        """By kernel, after a short wait."""

    def call_off(self) -> None: ...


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
        self._judges, self._findings = Judges(request), dict[str, Findings]()
        self._start = Candidate(transformation, self._judges)
        self._steps = {it.name: reply.strategy for it, reply in self._schedule.replies.items()}
        self._calls = {it.name: calls[0] for it, calls in self._schedule.calls.items()}

    def run(self, search_alone: SearchAlone, crew: Crew | None) -> TuneResult:
        building = time.monotonic()
        require_timeable(self._start)
        self._time(self._start.verify())
        reserve_s = FINALS * (time.monotonic() - building + TIMING_SHARE * self._request.budget_s)
        end = self._began + self._request.budget_s - reserve_s
        workers = crew.size() if crew else 0
        shares = _shares(self._start)
        budgets = divide(shares, end - time.monotonic(), max(workers, 1))
        if crew and workers:
            # Those keep the budgets that they have.
            budgets = dict.fromkeys(crew.begun(list(shares)), self._request.budget_s) or budgets
            self._hand_out(budgets, crew, workers)
        else:
            self._search_here(budgets, search_alone, end)
        found = {
            name: it.steps
            for name, it in self._findings.items()
            if it.steps and self._named(name, it.steps) != self._steps[name]
        }
        result = self._final(found).result(self._request.expect)
        return TuneResult(strategy=result.strategy, result=result, trials=self._trials())

    def _search_here(self, budgets: dict[str, float], search: SearchAlone, end: float) -> None:
        """What one search leaves of its budget goes to the later ones."""
        for name in list(budgets):
            budget_s = (end - time.monotonic()) * budgets[name] / sum(budgets.values())
            del budgets[name]
            part = Part(kernel=name, budget_s=max(budget_s, 0.001))
            request = request_alone(part, isolate(self._calls[name]), self._start.transformation)
            report = functools.partial(self._report_on, name)
            self._findings[name] = search_kernel(search, request, self._exclusive, report)

    def _report_on(self, kernel: str, own: Progress) -> None:
        self._findings[kernel] = Findings(trials=own.trials)
        self._report(f"{kernel}: {own.message}")

    def _hand_out(self, budgets: dict[str, float], crew: Crew, workers: int) -> None:
        """Workers may be busy or die, so the search waits as long as its time limit allows."""
        crew.hand_out([Part(kernel=it, budget_s=budgets[it]) for it in budgets])
        deadline = self._began + self._request.budget_s + WAITING_SHARE * limits().timeout_s
        waiting = list(budgets)
        while waiting and time.monotonic() < deadline:
            self._findings = crew.findings()
            waiting = [it for it in budgets if not self._findings.get(it, Findings()).has_ended]
            done = f"{len(budgets) - len(waiting)} of {len(budgets)} kernels"
            self._report(f"tuned {done} on {workers} worker{'s' * (workers > 1)}")
        if waiting:
            crew.call_off()
            late = Findings.of_failure("no worker ended this kernel's search in time")
            self._findings |= dict.fromkeys(waiting, late)

    def _trials(self) -> list[Trial]:
        trials = []
        for name, findings in self._findings.items():
            origins = kernel_names.origins_of(self._calls[name])
            for trial in findings.trials:
                params = {"kernel": name} | trial.params
                error = trial.error and kernel_names.in_message(trial.error, origins)
                trials.append(trial.model_copy(update={"params": params, "error": error}))
        return trials

    def _final(self, found: dict[str, str]) -> Candidate:
        """Alone, a kernel finds its weights in the cache. So a winner must win in place too."""
        for _ in range(FINALS):
            if not found:
                break
            self._report(f"timing the program with {len(found)} tuned kernels")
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
        named = {name: self._named(name, steps) for name, steps in found.items()}
        text = strategy.write_by_kernel(given, self._steps | named, alone=None)
        request = compile_request(self._request, strategy=text, flags=None)
        return Candidate(Transformation(request).apply(), self._judges).verify()

    def _named(self, kernel: str, steps: str) -> str:
        return kernel_names.in_strategy(steps, kernel_names.origins_of(self._calls[kernel]))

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
        winners.remember(workshop.current(), new)

    def _time(self, *candidates: Candidate) -> None:
        options = BenchmarkOptions(seconds=min(TIMING_SHARE * self._request.budget_s, 5))
        measure(candidates, options, self._exclusive)

    def _report(self, message: str) -> None:
        """Until the final has run, the best that is known for the whole is its start."""
        measurement = self._start.measurement
        progress = Progress(
            fraction=min((time.monotonic() - self._began) / self._request.budget_s, 1),
            message=message,
            trials=self._trials(),
            best_strategy=self._start.transformation.strategy_text,
            best_median_s=measurement.samples.median_s if measurement else None,
        )
        self._progress(progress)


def request_alone(part: Part, isolated: ir.Module, model: Transformation) -> TuneRequest:
    """No candidate then has to read the whole model."""
    entry = f"@{name_alone(part.kernel)}("
    return TuneRequest(
        ir=print_module(isolated).replace(entry, f"@{kernel_names.TO_TUNE}(", 1),
        weights=model.program.weights,
        kernel=part.kernel,
        budget_s=part.budget_s,
        **model.request.model_dump(include={"threads", "target", "verify"}),
    )


def search_kernel(
    search: SearchAlone, request: TuneRequest, exclusive: Exclusive, progress: Report
) -> Findings:
    """A kernel that cannot be timed alone does not fail its model's search."""
    try:
        outcome = search(request, exclusive, progress)
    except (InputError, InternalError) as error:
        return Findings.of_failure(str(error))
    steps = next(it.strategy for it in outcome.result.kernels if it.name == request.kernel)
    return Findings(trials=outcome.trials, has_ended=True, steps=steps)


def _shares(candidate: Candidate) -> dict[str, float]:
    return {it.name: it.share for it in candidate.result(None).kernels if it.share}


def _speedups(rival: Candidate, start: Candidate) -> tuple[float, dict[str, float]]:
    """Of the whole, and of each kernel."""
    assert rival.measurement and start.measurement
    whole, before = start.measurement.samples.over(rival.measurement.samples).value, _shares(start)
    return whole, {name: whole * before[name] / share for name, share in _shares(rival).items()}
