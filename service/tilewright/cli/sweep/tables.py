"""A sweep's rows for a person, and as CSV."""

import csv
import io
from dataclasses import dataclass

from rich.text import Text

from tilewright.cli import terminal
from tilewright.cli.figures import MISSING, describe_expectation, duration, number, ratio
from tilewright.protocol import Benchmark, CompileResult, Problem
from tilewright.strategy.values import Parameters, quote

FIGURES = ("median_s", "min_s", "gflops", "gbytes_per_s", "peak_fraction")
COLUMNS = ("strategy", *FIGURES, "slowdown", "verification", "error")
CSV_SIGNATURE = rb"[^\n]*" + ",".join(COLUMNS).encode()
# A spreadsheet takes a text that starts with one of these for a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    params: Parameters
    strategy: str
    result: CompileResult | None = None
    error: Problem | None = None
    # In a comparison: its time over that of the fastest at this size.
    slowdown: float | None = None

    @property
    def benchmark(self) -> Benchmark | None:
        return self.result.benchmark if self.result else None

    @property
    def failures(self) -> list[str]:
        expectations = self.result.expectations if self.result else []
        return [f"FAILED {describe_expectation(it)}" for it in expectations if not it.passed]


def written(value: object) -> str:
    return quote(value).strip("`")


def print_rows(rows: list[Row]) -> None:
    compares = any(row.slowdown for row in rows)
    header = [*rows[0].params, "strategy", "time", "GFLOP/s", "GB/s", "of peak"]
    terminal.print_table(
        (_cells(row, compares) for row in rows), [*header, *["slowdown"] * compares, "verified"]
    )
    for detail in dict.fromkeys(row.error.detail for row in rows if row.error):
        terminal.say(f"\n{detail}", stderr=True)


def _cells(row: Row, compares: bool) -> list[str | Text]:
    figures = [MISSING] * 4
    if it := row.benchmark:
        peak = MISSING if it.peak_fraction is None else f"{it.peak_fraction:.0%}"
        figures = [duration(it.median_s), number(it.gflops), number(it.gbytes_per_s), peak]
    note = "\n".join(
        [row.result.verification.status if row.result else "did not run", *row.failures]
    )
    return [
        *map(written, row.params.values()),
        row.strategy,
        *figures,
        *[ratio(row.slowdown)] * compares,
        terminal.text(note, "" if row.result and not row.failures else terminal.BAD),
    ]


def as_csv(rows: list[Row]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([*rows[0].params, *COLUMNS])
    for row in rows:
        figures = [getattr(row.benchmark, name, None) for name in FIGURES]
        status = row.result.verification.status if row.result else None
        error = row.error.detail if row.error else "; ".join(row.failures)
        cells = [*row.params.values(), row.strategy, *figures, row.slowdown, status, error]
        writer.writerow(map(_as_text, cells))
    return stream.getvalue()


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
