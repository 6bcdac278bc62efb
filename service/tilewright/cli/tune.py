"""`tilewright tune`."""

import re
from pathlib import Path

from tilewright.cli import fields, outputs, summary, terminal
from tilewright.cli.commands import Emit, status_of
from tilewright.cli.figures import count, duration
from tilewright.cli.options import Choice, Program, Run, Sweeping, Where
from tilewright.cli.outputs import Output
from tilewright.cli.progress import ProgressDisplay
from tilewright.cli.running import result_of, send
from tilewright.cli.status import Status
from tilewright.cli.sweep import Sweep
from tilewright.cli.sweep.tables import Row
from tilewright.protocol import (
    BestSoFar,
    Progress,
    SweptResult,
    TuneRequest,
    TuneResult,
    build_request,
)

HEADING = "# Made by tilewright tune, which replaces this file while this line is its first."


def tune(
    program: Program,
    choice: Choice,
    run: Run,
    sweeping: Sweeping,
    where: Where,
    budget: float,
    path: Path | None,
    emit: Emit,
    as_json: bool,
) -> Status:
    output = Output(path, "--output", re.escape(HEADING.encode())) if path else None
    inputs = fields.input_files(program, choice, run)
    sweep = Sweep(sweeping, program.params, inputs, *filter(None, [output]))
    given = fields.program_fields(program, choice) | fields.run_fields(run)
    given["sweep"] = sweep.points if sweeping.sweep else None
    request = build_request(TuneRequest, **given, budget_s=budget, emit=emit, cpu=where.cpu)
    display = ProgressDisplay()
    try:
        with display:
            reply = send("tune", request, where, display.update)
    except KeyboardInterrupt as interrupt:
        _keep_best_so_far(display.latest, output, as_json)
        return Status.of_interrupt(interrupt)
    tuned: TuneResult = result_of("tune", request, reply, as_json)
    _deliver(tuned.strategy, output, as_json)
    if not as_json:
        dropped = sum(trial.error is not None for trial in tuned.trials)
        terminal.say(f"the best of {count(len(tuned.trials), 'trial')} ({dropped} dropped):")
    if sweeping:
        points = tuned.sweep or [SweptResult(params={}, result=tuned.result)]
        return sweep.report([Row(it.params, "tuned", it.result) for it in points], as_json)
    if not as_json:
        summary.print_compiled(tuned.result)
    return status_of(tuned.result)


def _keep_best_so_far(progress: Progress, output: Output | None, as_json: bool) -> None:
    if progress.best_strategy is None:
        terminal.say("interrupted before any candidate was timed", stderr=True)
        return
    best = BestSoFar(
        strategy=progress.best_strategy, median_s=progress.best_median_s, trials=progress.trials
    )
    trials = count(len(best.trials), "trial")
    _deliver(best.strategy, output, as_json)  # First: after SIGHUP there is no terminal.
    terminal.say(f"interrupted; the best of {trials} took {duration(best.median_s)}", stderr=True)
    if as_json:
        terminal.write(best.model_dump_json())


def _deliver(strategy: str, output: Output | None, as_json: bool) -> None:
    if output is not None:
        outputs.write({output: f"{HEADING}\n{strategy}"})
        terminal.say(f"wrote {output.path}", stderr=True)
    elif not as_json:
        terminal.write(strategy + "\n")
