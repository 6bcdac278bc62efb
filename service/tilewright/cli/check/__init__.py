"""`tilewright check`: a suite of programs as a gate in CI."""

from pathlib import Path

from pydantic_core import to_json

from tilewright.cli import terminal
from tilewright.cli.check import reports
from tilewright.cli.check.gates import run_case
from tilewright.cli.check.suite import read_suite
from tilewright.cli.options import Where
from tilewright.cli.outputs import check_writable, write_file
from tilewright.cli.status import Status


def check(
    suite: Path, where: Where, junit: Path | None, markdown: Path | None, as_json: bool
) -> Status:
    check_writable(junit, markdown)
    cases = read_suite(suite, where.cpu)
    outcomes = []
    for position, case in enumerate(cases, 1):
        terminal.say(f"[{position}/{len(cases)}] {case.name}", terminal.QUIET, stderr=True)
        outcomes.append(run_case(case, where))
    if junit is not None:
        write_file(junit, reports.junit(suite.name, outcomes))
    if markdown is not None:
        write_file(markdown, reports.markdown(suite.name, outcomes))
    if as_json:
        terminal.write(to_json({"cases": outcomes}).decode())
    else:
        reports.print_table(outcomes)
    return max(outcome.status for outcome in outcomes)
