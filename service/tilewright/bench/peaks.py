"""The best rates that the machine shows around and during a run.

A busy neighbour can slow a core down for seconds, so one look may find less than a kernel reaches.
"""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from tilewright.bench import probes
from tilewright.targets import Target

LOOK_INTERVAL_S = 0.25
# A kernel can beat a probe by this much, with a luckier moment or pattern of accesses.
PROBE_ERROR = 1.25


@dataclass
class Peaks:
    # The type of most of the arithmetic, if there is any.
    element: str | None
    byte_count: int
    threads: int
    target: Target
    gflops: float | None = None
    gbytes_per_s: float = 0

    def look_at_arithmetic(self) -> None:
        if self.element and (rate := probes.gflops(self.element, self.threads, self.target)):
            self.gflops = max(rate, self.gflops or 0)

    def look_at_both(self) -> None:
        self.look_at_arithmetic()
        rate = probes.gbytes_per_s(self.byte_count, self.threads, self.target)
        self.gbytes_per_s = max(rate, self.gbytes_per_s)

    def note_kernel(self, gflops: float | None, gbytes_per_s: float) -> None:
        """A kernel that just beats a probe shows the peak. One far beyond it skips work."""
        if gflops and self.gflops and self.gflops < gflops <= PROBE_ERROR * self.gflops:
            self.gflops = gflops
        if self.gbytes_per_s < gbytes_per_s <= PROBE_ERROR * self.gbytes_per_s:
            self.gbytes_per_s = gbytes_per_s


@contextlib.contextmanager
def watching(peaks: Collection[Peaks]) -> Iterator[Callable[[], None]]:
    """Yields what to call between turns. That leaves memory alone, to keep the caches warm."""
    for peak in peaks:
        peak.look_at_both()
    last_look = time.perf_counter()

    def look_again() -> None:
        nonlocal last_look
        if time.perf_counter() - last_look >= LOOK_INTERVAL_S:
            for peak in peaks:
                peak.look_at_arithmetic()
            last_look = time.perf_counter()

    yield look_again
    for peak in peaks:
        peak.look_at_both()


def share_of(rate: float | None, peak: float | None) -> float:
    return rate / peak if rate and peak else 0
