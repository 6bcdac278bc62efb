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
from tilewright.jobs.failures import IN_THE_PARSER, explain
from tilewright.jobs.kinds import Reply, Task
from tilewright.jobs.sandbox.channel import WITH_TRIALS
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.supervision import (
    ChildDiedError,
    ChildTimeoutError,
    ReplyTooLargeError,
    supervise,
)
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.protocol import Problem, Progress, ValidateRequest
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
    """A fork server takes its children with it, which is no fault of theirs.

    A text that crashes MLIR's parser is read again, with trials that find the op.
    """
    attempt = functools.partial(
        supervise,
        server,
        seconds=limits().timeout_s + task.budget_s,
        lock=lock,
        on_progress=on_progress,
    )
    try:
        return await attempt((task.kind, task.request_json))
    except ChildDiedError as death:
        in_the_parser = IN_THE_PARSER.search(death.stderr)
        if death.exit_code is not None and not in_the_parser:
            raise
    return await attempt((task.kind + (WITH_TRIALS if in_the_parser else ""), task.request_json))


@functools.cache
def _local_server(kind: str) -> ForkServer:
    server = start_fork_server(kind)
    atexit.register(server.close)
    return server
