"""Runs one request in a limited, confined child, so that a crash or a hang is only a message."""

import asyncio
import atexit
import functools
import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tilewright.cache.keys import LOCAL_OWNER, code_digest
from tilewright.cache.store import Store
from tilewright.errors import InputError, InternalError
from tilewright.jobs.attempts import at_most_twice
from tilewright.jobs.failures import explain
from tilewright.jobs.files import Files
from tilewright.jobs.kinds import Reply, Task, program_of
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.supervision import (
    ChildDiedError,
    ChildTimeoutError,
    ReplyTooLargeError,
    Service,
    supervise,
)
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.jobs.workshop import Foreman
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
        if (program := program_of(request)) and program.blobs():
            raise InputError.at("request", "only a server has blobs\nname the file, or a --server")
        server = local_server(kind)
        # While the fork server starts.
        files = Files.named_by(program)
        files.scope()
        code_digest()
    except InputError as error:
        return Problem.of(error)

    def report(text: str) -> None:
        if progress is not None:
            progress(Progress.model_validate_json(text))

    lock = TimingLock(Settings().lock_dir, on_long_wait)
    reply = asyncio.run(perform(task, server, lock, report, files))
    return reply.parse(kind)


def start_fork_server(*kinds: str) -> ForkServer:
    return ForkServer("tilewright.jobs.work", *kinds)


def require_working_children(server: ForkServer, lock_dir: Path) -> None:
    """A worker whose every job would fail must not start, and count as healthy."""
    task = Task.of("validate", ValidateRequest(strategy="steps: []"))
    reply = asyncio.run(perform(task, server, TimingLock(lock_dir), logger.debug, Files()))
    outcome = reply.parse(task.kind)
    if isinstance(outcome, Problem) and outcome.status >= 500:
        raise InternalError(f"this worker cannot run jobs: {outcome.detail}")


async def perform(
    task: Task,
    server: ForkServer,
    lock: TimingLock,
    on_progress: Callable[[str], None],
    files: Files,
    owner: str = LOCAL_OWNER,
    services: Mapping[str, Service] = {},
) -> Reply:
    """`owner` says whose entries of the cache the child gets."""
    beside = {f"./{name}": path for name, path in files.external_data.items()}

    async def attempt(kind: str) -> tuple[str, str]:
        with closing(Foreman(server, lock, Store.configured(), owner, files)) as foreman:
            return await supervise(
                server,
                (kind, task.request_json),
                seconds=limits().timeout_s + task.budget_s,
                lock=lock,
                on_progress=on_progress,
                files={**files.by_field, **beside},
                services={"crew": _no_crew, **foreman.services(), **services},
                with_gpu=task.gpu is not None,
                returns_files=task.kind == "export",
            )

    try:
        word, body = await at_most_twice(task.kind, attempt)
    except (ChildTimeoutError, ReplyTooLargeError, ChildDiedError, InternalError) as error:
        if isinstance(error, ChildDiedError):
            logger.info("a child died", extra={"stderr": error.stderr})
        return Reply.of(explain(error))
    return Reply(200, body) if word == "result" else Reply.of(Problem.model_validate_json(body))


async def _no_crew(_: str) -> tuple[str, str]:
    return "workers", "0"


@functools.cache
def local_server(kind: str) -> ForkServer:
    """It loads the compiler while the caller goes on."""
    server = start_fork_server(kind)
    atexit.register(server.close)
    return server
