"""Which workers are alive. Each renews a lease, and one whose lease has run out counts as dead."""

import fcntl
import itertools
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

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
        with (data_dir / f"worker-{slot}.id").open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if file.tell() == 0:
                print(uuid.uuid4().hex, file=file, flush=True)
            file.seek(0)
            yield file.read().strip()
            return
