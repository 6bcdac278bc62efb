"""Runs one case of a suite and judges it."""

import time
from dataclasses import dataclass, field

from tilewright.cli.check.suite import Baseline, Case
from tilewright.cli.failures import CommandError
from tilewright.cli.figures import describe_expectation, ratio
from tilewright.cli.options import Where
from tilewright.cli.running import send
from tilewright.cli.status import Status
from tilewright.models import (
    Benchmark,
    CompareRequest,
    CompareResult,
    CompareRow,
    CompileResult,
    Problem,
    RunRequest,
)
from tilewright.strategy import library
from tilewright.strategy.flags import flags_to_yaml

MOST_TIMINGS = 3
BASELINE = "the baseline"
UNAUTHORIZED = 401


@dataclass(frozen=True)
class Slowdown:
    """The case's time over its baseline's, with a 95% interval."""

    ratio: float
    ci95: tuple[float, float]


@dataclass
class Outcome:
    name: str
    status: Status = Status.OK
    messages: list[str] = field(default_factory=list)
    benchmark: Benchmark | None = None
    slowdown: Slowdown | None = None
    seconds: float = 0

    def fail(self, status: Status, message: str) -> None:
        self.status = max(self.status, status)
        self.messages.append(message)


def run_case(case: Case, where: Where) -> Outcome:
    outcome = Outcome(case.name)
    start = time.monotonic()
    try:
        if case.baseline is None:
            result = _run("compile", case.request, where)
        else:
            result, outcome.slowdown = _against_baseline(case, case.baseline, where)
        assert isinstance(result, CompileResult)
        _judge(outcome, result, case.baseline)
    except _CaseError as error:
        outcome.fail(Status.of_http_error(error.problem.status), error.problem.detail)
    outcome.seconds = time.monotonic() - start
    return outcome


@dataclass
class _CaseError(Exception):
    """Costs this case only; the suite goes on."""

    problem: Problem


def _run(kind: str, request: RunRequest, where: Where) -> object:
    result = send(kind, request, where).parse(kind)
    if isinstance(result, Problem):
        raise CommandError(result) if result.status == UNAUTHORIZED else _CaseError(result)
    return result


def _judge(outcome: Outcome, result: CompileResult, baseline: Baseline | None) -> None:
    outcome.benchmark = result.benchmark
    if result.verification.status == "skipped":
        outcome.messages.append(f"not verified: {result.verification.reason}")
    for expectation in result.expectations:
        if not expectation.passed:
            outcome.fail(Status.EXPECTATION_FAILED, describe_expectation(expectation))
    if baseline is None:
        return
    if outcome.slowdown is None:
        outcome.fail(Status.EXPECTATION_FAILED, "nothing was timed, so the baseline has no ratio")
    elif outcome.slowdown.ratio > baseline.max_slowdown:
        measured = ratio(outcome.slowdown.ratio, outcome.slowdown.ci95)
        message = f"takes {measured} the baseline's time; {baseline.max_slowdown:g}x is allowed"
        outcome.fail(Status.EXPECTATION_FAILED, message)


def _against_baseline(
    case: Case, baseline: Baseline, where: Where
) -> tuple[CompileResult, Slowdown | None]:
    """A timing whose whole interval is allowed settles it. Otherwise the median of three does."""
    request = _comparison(case, baseline)
    timings = []
    for _ in range(MOST_TIMINGS):
        comparison = _run("compare", request, where)
        assert isinstance(comparison, CompareResult)
        for row in comparison.results:
            if row.error is not None:
                raise _CaseError(row.error)
        ours, theirs = sorted(comparison.results, key=lambda row: row.name == BASELINE)
        assert ours.result is not None
        slowdown = slowdown_between(ours, theirs, ours_is_first=ours is comparison.results[0])
        if slowdown is None or slowdown.ci95[1] <= baseline.max_slowdown:
            return ours.result, slowdown
        timings.append((ours.result, slowdown))
    return sorted(timings, key=lambda timing: timing[1].ratio)[MOST_TIMINGS // 2]


def _comparison(case: Case, baseline: Baseline) -> CompareRequest:
    request = case.request
    strategy = flags_to_yaml(request.flags) if request.flags else request.strategy
    ours = request.names.strategy.replace(BASELINE, "strategy")
    strategies = {ours: library.DEFAULT if strategy is None else strategy}
    shared = {key: getattr(request, key) for key in RunRequest.model_fields}
    return CompareRequest(**shared, strategies=strategies | {BASELINE: baseline.strategy})


def slowdown_between(ours: CompareRow, theirs: CompareRow, ours_is_first: bool) -> Slowdown | None:
    """A comparison gives ratios to its first row, which may be either."""
    second = theirs if ours_is_first else ours
    if second.slowdown is None or second.ci95 is None:
        return None
    low, high = second.ci95
    if ours_is_first:
        return Slowdown(1 / second.slowdown, (1 / high, 1 / low))
    return Slowdown(second.slowdown, (low, high))
