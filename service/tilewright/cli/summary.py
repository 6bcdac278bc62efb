"""Results as a few lines for a person."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from tilewright.cli import kernels, terminal
from tilewright.cli.figures import count, describe_expectation, duration, number, ratio
from tilewright.cli.terminal import BAD, GOOD, QUIET, text
from tilewright.protocol import (
    Benchmark,
    CompareResult,
    CompareRow,
    CompileResult,
    StepReport,
    TransformResult,
    Verification,
)

Row = tuple[str, str | Text]
SCRIPT_OP = "transform."
MOST_REMARKS = 5


def remarks(result: TransformResult) -> Iterator[str]:
    yield from result.remarks
    of_steps = [f"{name}: {remark}" for name, it in _named_steps(result) for remark in it.remarks]
    shown = MOST_REMARKS if len(result.kernels) > 1 else len(of_steps)
    yield from of_steps[:shown]
    if of_steps[shown:]:
        yield f"{count(len(of_steps) - shown, 'more remark')} on steps, which --json lists"


def _named_steps(result: TransformResult) -> Iterator[tuple[str, StepReport]]:
    """Each kernel's steps are counted from 1, as they are in its strategy."""
    positions: Counter[str | None] = Counter()
    for report in result.steps:
        positions[report.kernel] += 1
        kernel = f" of {report.kernel}" if report.kernel and len(result.kernels) > 1 else ""
        yield f"step {positions[report.kernel]} ({report.step}){kernel}", report


def print_emitted(result: TransformResult, *, stderr: bool = False) -> None:
    sections = [("before the first step", result.input_ir)]
    sections += [(f"after {name}", report.ir) for name, report in _named_steps(result)]
    sections += [("outline", result.outline)]
    for title, body in [*sections, ("LLVM IR", result.llvm), ("assembly", result.asm)]:
        if body is not None:
            print_section(title, body, stderr=stderr)


def print_section(title: str, body: str, *, stderr: bool = False) -> None:
    terminal.say(f"// ----- {title}", QUIET, stderr=stderr)
    terminal.say(body.rstrip("\n") + "\n", stderr=stderr)


def print_compiled(result: CompileResult) -> None:
    print_emitted(result)
    if result.stdout:
        print_section("the program printed", result.stdout)
    has_several = sum(max(kernel.calls, 1) for kernel in result.kernels) > 1
    rows: list[Row] = [("kernels", kernels.describe(result.kernels))] if has_several else []
    # The steps of many kernels would fill screens.
    if steps := [it for it in result.steps if it.kernel is None or not has_several]:
        # Most ops of a script only find others.
        shown = [it for it in steps if it.applied or not it.step.startswith(SCRIPT_OP)]
        rows.append(("steps", ", ".join(map(_step, shown)) or "none"))
    elif not has_several:
        rows.append(("steps", "none"))
    rows += [("remark", remark) for remark in remarks(result)]
    rows.append(("verified", _verification(result.verification)))
    launches = [] if has_several else [it for k in result.kernels for it in k.launches or ()]
    rows += [("launch", kernels.describe_launch(launch)) for launch in launches]
    if result.benchmark is not None:
        rows += _benchmark(result.benchmark)
    rows.append(("machine", f"{result.machine.cpu}, {count(result.machine.threads, 'thread')}"))
    for advice in result.advice:
        rows.append(("advice", advice.message + (f" (line {advice.line})" if advice.line else "")))
    for expectation in result.expectations:
        verdict, style = ("passed", GOOD) if expectation.passed else ("FAILED", BAD)
        rows.append(("expect", text(f"{verdict} {describe_expectation(expectation)}", style)))
    terminal.print_table((text(label, QUIET), value) for label, value in rows)
    if has_several:
        kernels.print_slowest(result.kernels)


def _step(report: StepReport) -> str:
    name = report.step.removeprefix(SCRIPT_OP).removeprefix("structured.")
    if report.applied == report.matched:
        return f"{name} ({count(report.applied, 'op')})"
    return f"{name} ({report.applied} of {count(report.matched, 'op')})"


def print_verification(verification: Verification) -> None:
    terminal.print_table([(text("verified", QUIET), _verification(verification))])


def _verification(verification: Verification) -> Text:
    if verification.status != "passed":
        return text("no: verification is off", "yellow")
    reason = f"; {verification.reason}" if verification.reason else ""
    error = f"largest error {verification.max_abs_error or 0:.3g}"
    emulated = {"emulated": ", emulated", "device": ", on the GPU"}.get(
        verification.executor or "", ""
    )
    return text(f"passed against {verification.reference}{emulated}, {error}{reason}", GOOD)


def _benchmark(benchmark: Benchmark) -> Iterator[Row]:
    low, high = map(duration, benchmark.ci95_s)
    spread = f" (95% interval {low} to {high}, {count(benchmark.samples, 'sample')})"
    yield "time", text(duration(benchmark.median_s), "bold") + text(spread, "not bold")
    rates = {"GFLOP/s": benchmark.gflops, "GB/s": benchmark.gbytes_per_s}
    parts = [f"{number(rate)} {unit}" for unit, rate in rates.items() if rate]
    if benchmark.peak_fraction is not None:
        parts.append(f"{benchmark.peak_fraction:.0%} of the measured peak")
    if parts:
        yield "rate", ", ".join(parts)
    speedups = [f"{ratio(value)} {name}" for name, value in benchmark.speedup.items() if value]
    if speedups:
        yield "speedup", ", ".join(speedups)


def print_emitted_by_row(comparison: CompareResult) -> None:
    for row in comparison.results:
        if (it := row.result) and (it.input_ir or it.outline or it.llvm or it.asm):
            terminal.say(f"// ===== {row.name}", "bold")
            print_emitted(it)


def print_compared(comparison: CompareResult) -> None:
    print_emitted_by_row(comparison)
    header = ("strategy", "time", "GFLOP/s", "slowdown (95%)", "")
    rows = (_compared(row, place == 0) for place, row in enumerate(comparison.results))
    terminal.print_table(rows, header)
    for row in comparison.results:
        if row.error is not None:
            terminal.say(f"\n{row.error.detail}")


def _compared(row: CompareRow, is_first: bool) -> list[str | Text]:
    if row.result is None:
        return [row.name, "", "", "", text("did not run", BAD)]
    benchmark = row.result.benchmark
    failed = [describe_expectation(it) for it in row.result.expectations if not it.passed]
    if failed:
        note = text("\n".join(f"FAILED {line}" for line in failed), BAD)
    elif benchmark is None or row.result.verification.status != "passed":
        note = _verification(row.result.verification)
    elif is_first:
        note = text("fastest", GOOD)
    else:
        note = text("no clear difference" if row.no_clear_difference else "")
    median_s, gflops = (benchmark.median_s, benchmark.gflops) if benchmark else (None, None)
    slowdown = ratio(row.slowdown, None if is_first else row.ci95)
    return [row.name, duration(median_s), number(gflops), slowdown, note]
