"""A job as a DBOS workflow: one step, which DBOS interrupts when the job is cancelled."""

import asyncio
import dataclasses
import logging
import time
from collections.abc import Callable, Container, Mapping
from typing import Any

import sqlalchemy as sa
from dbos import DBOS

from tilewright.errors import InputError, InternalError
from tilewright.jobs import child, logs
from tilewright.jobs.kinds import Reply, Task
from tilewright.jobs.queue import faults
from tilewright.jobs.queue.parts import Delegation
from tilewright.jobs.queue.roster import Roster
from tilewright.jobs.queue.staging import Staging
from tilewright.jobs.queue.store import PROGRESS_EVENT, WORKFLOW, Store, Submission, queue_name
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.supervision import Service
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.protocol import Problem
from tilewright.settings import Settings
from tilewright.targets import host

logger = logging.getLogger(__name__)

_PROGRESS_INTERVAL_S = 0.2


def register(
    server: ForkServer,
    staging: Staging,
    engine: sa.Engine,
    settings: Settings,
    on_end: Callable[[str, str], None],
) -> Container[str]:
    """Returns the ids of the jobs that are running here, kept up to date.

    `on_end(job id, queue)` is called once the outcome is stored and the job's slot is free.
    """
    running: list[str] = []
    store, roster = Store(engine), Roster(engine)

    @DBOS.step(name="perform", preemptible=True)
    async def perform(stored_task: dict[str, Any], request_id: str) -> dict[str, Any]:
        task, owner = Task(**stored_task), DBOS.authenticated_user
        assert owner is not None
        services: Mapping[str, Service] = {}
        if task.kind == "tune":
            # Its parts go where kernels take the same time as here.
            search = Submission(task, task.gpu or host().cpu, owner, request_id)
            services = Delegation(store, roster, str(DBOS.workflow_id), search).services()
        reply = await _perform(task, owner, services, server, staging, settings)
        return dataclasses.asdict(reply)

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=settings.max_attempts - 1)
    async def job(stored_task: dict[str, Any], cpu: str | None, request_id: str) -> dict[str, Any]:
        job_id, queue = str(DBOS.workflow_id), queue_name(stored_task["kind"], cpu)
        logs.context.set({"request_id": request_id, "job_id": job_id})
        own_task = asyncio.current_task()
        assert own_task is not None
        running.append(job_id)
        own_task.add_done_callback(lambda _: running.remove(job_id))
        own_task.add_done_callback(lambda _: on_end(job_id, queue))
        return await perform(stored_task, request_id)

    return running


async def _perform(
    task: Task,
    owner: str,
    services: Mapping[str, Service],
    server: ForkServer,
    staging: Staging,
    settings: Settings,
) -> Reply:
    logger.info("job started", extra={"kind": task.kind})
    started = time.monotonic()
    progress = _ProgressPublisher()
    try:
        lock = TimingLock(settings.lock_dir, logger.warning)
        async with staging.files_of(task, owner) as files:
            reply = await child.perform(task, server, lock, progress.offer, files, owner, services)
    except (InputError, InternalError) as error:
        reply = Reply.of(Problem.of(error))
    finally:
        await progress.close()
    facts = {"kind": task.kind, "status": reply.status, "seconds": time.monotonic() - started}
    if reply.status >= 500:
        logger.error("job ended", extra=facts | {"problem": reply.body})
    else:
        logger.info("job ended", extra=facts)
    return reply


class _ProgressPublisher:
    """Stores the newest progress now and then, so that a slow database never holds up the child."""

    def __init__(self) -> None:
        self._newest: str | None = None
        self._publishing: asyncio.Task[None] | None = None

    def offer(self, progress_json: str) -> None:
        self._newest = progress_json
        if self._publishing is None or self._publishing.done():
            self._publishing = asyncio.create_task(self._publish())

    async def close(self) -> None:
        if self._publishing is not None:
            await asyncio.gather(self._publishing, return_exceptions=True)

    async def _publish(self) -> None:
        while self._newest is not None:
            text, self._newest = self._newest, None
            try:
                await DBOS.set_event_async(PROGRESS_EVENT, text)
            except sa.exc.SQLAlchemyError as error:
                logger.warning("progress was not stored", extra=faults.for_log(error))
            await asyncio.sleep(_PROGRESS_INTERVAL_S)
