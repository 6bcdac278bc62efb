"""Hands requests to the queue, and waits for those whose client waits."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from tilewright.errors import InputError, suggestion
from tilewright.jobs.queue.blobs import Blobs
from tilewright.jobs.queue.roster import Roster
from tilewright.jobs.queue.store import Store, StoredJob, Submission, queue_name
from tilewright.jobs.worker import Worker
from tilewright.settings import Settings
from tilewright.strategy.values import quote

# A job that another process runs is looked up this often. Our own worker tells us at once.
_SHORTEST_POLL_S, _LONGEST_POLL_S = 0.02, 0.5
# While ours is the only worker, a look can only find a new worker or another server's cancel.
_IDLE_POLL_S = 3
_NO_WORKER = "no worker is alive to run this\nstart one with `tilewright worker`"


class Dispatcher:
    def __init__(self, engine: sa.Engine, settings: Settings) -> None:
        self.store = Store(engine)
        self.blobs = Blobs(engine, settings, self.store.blobs_in_use)
        self.roster = Roster(engine)
        self.worker: Worker | None = None
        self._settings = settings
        self._drain_deadline = math.inf
        self._writing_failed = False
        self._waiters: dict[Callable[[], object], str] = {}

    def living_workers(self) -> dict[str, str]:
        """Raises if the database could not keep a job."""
        self.store.check_reading()
        living = self.roster.living()
        # Workers that cannot write their leases look dead, so that too is a reason to try.
        if self._writing_failed or not living:
            self.store.check_writing()
            self._writing_failed = False
        return living

    def place_for(self, cpu: str | None, gpu: str | None) -> str | None:
        """Work for a GPU goes to a worker that has one, if any does and no CPU is asked for."""
        return gpu if cpu is None and gpu is not None and self.roster.offering(gpu) else cpu

    def submit(self, submission: Submission) -> StoredJob:
        try:
            return self.store.earlier_job(submission) or self._enqueue(submission)
        except sa.exc.SQLAlchemyError:
            self._writing_failed = True
            raise

    def _enqueue(self, submission: Submission) -> StoredJob:
        cpus = set(self.living_workers().values())
        if not cpus and (submission.client_waits or submission.cpu):
            raise HTTPException(503, _NO_WORKER)
        if submission.cpu is not None and not self.roster.offering(submission.cpu):
            message = f"no living worker has the CPU {quote(submission.cpu)}"
            raise InputError.at("request", f"{message}\n{suggestion(submission.cpu, cpus)}")
        job = self.store.enqueue(submission)
        if self.worker is not None:
            self.worker.wake(queue_name(job.kind, submission.cpu))
        return job

    async def wait(
        self, job: StoredJob, cpu: str | None, client_has_left: Callable[[], Awaitable[bool]]
    ) -> StoredJob:
        """The finished job. Outlasts a restart of its worker or of the database."""
        started = last_attended = next_look = time.monotonic()
        patience_s = 2 * self._settings.worker_timeout_s
        with self._notice_of_end(job.id) as ended:
            while not job.is_finished:
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), self._poll_interval(started))
                is_due = ended.is_set() or time.monotonic() >= next_look
                ended.clear()
                if await client_has_left():
                    raise HTTPException(408, "the client left before its job ended")
                if time.monotonic() > self._drain_deadline:
                    raise HTTPException(503, "the server is shutting down\ntry again soon")
                if not is_due:
                    continue
                with suppress(sa.exc.SQLAlchemyError):
                    job, able = await run_in_threadpool(self._look_up, job.id, cpu)
                    if job.is_finished or able:
                        last_attended = time.monotonic()
                    if self.worker is not None and able == {self.worker.id}:
                        next_look = last_attended + min(_IDLE_POLL_S, patience_s / 4)
                if time.monotonic() - last_attended > patience_s:
                    await run_in_threadpool(self.living_workers)  # Names a fault of the database.
                    raise HTTPException(503, "the workers are gone\ntry again soon")
        return job

    def notify_end(self, job_id: str) -> None:
        """May be called from any thread."""
        for wake, awaited_id in self._waiters.copy().items():
            if awaited_id == job_id:
                wake()

    @property
    def is_draining(self) -> bool:
        return self._drain_deadline < math.inf

    def begin_drain(self) -> None:
        self._drain_deadline = time.monotonic() + self._settings.drain_s
        if self.worker is not None:
            self.worker.drain_deadline = self._drain_deadline

    def _look_up(self, job_id: str, cpu: str | None) -> tuple[StoredJob, set[str]]:
        """The job, and the living workers that could still end it."""
        job = self.store.find(job_id)
        if job is None:
            raise HTTPException(404, "the job has expired (TILEWRIGHT_RETENTION_S)")
        return job, set() if job.is_finished else self.roster.offering(cpu)

    def _poll_interval(self, started: float) -> float:
        if self.worker is not None:
            return _LONGEST_POLL_S
        return min(_SHORTEST_POLL_S + (time.monotonic() - started) / 10, _LONGEST_POLL_S)

    @contextmanager
    def _notice_of_end(self, job_id: str) -> Iterator[asyncio.Event]:
        loop, ended = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(ended.set)

        self._waiters[wake] = job_id
        try:
            yield ended
        finally:
            del self._waiters[wake]


async def _dispatcher_of(request: Request) -> Dispatcher:
    dispatcher: Dispatcher = request.app.state.dispatcher
    return dispatcher


Dispatching = Annotated[Dispatcher, Depends(_dispatcher_of)]
