"""Several strategies on one program: verified, timed in turns and ranked."""

import contextlib

from tilewright.bench.benchmark import Exclusive
from tilewright.bench.timing import Samples
from tilewright.errors import InputError, InternalError
from tilewright.pipeline.candidates import Candidate, measure
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import CompareRequest, CompareResult, CompareRow, Problem, Progress
from tilewright.tuning.common import Report, blames_strategy, ignore, require_timeable
from tilewright.tuning.rivals import Rivals

# Two compilations of one kernel differ by about this much, by where their code and buffers lie.
PLACEMENT_NOISE = 0.02


def compare(
    request: CompareRequest,
    exclusive: Exclusive = contextlib.nullcontext,
    progress: Report = ignore,
) -> CompareResult:
    rivals = Rivals(request)
    candidates, errors = _compile(request, rivals, progress), rivals.errors
    if not candidates and not any(map(blames_strategy, errors.values())):
        raise next(iter(errors.values()))
    if request.benchmark:
        for candidate in candidates.values():
            require_timeable(candidate)
        progress(Progress(fraction=_fraction(len(request.strategies), request), message="timing"))
    measure(list(candidates.values()), request.benchmark, exclusive)
    rows = [
        CompareRow(name=name, result=c.result(request.expect)) for name, c in candidates.items()
    ]
    samples = {name: c.measurement.samples for name, c in candidates.items() if c.measurement}
    failures = [
        CompareRow(name=name, error=Problem.of(error, {"ir": request.names.ir, "strategy": name}))
        for name, error in errors.items()
    ]
    ranked = rank(rows, samples) if samples else rows
    return CompareResult(results=ranked + failures, params=rivals.program_params)


def rank(rows: list[CompareRow], samples: dict[str, Samples]) -> list[CompareRow]:
    """Orders by ratios within a turn: unlike medians, they do not move with the machine."""
    first = min(rows, key=lambda row: samples[row.name].median_s)
    for _ in rows:  # Medians of ratios are not transitive, so the lead may change hands again.
        anchor = samples[first.name]
        first = min([first, *rows], key=lambda row: samples[row.name].over(anchor).value)
    for row in rows:
        ratio = samples[row.name].over(samples[first.name])
        row.slowdown, row.ci95 = ratio.value, ratio.ci95
        row.no_clear_difference = row is not first and ratio.ci95[0] <= 1 + PLACEMENT_NOISE
    return sorted(rows, key=lambda row: (row is not first, row.slowdown))


def _compile(request: CompareRequest, rivals: Rivals, progress: Report) -> dict[str, Candidate]:
    judges, candidates = Judges(request), {}
    code = [name for name in request.emit if name in ("llvm", "asm")]
    for done, name in enumerate(request.strategies):
        if name not in rivals.transformed:
            continue
        progress(Progress(fraction=_fraction(done, request), message=f"compiling {name}"))
        try:
            candidates[name] = Candidate(rivals.transformed[name], judges).verify()
        except (InputError, InternalError) as error:
            rivals.errors[name] = error
        else:
            rivals.count_in_reply(sum(len(getattr(candidates[name].kernel, it)) for it in code))
    return candidates


def _fraction(compiled: int, request: CompareRequest) -> float:
    """Compiling and timing take about as long as each other."""
    return compiled / len(request.strategies) / 2
