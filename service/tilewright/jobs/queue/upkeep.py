"""What every worker does besides jobs: shows that it lives, and clears up after others."""

import logging
import threading
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, WorkflowStatus

from tilewright.jobs.queue import faults, internals
from tilewright.jobs.queue.blobs import Blobs
from tilewright.jobs.queue.database import clock, connect, give_back_space
from tilewright.jobs.queue.roster import Roster
from tilewright.jobs.queue.store import OF_A_SEARCH, TRANSIENT, search_of
from tilewright.settings import Settings

logger = logging.getLogger(__name__)

_BEATS_PER_LEASE = 5
_DELETED_PER_BEAT = 500
_LONGEST_BLOB_PAUSE_S = 60
# A waiting server gives up after two leases, so by now it has the result or is gone.
_LEASES_FOR_A_RESULT = 4
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Upkeep:
    def __init__(
        self,
        engine: sa.Engine,
        worker_id: str,
        cpu: str,
        settings: Settings,
        gpus: Sequence[str] = (),
    ) -> None:
        self._engine = engine
        self._roster = Roster(engine)
        # Not DBOS's own calls, which sit out an outage with pauses that are longer than a lease.
        self._client = connect(engine)
        self._worker_id = worker_id
        self._cpu, self._gpus = cpu, gpus
        self._settings = settings
        self._connected_since = self._last_beat = time.monotonic()
        self._suspects: set[str] = set()

    def beat(self) -> None:
        self._roster.renew(self._worker_id, self._cpu, self._settings.worker_timeout_s, self._gpus)
        now = time.monotonic()
        if now - self._last_beat > self._settings.worker_timeout_s / 2:
            self._connected_since = now
        self._last_beat = now

    def run_until(self, stopped: threading.Event, running_here: Container[str]) -> None:
        while not stopped.wait(self._settings.worker_timeout_s / _BEATS_PER_LEASE):
            with _surviving(stopped):
                self.beat()
                self._recover_abandoned_jobs()
                self._requeue_stranded_jobs(running_here)
                self._clear_up_after_searches()
                self._delete_unwanted_jobs(running_here)
                self._delete_old_jobs()
            # Apart: on a full disk either can fail while the other works, or makes room.
            with _surviving(stopped):
                give_back_space(self._engine)

    def expire_until(self, stopped: threading.Event, blobs: Blobs) -> None:
        """Apart from the beats, which a slow store must not hold up."""
        while not stopped.wait(min(self._settings.blob_retention_s, _LONGEST_BLOB_PAUSE_S)):
            with _surviving(stopped):
                blobs.expire()

    def leave(self) -> None:
        """Queues our unfinished jobs again. An orderly stop counts as no failed attempt."""
        for job in self._claimed_jobs(self._worker_id):
            internals.requeue(self._engine, job.workflow_id, self._worker_id)
        self._roster.leave(self._worker_id)

    def _recover_abandoned_jobs(self) -> None:
        # After an outage of the database every lease has run out: let the others renew theirs.
        if time.monotonic() - self._connected_since < self._settings.worker_timeout_s:
            return
        busy = {job.executor_id for job in self._claimed_jobs() if job.executor_id}
        if dead := sorted(busy - set(self._roster.living())):
            logger.warning("taking over from dead workers", extra={"workers": dead})
            DBOS.recover_workflows(dead)

    def _requeue_stranded_jobs(self, running_here: Container[str]) -> None:
        """If the database goes down as it confirms a claim, the job is ours and we never hear."""
        claimed = (job.workflow_id for job in self._claimed_jobs(self._worker_id))
        suspects = {job_id for job_id in claimed if job_id not in running_here}
        for job_id in suspects & self._suspects:
            logger.warning("queueing a stranded job again", extra={"job_id": job_id})
            internals.requeue(self._engine, job_id, self._worker_id)
        self._suspects = suspects - self._suspects

    def _clear_up_after_searches(self) -> None:
        """However a search has ended, its parts end too."""
        parts = self._list(workflow_id_prefix=OF_A_SEARCH)
        if not parts:
            return
        searches = self._list(workflow_ids=list({search_of(part.workflow_id) for part in parts}))
        going_on = {search.workflow_id for search in searches if search.status not in _FINISHED}
        for part in (it for it in parts if search_of(it.workflow_id) not in going_on):
            if part.status not in _FINISHED:
                self._client.cancel_workflow(part.workflow_id)
            elif part.status != "CANCELLED":
                self._client.delete_workflow(part.workflow_id)

    def _delete_unwanted_jobs(self, running_here: Container[str]) -> None:
        """A job's row is what tells its worker to stop it, so the row stays until it has."""
        cancelled = self._list(status="CANCELLED", workflow_id_prefix=[TRANSIENT, OF_A_SEARCH])
        others = self._roster.living().keys() - {self._worker_id} if cancelled else set()
        for job in cancelled:
            if job.executor_id not in others and job.workflow_id not in running_here:
                self._client.delete_workflow(job.workflow_id)

    def _delete_old_jobs(self) -> None:
        self._delete_finished(self._settings.retention_s)
        self._delete_finished(_LEASES_FOR_A_RESULT * self._settings.worker_timeout_s, TRANSIENT)

    def _delete_finished(self, age_s: float, prefix: str | None = None) -> None:
        with self._engine.connect() as connection:
            now = connection.execute(sa.select(clock(self._engine))).scalar_one()
        cutoff = datetime.fromtimestamp(max(0, float(now) - age_s), UTC)
        old = self._list(
            workflow_id_prefix=prefix,
            status=_FINISHED,
            completed_before=cutoff.isoformat(),
            limit=_DELETED_PER_BEAT,
        )
        if old:
            self._client.delete_workflows([job.workflow_id for job in old])

    def _list(self, **filters: Any) -> list[WorkflowStatus]:
        return self._client.list_workflows(load_input=False, load_output=False, **filters)

    def _claimed_jobs(self, worker_id: str | None = None) -> list[WorkflowStatus]:
        return self._list(status="PENDING", executor_id=worker_id)


@contextmanager
def _surviving(stopped: threading.Event) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever it was, the next beat must still come.
        if not stopped.is_set():
            logger.warning("upkeep failed", extra=faults.for_log(error))
