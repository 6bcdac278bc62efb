"""What every worker does besides jobs: shows that it lives, and clears up after others."""

import logging
import threading
import time
from datetime import UTC, datetime, timedelta

from dbos import DBOS

from tilewright.jobs.queue.roster import Roster
from tilewright.settings import Settings

logger = logging.getLogger(__name__)

_BEATS_PER_LEASE = 5
_DELETED_PER_BEAT = 500
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Upkeep:
    def __init__(self, roster: Roster, worker_id: str, cpu: str, settings: Settings) -> None:
        self._roster = roster
        self._worker_id = worker_id
        self._cpu = cpu
        self._settings = settings
        self._connected_since = self._last_beat = time.monotonic()

    def beat(self) -> None:
        self._roster.renew(self._worker_id, self._cpu, self._settings.worker_timeout_s)
        now = time.monotonic()
        if now - self._last_beat > self._settings.worker_timeout_s / 2:
            self._connected_since = now
        self._last_beat = now

    def run_until(self, stopped: threading.Event) -> None:
        while not stopped.wait(self._settings.worker_timeout_s / _BEATS_PER_LEASE):
            try:
                self.beat()
                self._recover_abandoned_jobs()
                self._delete_old_jobs()
            except Exception as error:  # Whatever it was, the next beat must still come.
                if not stopped.is_set():
                    logger.warning("upkeep failed", extra={"error": str(error)})

    def _recover_abandoned_jobs(self) -> None:
        # After an outage of the database every lease has run out: let the others renew theirs.
        if time.monotonic() - self._connected_since < self._settings.worker_timeout_s:
            return
        running = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        busy = {job.executor_id for job in running if job.executor_id}
        if dead := sorted(busy - set(self._roster.living())):
            logger.warning("taking over from dead workers", extra={"workers": dead})
            DBOS.recover_workflows(dead)

    def _delete_old_jobs(self) -> None:
        cutoff = datetime.now(UTC) - timedelta(seconds=self._settings.retention_s)
        old = DBOS.list_workflows(
            status=_FINISHED,
            completed_before=cutoff.isoformat(),
            limit=_DELETED_PER_BEAT,
            load_input=False,
            load_output=False,
        )
        if old:
            DBOS.delete_workflows([job.workflow_id for job in old])
