"""Times several things in turns, so that a noisy machine treats them alike."""

import math
import resource
import statistics
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tilewright.verify.blas_threads import thread_pools

# Makes that many calls and returns the seconds that they took together.
Timer = Callable[[int], float]
Key = TypeVar("Key")

TURNS_WANTED = 120
SHORTEST_BATCH_S = 0.0005
# Six samples are the fewest whose range is a 95% interval of their median.
LEAST_TURNS = 6
# Slow calls may stretch a run to this multiple of its seconds to get those turns.
MOST_OVERRUN = 4
# A pool's idle threads spin on cores that the next contender needs: OpenBLAS's for 0.1 s.
SPIN_S = 0.11


@dataclass(frozen=True)
class Ratio:
    value: float
    ci95: tuple[float, float]


@dataclass
class Samples:
    # Seconds for one call.
    by_turn: dict[int, float] = field(default_factory=dict)

    @property
    def median_s(self) -> float:
        return statistics.median(self.by_turn.values())

    @property
    def min_s(self) -> float:
        return min(self.by_turn.values())

    @property
    def ci95_s(self) -> tuple[float, float]:
        return median_interval(list(self.by_turn.values()))

    def over(self, other: "Samples") -> Ratio:
        """How many times longer this takes than `other`, from the turns in which both ran."""
        turns = self.by_turn.keys() & other.by_turn.keys()
        logs = [math.log(self.by_turn[turn] / other.by_turn[turn]) for turn in turns]
        low, high = median_interval(logs)
        return Ratio(math.exp(statistics.median(logs)), (math.exp(low), math.exp(high)))


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """95% confidence by ranks, which assumes nothing about the distribution of the noise."""
    ordered = sorted(values)
    outside = max(math.floor((len(ordered) - 1.96 * math.sqrt(len(ordered)) - 1) / 2), 0)
    return ordered[outside], ordered[-1 - outside]


def python_timer(function: Callable[[], object]) -> Timer:
    def timer(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            function()
        return time.perf_counter() - start

    return timer


def uninterrupted(timer: Timer, threads: int) -> Timer:
    """Leaves out the time for which the system gave a lone thread's core to another process."""

    def corrected(calls: int) -> float:
        before, start = resource.getrusage(resource.RUSAGE_SELF), time.thread_time()
        took = timer(calls)
        on_core_s, after = time.thread_time() - start, resource.getrusage(resource.RUSAGE_SELF)
        # A thread that chose to wait may have had others work for it.
        was_preempted = after.ru_nivcsw > before.ru_nivcsw and after.ru_nvcsw == before.ru_nvcsw
        return min(took, on_core_s) if was_preempted else took

    return corrected if threads == 1 else timer


def on_one_thread(timer: Timer) -> Timer:
    def limited(calls: int) -> float:
        with thread_pools().limit(limits=1, user_api="blas"):
            return timer(calls)

    return limited


def in_turns(
    timers: Mapping[Key, Timer],
    seconds: float,
    threads: int = 1,
    same_pool: Collection[Key] = (),
    between_turns: Callable[[], None] = lambda: None,
) -> dict[Key, Samples]:
    """Shares about `seconds` among the timers, after a warm-up. BLAS gets `threads` threads.

    With several threads, each timer is taken to have a pool of its own, but those in `same_pool`.
    """
    pools = {key: None if threads == 1 or key in same_pool else [key] for key in timers}
    last_pool = pools[list(timers)[-1]]
    turns = TURNS_WANTED if all(pool == last_pool for pool in pools.values()) else 2 * LEAST_TURNS
    batch_s = max(seconds / turns / len(timers), SHORTEST_BATCH_S)
    with thread_pools().limit(limits=threads, user_api="blas"):
        contenders = {
            key: _Contender(uninterrupted(timer, threads), batch_s) for key, timer in timers.items()
        }
        order = list(contenders.items())
        turn_s = sum(contender.call_s for _, contender in order)
        least_turns = min(max(int(MOST_OVERRUN * seconds / turn_s), 1), LEAST_TURNS)
        deadline, turn = time.perf_counter() + seconds, 0
        while turn < least_turns or time.perf_counter() < deadline:
            # A much slower one sits turns out, so that it does not take the others' time.
            fair_s = 2 * min(contender.spent_s for _, contender in order)
            for key, contender in order:
                if turn < least_turns or contender.spent_s <= fair_s:
                    contender.take(turn, after_other_pool=pools[key] != last_pool)
                    last_pool = pools[key]
            between_turns()
            order.reverse()
            turn += 1
    return {key: contender.samples for key, contender in contenders.items()}


class _Contender:
    def __init__(self, timer: Timer, batch_s: float) -> None:
        self.samples = Samples()
        self.spent_s = 0.0
        self._timer = timer
        calls, took = 1, timer(1)
        # The first call also pays for page faults and cold caches, which matters if it is short.
        if took < 100 * batch_s:
            while (took := timer(calls)) < batch_s / 4:
                calls *= 4
        self.call_s = took / calls
        self._batch_s = batch_s

    def take(self, turn: int, *, after_other_pool: bool) -> None:
        # From the best time so far: batches of unequal length would be disturbed unequally often.
        calls = max(round(self._batch_s / self.call_s), 1)
        if after_other_pool:
            self._outlast_spinning(calls)
        took = self._timer(calls)
        self.spent_s += took
        self.samples.by_turn[turn] = took / calls
        self.call_s = min(self.call_s, took / calls)

    def _outlast_spinning(self, calls: int) -> None:
        """Untimed calls keep its own threads awake meanwhile, unless even one takes too long."""
        if self.call_s > SPIN_S:
            time.sleep(SPIN_S)
            return
        remaining_s = SPIN_S
        while remaining_s > 0:
            remaining_s -= self._timer(calls)
