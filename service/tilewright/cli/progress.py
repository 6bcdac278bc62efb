"""Shows on standard error how far a request has come."""

import math
import time
from typing import Self

from rich import progress as bars

from tilewright.cli import terminal
from tilewright.cli.figures import duration
from tilewright.protocol import Progress

# A compilation that is done by then shows nothing.
QUIET_S = 2
LINE_EVERY_S = 5


class ProgressDisplay:
    """A bar on a terminal. In a log, a search has a line for each new best time."""

    def __init__(self, *, is_search: bool = True) -> None:
        """Any other work starts quietly, and has a line in a log now and then."""
        self._shown_from = time.monotonic() + (0 if is_search else QUIET_S)
        self._next_line = math.inf if is_search else time.monotonic() + LINE_EVERY_S
        self.latest = Progress()
        screen = terminal.console(stderr=True)
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=24),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}", markup=False),
            console=screen,
            transient=True,
            refresh_per_second=2,  # Drawing competes with the kernels that are being timed.
            disable=not screen.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=1)

    def __enter__(self) -> Self:
        self._show_if_due()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def update(self, progress: Progress) -> None:
        is_new_best = progress.best_median_s not in (None, self.latest.best_median_s)
        if progress.best_strategy or not self.latest.best_strategy:
            self.latest = progress
        line = terminal.printable(progress.message)
        if progress.best_median_s is not None:
            line = f"best {duration(progress.best_median_s)}; {line}"
        self._bar.update(self._task, completed=progress.fraction, description=line)
        self._show_if_due()
        if self._bar.disable and is_new_best:
            terminal.say(line, stderr=True)
        elif self._bar.disable and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + LINE_EVERY_S
            terminal.say(f"{progress.fraction:.0%} {line}", stderr=True)

    def _show_if_due(self) -> None:
        if time.monotonic() >= self._shown_from:
            self._bar.start()
