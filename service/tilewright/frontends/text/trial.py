"""MLIR's parser and verifier crash on some malformed ops, so another process reads a text first.

That process is spawned, not forked, since the caller may have threads. It ends with the caller.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

from tilewright.errors import InternalError
from tilewright.frontends.text import rehearsal
from tilewright.frontends.text.rehearsal import Job
from tilewright.ir.context import new_context
from tilewright.settings import limits


class Helper:
    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[int, Connection] | None = None

    def __call__(self, job: Job) -> Any:
        with self._lock:
            # It may have been killed since the last job.
            for _ in range(2):
                with contextlib.suppress(EOFError, ConnectionError):
                    return self._ask(job)
        raise InternalError(f"`{sys.executable} {rehearsal.__file__}` ended without an answer")

    def _ask(self, job: Job) -> Any:
        # Taken out meanwhile: after an interruption, its next answer would be to this job.
        (process, connection), self._running = self._running or _spawn(), None
        try:
            connection.send((job, limits().timeout_s))
            answer = connection.recv()
        except BaseException:
            connection.close()
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                if os.waitpid(process, os.WNOHANG) == (0, 0):
                    os.killpg(process, signal.SIGKILL)
                    os.waitpid(process, 0)
            raise
        self._running = process, connection
        return answer


def _spawn() -> tuple[int, Connection]:
    ours, theirs = Pipe()
    with theirs:
        process = os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", rehearsal.__file__],
            os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            file_actions=[
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            ],
            # Out of the reach of Ctrl-C.
            setpgroup=0,
        )
    return process, ours


# Gives `rehearsal.answer`, or None after a crash. Where a crash does no harm it may be unset.
judge: Callable[[Job], Any] | None = Helper()


def answer(job: Job) -> Any:
    return judge(job) if judge else rehearsal.answer(job, new_context(for_any_dialect=True))
