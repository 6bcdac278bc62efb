"""A program's slowest kernels, as a table for a person."""

from collections.abc import Sequence

from tilewright.cli import terminal
from tilewright.cli.figures import MISSING, count, duration, number
from tilewright.protocol import KernelReport, LaunchReport

MOST_ROWS = 10
MOST_SOURCES = 2


def describe(kernels: Sequence[KernelReport]) -> str:
    calls = sum(kernel.calls for kernel in kernels)
    return f"{len(kernels)} distinct, {count(calls, 'call')} in a run"


def describe_launch(launch: LaunchReport) -> str:
    shape = f"{count(launch.blocks, 'block')} of {count(launch.threads, 'thread')}"
    parts = [shape, f"{launch.shared_bytes} bytes shared"]
    if launch.registers is not None:
        parts += [f"{launch.registers} registers", f"{launch.spill_bytes} bytes spilt"]
        parts.append(f"{launch.occupancy:.0%} occupancy")
    return ", ".join(parts)


def print_slowest(kernels: Sequence[KernelReport]) -> None:
    ranked = sorted(kernels, key=lambda kernel: kernel.share or 0, reverse=True)
    shown, rest = ranked[:MOST_ROWS], ranked[MOST_ROWS:]
    rows = [_row(kernel) for kernel in shown]
    if rest:
        shares = [kernel.share for kernel in rest if kernel.share is not None]
        calls = sum(kernel.calls for kernel in rest)
        rows.append(
            [f"{len(rest)} more", str(calls), "", _percent(sum(shares) if shares else None)]
        )
    terminal.say("")
    terminal.print_table(rows, ("kernel", "calls", "each", "share", "GFLOP/s", "of peak", "from"))
    terminal.say("--kernel NAME works on one alone; --json lists all", terminal.QUIET)


def _row(kernel: KernelReport) -> list[str]:
    others = len(kernel.sources) - MOST_SOURCES
    return [
        kernel.name,
        str(kernel.calls),
        duration(kernel.median_s),
        _percent(kernel.share, digits=1),
        number(kernel.gflops or None),
        _percent(kernel.peak_fraction, digits=0),
        ", ".join(kernel.sources[:MOST_SOURCES]) + (f" and {others} more" if others > 0 else ""),
    ]


def _percent(fraction: float | None, digits: int = 1) -> str:
    return MISSING if fraction is None else f"{fraction:.{digits}%}"
