"""A suite's outcomes as a terminal table, JUnit XML and Markdown."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from xml.etree import ElementTree

from rich.text import Text

from tilewright.cli import terminal
from tilewright.cli.check.gates import Outcome
from tilewright.cli.figures import MISSING, duration, number, ratio
from tilewright.cli.status import Status
from tilewright.cli.terminal import printable

FIGURES = ("time", "GFLOP/s", "speed / NumPy", "time / baseline")
HEADER = ("case", "result", *FIGURES, "held to")
VERDICTS = {Status.OK: "passed", Status.EXPECTATION_FAILED: "FAILED"}
JUNIT_TAGS = {"FAILED": "failure", "ERROR": "error"}
# How an earlier run's reports are known.
JUNIT_SIGNATURE = rb"<\?xml version='1.0' encoding='utf-8'\?>\s+<testsuites name=.*>\s+<testsuite "
MARKDOWN_SIGNATURE = rb"## `.*`: \d+ passed, \d+ failed\s+\| case \| result \|"

Writer = Callable[[str, Sequence[Outcome]], str | bytes]


def print_table(outcomes: Sequence[Outcome]) -> None:
    rows: list[list[str | Text]] = []
    for outcome in outcomes:
        style = terminal.GOOD if outcome.status == Status.OK else terminal.BAD
        verdict = terminal.text(_verdict(outcome), style)
        rows.append([outcome.name, verdict, *_figures(outcome), _gates(outcome)])
    terminal.print_table(rows, HEADER)
    for outcome in outcomes:
        if outcome.messages:
            terminal.say(f"\n{outcome.name}", "bold")
            terminal.say("  " + "\n".join(outcome.messages).replace("\n", "\n  "))
    terminal.say(f"\n{_totals(outcomes)}")


def junit(suite_name: str, outcomes: Sequence[Outcome]) -> bytes:
    verdicts = Counter(map(_verdict, outcomes))
    totals = {
        "name": printable(suite_name),
        "tests": str(len(outcomes)),
        "failures": str(verdicts["FAILED"]),
        "errors": str(verdicts["ERROR"]),
        "time": f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for outcome in outcomes:
        case = ElementTree.SubElement(suite, "testcase", name=printable(outcome.name))
        case.attrib |= {"classname": totals["name"], "time": f"{outcome.seconds:.3f}"}
        lines = [f"{a}: {b}" for a, b in zip(FIGURES, _figures(outcome), strict=True)]
        lines.append(f"held to: {_gates(outcome)}")
        details = printable("\n".join(outcome.messages))
        if tag := JUNIT_TAGS.get(_verdict(outcome)):
            ElementTree.SubElement(case, tag, message=details.partition("\n")[0]).text = details
        ElementTree.SubElement(case, "system-out").text = "\n".join([*lines, details]).strip()
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def markdown(suite_name: str, outcomes: Sequence[Outcome]) -> str:
    rows = [HEADER, ("---", "---", *["---:"] * len(FIGURES), "---")]
    for outcome in outcomes:
        # In a table a bar ends the cell, even inside a code span.
        name = _code(outcome.name).replace("|", "\\|")
        rows.append((name, _verdict(outcome), *_figures(outcome), _gates(outcome)))
    blocks = [f"## {_code(suite_name)}: {_totals(outcomes)}"]
    blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    for outcome in outcomes:
        if outcome.messages:
            details = printable("\n".join(outcome.messages))
            fence = _longer_than_any_backticks(details).ljust(3, "`")
            blocks += [f"### {_code(outcome.name)}", f"{fence}text\n{details}\n{fence}"]
    return "\n\n".join(blocks) + "\n"


def _code(words: str) -> str:
    """Only a code span also keeps GitHub from making links, mentions and emoji of a name."""
    line = printable(words).replace("\n", " ")
    ticks = _longer_than_any_backticks(line)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def _longer_than_any_backticks(words: str) -> str:
    return max(re.findall("`+", words), default="") + "`"


def _verdict(outcome: Outcome) -> str:
    return VERDICTS.get(outcome.status, "ERROR")


def _figures(outcome: Outcome) -> tuple[str, ...]:
    benchmark, baseline = outcome.benchmark, outcome.baseline
    if benchmark is None:
        return (MISSING,) * len(FIGURES)
    return (
        duration(benchmark.median_s),
        number(benchmark.gflops),
        ratio(benchmark.speedup.get("numpy")),
        ratio(baseline.slowdown, baseline.ci95) if baseline else MISSING,
    )


def _gates(outcome: Outcome) -> str:
    return ", ".join(outcome.held_to) or "nothing"


def _totals(outcomes: Sequence[Outcome]) -> str:
    passed = sum(outcome.status == Status.OK for outcome in outcomes)
    return f"{passed} passed, {len(outcomes) - passed} failed"
