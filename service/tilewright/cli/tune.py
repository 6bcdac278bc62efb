"""`tilewright tune`."""

from pathlib import Path

from tilewright.cli import fields, summary, terminal
from tilewright.cli.commands import Emit, status_of
from tilewright.cli.figures import count, duration
from tilewright.cli.options import Choice, Program, Run, Where
from tilewright.cli.outputs import check_writable, write_file
from tilewright.cli.progress import ProgressDisplay
from tilewright.cli.running import result_of, send
from tilewright.cli.status import Status
from tilewright.models import BestSoFar, Progress, TuneRequest, TuneResult, build_request


def tune(
    program: Program,
    choice: Choice,
    run: Run,
    where: Where,
    budget: float,
    output: Path | None,
    emit: Emit,
    as_json: bool,
) -> Status:
    check_writable(output)
    given = fields.program_fields(program, choice) | fields.run_fields(run)
    request = build_request(TuneRequest, **given, budget_s=budget, emit=emit, cpu=where.cpu)
    display = ProgressDisplay()
    try:
        with display:
            reply = send("tune", request, where, display.update)
    except KeyboardInterrupt:
        _keep_best_so_far(display.latest, output, as_json)
        return Status.INTERRUPTED
    tuned: TuneResult = result_of("tune", request, reply, as_json)
    _deliver(tuned.strategy, output, as_json)
    if not as_json:
        dropped = sum(trial.error is not None for trial in tuned.trials)
        terminal.say(f"the best of {count(len(tuned.trials), 'trial')} ({dropped} dropped):")
        summary.print_compiled(tuned.result)
    return status_of(tuned.result)


def _keep_best_so_far(progress: Progress, output: Path | None, as_json: bool) -> None:
    if progress.best_strategy is None:
        terminal.say("interrupted before any candidate was timed", stderr=True)
        return
    best = BestSoFar(
        strategy=progress.best_strategy, median_s=progress.best_median_s, trials=progress.trials
    )
    trials = count(len(best.trials), "trial")
    terminal.say(f"interrupted; the best of {trials} took {duration(best.median_s)}", stderr=True)
    _deliver(best.strategy, output, as_json)
    if as_json:
        terminal.write(best.model_dump_json())


def _deliver(strategy: str, output: Path | None, as_json: bool) -> None:
    if output is not None:
        write_file(output, strategy)
        terminal.say(f"wrote {output}", stderr=True)
    elif not as_json:
        terminal.write(strategy + "\n")
