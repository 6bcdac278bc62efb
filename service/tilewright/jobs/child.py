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
from tilewright.jobs.sandbox.supervision import (
    ChildDiedError,
    ChildTimeoutError,
    ReplyTooLargeError,
    supervise,
)
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.models import Problem, Progress, ValidateRequest
from tilewright.settings import Settings, limits

logger = logging.getLogger(__name__)


def run(
    kind: str,
    request: BaseModel,
    *,
    progress: Callable[[Progress], None] | None = None,
    on_long_wait: Callable[[str], None] = logger.warning,
) -> Any:
    """The result model of `kind`, or a `Problem`. Ctrl-C kills the child."""
    try:
        task = Task.of(kind, request)
    except InputError as error:
        return Problem.of(error)

    def report(text: str) -> None:
        if progress is not None:
            progress(Progress.model_validate_json(text))

    lock = TimingLock(Settings().lock_dir, on_long_wait)
    reply = asyncio.run(perform(task, _local_server(kind), lock, report))
    return reply.parse(kind)


def start_fork_server(*kinds: str) -> ForkServer:
    return ForkServer("tilewright.jobs.work", *kinds)


def require_working_children(server: ForkServer, lock_dir: Path) -> None:
    """A worker whose every job would fail must not start, and count as healthy."""
    task = Task.of("validate", ValidateRequest(strategy="steps: []"))
    outcome = asyncio.run(perform(task, server, TimingLock(lock_dir), logger.debug)).parse(
        task.kind
    )
    if isinstance(outcome, Problem) and outcome.status >= 500:
        raise InternalError(f"this worker cannot run jobs: {outcome.detail}")


async def perform(
    task: Task, server: ForkServer, lock: TimingLock, on_progress: Callable[[str], None]
) -> Reply:
    try:
        word, body = await _supervise_twice(task, server, lock, on_progress)
    except (ChildTimeoutError, ReplyTooLargeError, ChildDiedError, InternalError) as error:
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
