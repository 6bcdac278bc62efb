"""The workshop of a Python caller: its own thread works, and helpers join if that pays."""

import queue
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from tilewright.cache.keys import Keys
from tilewright.cache.store import Store
from tilewright.targets.cores import usable_cores
from tilewright.workshop import helpers
from tilewright.workshop.tasks import Workshop, blaming, check_function, perform

# A helper is started for each such stretch of work that seems to be left.
WORK_FOR_A_HELPER_S = 3.0
MOST_PROCESSES = 8


class LocalWorkshop(Workshop):
    def recall(self, key: str) -> bytes | None:
        return Store.configured().get(Keys().of_memo(key))

    def remember(self, key: str, value: bytes) -> None:
        Store.configured().put(Keys().of_memo(key), value)

    def run(self, function: str, tasks: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        check_function(function)
        store, keys = Store.configured(), [Keys().of_task(function, task) for task in tasks]
        missing = []
        for position, key in enumerate(keys):
            if (reply := store.get(key)) is None:
                missing.append(position)
            else:
                yield position, reply
        with closing(_Crew(function, tasks, missing)) as crew:
            for _ in missing:
                position, reply = crew.next_reply()
                store.put(keys[position], reply)
                yield position, reply


class _Crew:
    """Those who work on one call of `run`. A thread of ours attends to each helper."""

    def __init__(self, function: str, tasks: Sequence[bytes], positions: Sequence[int]) -> None:
        self._function = function
        self._tasks = tasks
        self._waiting = deque(positions)
        self._finished: queue.SimpleQueue[tuple[int, bytes | Exception]] = queue.SimpleQueue()
        self._helpers: list[helpers.Helper] = []
        self._threads: list[threading.Thread] = []
        self._own_times_s: list[float] = []

    def next_reply(self) -> tuple[int, bytes]:
        if self._finished.empty() and (position := self._take()) is not None:
            self._hire()
            started = time.perf_counter()
            with blaming(position):
                reply = perform(self._function, self._tasks[position])
            self._own_times_s.append(time.perf_counter() - started)
            return position, reply
        position, outcome = self._finished.get()
        with blaming(position):
            if isinstance(outcome, Exception):
                raise outcome
        return position, outcome

    def close(self) -> None:
        self._waiting.clear()
        for helper in self._helpers:
            helper.kill()
        for thread in self._threads:
            thread.join()

    def _take(self) -> int | None:
        with suppress(IndexError):
            return self._waiting.popleft()
        return None

    def _hire(self) -> None:
        if not self._own_times_s:
            return
        left_s = len(self._waiting) * sum(self._own_times_s) / len(self._own_times_s)
        wanted = min(int(left_s / WORK_FOR_A_HELPER_S), len(self._waiting), MOST_PROCESSES - 1)
        while len(self._helpers) < wanted and len(self._helpers) < usable_cores() - 1:
            self._helpers.append(helper := helpers.Helper(self._function))
            self._threads.append(threading.Thread(target=self._attend, args=[helper], daemon=True))
            self._threads[-1].start()

    def _attend(self, helper: helpers.Helper) -> None:
        with closing(helper):
            is_fit = helper.wait_until_ready()
            while is_fit and (position := self._take()) is not None:
                try:
                    self._finished.put((position, helper.perform(self._tasks[position])))
                except Exception as error:
                    self._finished.put((position, error))
                    is_fit = False
