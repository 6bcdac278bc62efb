"""Runs one case of a suite and judges it."""

import time
from dataclasses import dataclass, field
from typing import Any

from tilewright.bench.gates import Verdict, judge
from tilewright.cli.check import kernels
from tilewright.cli.check.kernels import SlowerKernel
from tilewright.cli.check.suite import Baseline, Case
from tilewright.cli.failures import CommandError
from tilewright.cli.figures import describe_expectation, ratio
from tilewright.cli.options import Where
from tilewright.cli.running import send
from tilewright.cli.status import Status
from tilewright.errors import InputError
from tilewright.protocol import (
    Benchmark,
    CompareRequest,
    CompareResult,
    CompileRequest,
    CompileResult,
    Problem,
    RunRequest,
)
from tilewright.strategy import library
from tilewright.strategy.flags import read_flags

MOST_TIMINGS = 3
BASELINE = "the baseline"
UNAUTHORIZED = 401


@dataclass
class Outcome:
    name: str
    status: Status = Status.OK
    messages: list[str] = field(default_factory=list)
    benchmark: Benchmark | None = None
    baseline: Verdict | None = None
    seconds: float = 0
    held_to: list[str] = field(default_factory=list)
    slower_kernels: list[SlowerKernel] = field(default_factory=list)

    def fail(self, status: Status, message: str) -> None:
        self.status = max(self.status, status)
        self.messages.append(message)


@dataclass
class _CaseError(Exception):
    """Costs this case only; the suite goes on."""

    problem: Problem


def run_case(case: Case, where: Where) -> Outcome:
    outcome = Outcome(case.name, held_to=_gates(case))
    start = time.monotonic()
    try:
        if case.baseline is None:
            _record(outcome, _run("compile", case.request, where))
        else:
            _hold_to_baseline(outcome, case.request, case.baseline, where)
    except InputError as error:
        outcome.fail(Status.BAD_INPUT, str(error))
    except _CaseError as error:
        outcome.fail(Status.of_http_error(error.problem.status), error.problem.detail)
    outcome.seconds = time.monotonic() - start
    return outcome


def _gates(case: Case) -> list[str]:
    bounds = case.request.expect.bounds() if case.request.expect else {}
    if case.baseline is not None:
        bounds["max_slowdown"] = case.baseline.max_slowdown
    gates = [f"{name}={wanted:g}" for name, wanted in bounds.items()]
    return ["verification", *gates] if case.request.verify else gates


def _run(kind: str, request: RunRequest, where: Where) -> Any:
    result = send(kind, request, where).parse(kind)
    if isinstance(result, Problem):
        raise CommandError(result) if result.status == UNAUTHORIZED else _CaseError(result)
    return result


def _record(outcome: Outcome, result: CompileResult) -> None:
    outcome.benchmark = result.benchmark
    for expectation in result.expectations:
        if not expectation.passed:
            outcome.fail(Status.EXPECTATION_FAILED, describe_expectation(expectation))
    if outcome.status != Status.OK:
        outcome.messages += kernels.describe_largest(result.kernels)


def _hold_to_baseline(
    outcome: Outcome, request: CompileRequest, baseline: Baseline, where: Where
) -> None:
    """A timing whose whole interval is allowed settles it. Otherwise the median of three does."""
    comparison = _comparison(request, baseline)
    timings = []
    for _ in range(MOST_TIMINGS):
        result, theirs, verdict = _time_once(comparison, baseline.max_slowdown, where)
        if verdict.ci95[1] <= baseline.max_slowdown:
            break
        timings.append((result, theirs, verdict))
    else:
        result, theirs, verdict = sorted(timings, key=lambda it: it[2].slowdown)[MOST_TIMINGS // 2]
    _record(outcome, result)
    outcome.baseline = verdict
    if not verdict.passed:
        measured = ratio(verdict.slowdown, verdict.ci95)
        message = f"takes {measured} the baseline's time; {baseline.max_slowdown:g}x is allowed"
        outcome.fail(Status.EXPECTATION_FAILED, message)
        outcome.messages += kernels.describe_mismatch(result.kernels, theirs.kernels)
    outcome.slower_kernels = kernels.slower(
        result.kernels, theirs.kernels, verdict, baseline.max_slowdown
    )
    outcome.messages += kernels.describe_slower(outcome.slower_kernels)


def _comparison(request: CompileRequest, baseline: Baseline) -> CompareRequest:
    strategy = read_flags(request.flags) if request.flags else request.strategy
    ours = request.names.strategy.replace(BASELINE, "strategy")
    strategies = {ours: library.DEFAULT if strategy is None else strategy}
    shared = {key: getattr(request, key) for key in RunRequest.model_fields}
    return CompareRequest(
        **shared,
        strategies=strategies | {BASELINE: baseline.strategy},
        strategy_params={BASELINE: baseline.params},
    )


def _time_once(
    request: CompareRequest, max_slowdown: float, where: Where
) -> tuple[CompileResult, CompileResult, Verdict]:
    """The case's result, the baseline's, and the verdict."""
    comparison: CompareResult = _run("compare", request, where)
    results = {}
    for row in comparison.results:
        if row.error is not None:
            raise _CaseError(row.error)
        if row.result is None or row.result.benchmark is None:
            message = "the program is run once and not timed, so it cannot have a `baseline`"
            raise InputError.at("request", message)
        results[row.name] = row.result
    ours, theirs = request.strategies
    return results[ours], results[theirs], judge(comparison, ours, theirs, max_slowdown)
