"""One benchmark at a time on a machine, whichever server, worker or command asks."""

import asyncio
import fcntl
import os
from pathlib import Path

from tilewright.errors import InternalError

_RETRY_S = 0.005


class TimingLock:
    """An flock, so it ends with its holder. On a folder, so every user can open it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._handle: int | None = None

    async def acquire(self) -> None:
        if self._handle is None:
            self._handle = self._open()
        while True:  # A blocking flock could not be cancelled.
            try:
                return fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(_RETRY_S)

    def release(self) -> None:
        if self._handle is not None:
            os.close(self._handle)
            self._handle = None

    def _open(self) -> int:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            return os.open(self._folder, os.O_RDONLY)
        except OSError as error:
            message = f"cannot open {self._folder}: {error.strerror}"
            raise InternalError(f"{message}; set TILEWRIGHT_LOCK_DIR to another folder") from None
