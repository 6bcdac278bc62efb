"""One benchmark at a time on a machine, whichever server, worker or command asks."""

import asyncio
import fcntl
import itertools
import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from tilewright.errors import InternalError

_RETRY_S = 0.005
_QUIET_WAIT_S = 2
_WATCH_S = 0.02
# A search times one kernel after another, with short pauses.
_LOOKS_AFTER_A_BENCHMARK = 50


class TimingLock:
    """An flock, so it ends with its holders. On a folder, so every user can open it.

    We take it for a child, which shares our handle and unlocks it once it has timed its kernel.
    """

    def __init__(self, folder: Path, on_long_wait: Callable[[str], None] = lambda _: None) -> None:
        self.folder = folder
        self._on_long_wait = on_long_wait
        self._handle: int | None = None

    def share(self) -> list[int]:
        """The handle for a child. A folder that does not open fails only the jobs that time."""
        with suppress(InternalError):
            return [self._open()]
        return []

    async def acquire(self) -> None:
        handle = self._open()
        for attempt in itertools.count():  # A blocking flock could not be cancelled.
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            if attempt == round(_QUIET_WAIT_S / _RETRY_S):
                self._on_long_wait(f"waiting for another benchmark, which has locked {self.folder}")
            await asyncio.sleep(_RETRY_S)

    async def wait_until_taken(self) -> None:
        while not self._is_taken():
            await asyncio.sleep(_WATCH_S)

    async def wait_until_quiet(self) -> None:
        looks_left = 1
        while looks_left := _LOOKS_AFTER_A_BENCHMARK if self._is_taken() else looks_left - 1:
            await asyncio.sleep(_WATCH_S)

    def _is_taken(self) -> bool:
        """By anyone, our own child included."""
        with closing(TimingLock(self.folder)) as probe:
            try:
                for handle in probe.share():
                    fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
            self._handle = None

    def _open(self) -> int:
        try:
            if self._handle is None:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._handle = os.open(self.folder, os.O_RDONLY)
        except OSError as error:
            message = f"cannot open {self.folder}: {error.strerror}"
            raise InternalError(f"{message}; set TILEWRIGHT_LOCK_DIR to another folder") from None
        return self._handle
