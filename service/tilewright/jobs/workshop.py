"""A confined child's workshop, on the side of the process that supervises it.

The child is not trusted, so it never names an entry and never supplies a task's reply. Each task
runs in a fresh child of its own, which has seen nothing else.
"""

import asyncio
import json
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Awaitable, Callable

from tilewright.cache.keys import Keys
from tilewright.cache.store import Store
from tilewright.errors import InternalError
from tilewright.jobs.attempts import at_most_twice
from tilewright.jobs.failures import blame
from tilewright.jobs.files import Files
from tilewright.jobs.sandbox.channel import TASK
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.supervision import Service, supervise
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.settings import limits
from tilewright.targets.cores import usable_cores
from tilewright.workshop.local import MOST_PROCESSES
from tilewright.workshop.tasks import check_function, error_to_json

# A word and a text, as the child is sent them.
Outcome = tuple[str, str]


class Foreman:
    """Answers what `jobs.workshop_client` asks."""

    def __init__(
        self, server: ForkServer, lock: TimingLock, store: Store, owner: str, files: Files
    ) -> None:
        self._server = server
        self._lock = lock
        self._store = store
        self._owner = owner
        self._files = files
        self._batch: _Batch | None = None

    def services(self) -> dict[str, Service]:
        return {
            "recall": self._recall,
            "remember": self._remember,
            "run": self._run,
            "next": self._next,
            "stop": self._stop,
        }

    def close(self) -> None:
        if self._batch is not None:
            self._batch.cancel()
        self._batch = None

    def _memo_entry(self, key_json: str) -> str:
        return Keys(self._owner, self._files.scope()).of_memo(str(json.loads(key_json)))

    async def _recall(self, key_json: str) -> Outcome:
        def look_up() -> Outcome:
            value = self._store.get(self._memo_entry(key_json))
            return ("missing", "") if value is None else ("found", b64encode(value).decode())

        return await asyncio.to_thread(look_up)

    async def _remember(self, text: str) -> None:
        def keep() -> None:
            key_json, _, value = text.rpartition(" ")
            self._store.put(self._memo_entry(key_json), b64decode(value))

        await asyncio.to_thread(keep)

    async def _run(self, text: str) -> None:
        self.close()
        function, *tasks = text.split(" ")
        check_function(function)
        keys = await asyncio.to_thread(
            lambda: [Keys(self._owner).of_task(function, b64decode(task)) for task in tasks]
        )
        known = await asyncio.to_thread(lambda: [self._store.get(key) for key in keys])

        async def perform(position: int) -> Outcome:
            return await self._perform(function, tasks[position], keys[position])

        self._batch = _Batch(known, perform, self._lock)

    async def _next(self, _: str) -> Outcome:
        if self._batch is None:
            raise InternalError("the compiler asked for the reply to a task that it has not set")
        return await self._batch.next_outcome()

    async def _stop(self, _: str) -> None:
        self.close()

    async def _perform(self, function: str, task: str, key: str) -> Outcome:
        async def attempt(kind: str) -> Outcome:
            return await supervise(
                self._server,
                (kind, f"{function} {task}"),
                seconds=limits().timeout_s + limits().max_budget_s,  # The job's own ends sooner.
                lock=TimingLock(self._lock.folder),
                on_progress=lambda _: None,
            )

        try:
            word, text = await at_most_twice(TASK, attempt)
            if word == "result":
                await asyncio.to_thread(self._store.put, key, b64decode(text))
        except Exception as error:
            return "problem", error_to_json(blame(error))
        return word, text


class _Batch:
    """The tasks of one `run`. Like any job, it keeps one core busy while a kernel is being timed.

    It uses the other cores only while none is, and starts a task anew if a benchmark cuts it short.
    """

    def __init__(
        self,
        known: list[bytes | None],
        perform: Callable[[int], Awaitable[Outcome]],
        lock: TimingLock,
    ) -> None:
        self._perform = perform
        self._lock = lock
        self._outcomes: asyncio.Queue[tuple[int, Outcome]] = asyncio.Queue()
        self._waiting = deque(position for position, it in enumerate(known) if it is None)
        self._was_put_back = asyncio.Event()
        for position, reply in enumerate(known):
            if reply is not None:
                self._outcomes.put_nowait((position, ("result", b64encode(reply).decode())))
        spare = min(len(self._waiting), usable_cores(), MOST_PROCESSES) - 1
        lanes = [self._work_always(), *(self._work_between_benchmarks() for _ in range(spare))]
        self._lanes = [asyncio.create_task(lane) for lane in lanes]

    async def next_outcome(self) -> Outcome:
        position, (word, text) = await self._outcomes.get()
        return word, f"{position} {text}"

    def cancel(self) -> None:
        for lane in self._lanes:
            lane.cancel()

    async def _work_always(self) -> None:
        while True:
            while self._waiting:
                position = self._waiting.popleft()
                self._outcomes.put_nowait((position, await self._perform(position)))
            self._was_put_back.clear()
            await self._was_put_back.wait()

    async def _work_between_benchmarks(self) -> None:
        while self._waiting:
            await self._lock.wait_until_quiet()
            if self._waiting:
                await self._work_until_a_benchmark(self._waiting.popleft())

    async def _work_until_a_benchmark(self, position: int) -> None:
        work = asyncio.ensure_future(self._perform(position))
        benchmark = asyncio.create_task(self._lock.wait_until_taken())
        try:
            await asyncio.wait([work, benchmark], return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                self._outcomes.put_nowait((position, work.result()))
            else:
                self._waiting.appendleft(position)
                self._was_put_back.set()
        finally:
            work.cancel()
            benchmark.cancel()
