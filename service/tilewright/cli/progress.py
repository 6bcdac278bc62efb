"""Shows on standard error how far a comparison or a search has come."""

from typing import Self

from rich import progress as bars

from tilewright.cli import terminal
from tilewright.cli.figures import duration
from tilewright.protocol import Progress


class ProgressDisplay:
    """A bar on a terminal; in a log, a line for each new best time."""

    def __init__(self) -> None:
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
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def update(self, progress: Progress) -> None:
        is_new_best = progress.best_median_s not in (None, self.latest.best_median_s)
        if progress.best_strategy or not self.latest.best_strategy:
            self.latest = progress
        line = terminal.printable(progress.message)
        if progress.best_median_s is not None:
            line = f"best {duration(progress.best_median_s)}; {line}"
        self._bar.update(self._task, completed=progress.fraction, description=line)
        if self._bar.disable and is_new_best:
            terminal.say(line, stderr=True)
