"""Runs one request in a limited, confined child, so that a crash or a hang is only a message."""

import asyncio
import atexit
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tilewright.errors import InputError, InternalError
from tilewright.jobs.failures import explain
from tilewright.jobs.kinds import Reply, Task
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.supervision import ChildDiedError, ReplyTooLargeError, supervise
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.models import Problem, Progress
from tilewright.settings import Settings, limits

logger = logging.getLogger(__name__)


def run(
    kind: str, request: BaseModel, *, progress: Callable[[Progress], None] | None = None
) -> Any:
    """The result model of `kind`, or a `Problem`. Ctrl-C kills the child."""
    try:
        task = Task.of(kind, request)
    except InputError as error:
        return Problem.of(error)

    def report(text: str) -> None:
        if progress is not None:
            progress(Progress.model_validate_json(text))

    reply = asyncio.run(perform(task, _local_server(kind), Settings().lock_dir, report))
    return reply.parse(kind)


def start_fork_server(*kinds: str) -> ForkServer:
    return ForkServer("tilewright.jobs.work", *kinds)


async def perform(
    task: Task, server: ForkServer, lock_dir: Path, on_progress: Callable[[str], None]
) -> Reply:
    try:
        word, body = await _supervise_twice(task, server, TimingLock(lock_dir), on_progress)
    except (TimeoutError, ReplyTooLargeError, ChildDiedError, InternalError) as error:
        if isinstance(error, ChildDiedError):
            logger.info("a child died", extra={"stderr": error.stderr})
        return Reply.of(explain(error))
    return Reply(200, body) if word == "result" else Reply.of(Problem.model_validate_json(body))


async def _supervise_twice(
    task: Task, server: ForkServer, lock: TimingLock, on_progress: Callable[[str], None]
) -> tuple[str, str]:
    """A fork server takes its children with it, which is no fault of theirs."""
    attempt = functools.partial(
        supervise,
        server,
        (task.kind, task.request_json),
        seconds=limits().timeout_s + task.budget_s,
        lock=lock,
        on_progress=on_progress,
    )
    try:
        return await attempt()
    except ChildDiedError as death:
        if death.exit_code is not None:
            raise
    return await attempt()


@functools.cache
def _local_server(kind: str) -> ForkServer:
    server = start_fork_server(kind)
    atexit.register(server.close)
    return server
