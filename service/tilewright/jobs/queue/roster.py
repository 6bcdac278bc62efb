"""Which workers are alive. Each renews a lease, and one whose lease has run out counts as dead."""

import fcntl
import itertools
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import sqlalchemy as sa

from tilewright.errors import InputError
from tilewright.jobs.queue.database import clock, workers_table


class Roster:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._now = clock(engine)

    def renew(self, worker_id: str, cpu: str, seconds: float) -> None:
        is_stale = (workers_table.c.id == worker_id) | (workers_table.c.alive_until < self._now)
        lease = workers_table.insert().values(
            id=worker_id, cpu=cpu, alive_until=self._now + seconds
        )
        with self._engine.begin() as connection:
            connection.execute(workers_table.delete().where(is_stale))
            connection.execute(lease)

    def leave(self, worker_id: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(workers_table.delete().where(workers_table.c.id == worker_id))

    def living(self) -> dict[str, str]:
        """The CPU of each living worker, by its id."""
        query = workers_table.select().where(workers_table.c.alive_until >= self._now)
        with self._engine.connect() as connection:
            return {row.id: row.cpu for row in connection.execute(query)}


@contextmanager
def worker_identity(data_dir: Path) -> Iterator[str]:
    """An id that no running worker has, and that this worker gets again after a restart.

    A restarted worker thus takes back its jobs at once, without waiting for its lease to end.
    """
    for slot in itertools.count():
        path = data_dir / f"worker-{slot}.id"
        with ExitStack() as stack:
            try:
                file = stack.enter_context(path.open("a+b", buffering=0))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                worker_id = _stored_or_new_id(file)
            except BlockingIOError:
                continue
            except OSError as error:
                message = f"cannot keep the worker's id in {path}: {error.strerror}"
                raise InputError.at("request", message) from None
            yield worker_id
            return


def _stored_or_new_id(file: BinaryIO) -> str:
    """A damaged id is replaced. Its jobs are taken over like those of any dead worker."""
    file.seek(0)
    if stored := re.fullmatch(rb"([0-9a-f]{32})\s*", file.read(64)):
        return stored[1].decode()
    worker_id = uuid.uuid4().hex
    file.truncate(0)
    file.write(f"{worker_id}\n".encode())
    return worker_id
