"""`tilewright check`: a suite of programs as a gate in CI."""

from pathlib import Path

from pydantic_core import to_json

from tilewright.cli import outputs, terminal
from tilewright.cli.check import reports
from tilewright.cli.check.gates import run_case
from tilewright.cli.check.suite import read_suite
from tilewright.cli.options import Where
from tilewright.cli.outputs import Output
from tilewright.cli.status import Status
from tilewright.jobs.startup import read_settings


def check(
    suite: Path, where: Where, junit: Path | None, markdown: Path | None, as_json: bool
) -> Status:
    writers: dict[Output, reports.Writer] = {}
    if junit is not None:
        writers[Output(junit, "--junit", reports.JUNIT_SIGNATURE)] = reports.junit
    if markdown is not None:
        writers[Output(markdown, "--markdown", reports.MARKDOWN_SIGNATURE)] = reports.markdown
    inputs = [suite]
    try:
        read_settings()
        cases = read_suite(suite, where.cpu, on_read=inputs.append)
    finally:
        # However this run stops, no earlier run's report may speak for it.
        for output in writers:
            outputs.discard(output, inputs)
    outputs.check(writers, inputs)
    outcomes = []
    for position, case in enumerate(cases, 1):
        terminal.notify(f"[{position}/{len(cases)}] {case.name}")
        outcomes.append(run_case(case, where))
    outputs.write({output: write(suite.name, outcomes) for output, write in writers.items()})
    if as_json:
        # The same JSON, in which a CI system finds no `##[` to obey.
        terminal.write(to_json({"cases": outcomes}).decode().replace("##", "#\\u0023"))
    else:
        reports.print_table(outcomes)
    return max(outcome.status for outcome in outcomes)
