"""Which workers are alive. Each renews a lease, and one whose lease has run out counts as dead."""

import fcntl
import itertools
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import sqlalchemy as sa

from tilewright.errors import InputError
from tilewright.jobs.queue.database import clock, workers_table

FURTHER = "/"


class Roster:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._now = clock(engine)

    def renew(self, worker_id: str, cpu: str, seconds: float, gpus: Sequence[str] = ()) -> None:
        """A worker has a further row for each GPU target that it can run."""
        is_stale = _rows_of(worker_id) | (workers_table.c.alive_until < self._now)
        offers = {worker_id: cpu} | {f"{worker_id}{FURTHER}{name}": name for name in gpus}
        until = self._now + seconds
        rows = [{"id": row, "cpu": name, "alive_until": until} for row, name in offers.items()]
        lease = workers_table.insert().values(rows)
        with self._engine.begin() as connection:
            connection.execute(workers_table.delete().where(is_stale))
            connection.execute(lease)

    def leave(self, worker_id: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(workers_table.delete().where(_rows_of(worker_id)))

    def living(self) -> dict[str, str]:
        """The CPU of each living worker, by its id."""
        return {row: name for row, name in self._rows().items() if FURTHER not in row}

    def offering(self, name: str | None) -> set[str]:
        """The living workers that have this CPU or run this GPU target. For None, all."""
        rows = self._rows().items()
        return {row.partition(FURTHER)[0] for row, own in rows if name in (None, own)}

    def gpus(self) -> set[str]:
        return {name for row, name in self._rows().items() if FURTHER in row}

    def _rows(self) -> dict[str, str]:
        query = workers_table.select().where(workers_table.c.alive_until >= self._now)
        with self._engine.connect() as connection:
            return {row.id: row.cpu for row in connection.execute(query)}


def _rows_of(worker_id: str) -> sa.ColumnElement[bool]:
    column = workers_table.c.id
    return (column == worker_id) | column.startswith(f"{worker_id}{FURTHER}", autoescape=True)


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
