"""The parts of a model's search as jobs, on the side of the worker that runs the search.

They have a queue of their own for each CPU and GPU. So they take nothing from a key's share or from
the slots of other jobs, and a search that waits for them is never in their way.
"""

import asyncio
import json
import logging

import sqlalchemy as sa

from tilewright.jobs.kinds import PART, Task
from tilewright.jobs.queue import faults
from tilewright.jobs.queue.roster import Roster
from tilewright.jobs.queue.store import Store, StoredJob, Submission, part_id
from tilewright.jobs.sandbox.supervision import Service
from tilewright.protocol import Problem
from tilewright.protocol.parts import KERNELS, Findings, Part, Parts

logger = logging.getLogger(__name__)

_POLL_S = 0.4


class Delegation:
    """Answers what `jobs.crew` asks. The child is not trusted: a part can only be of its job."""

    def __init__(self, store: Store, roster: Roster, job_id: str, search: Submission) -> None:
        self._store, self._roster = store, roster
        self._job_id, self._search = job_id, search
        self._parts: dict[str, Part] = {}
        self._are_queued = False
        self._earlier: set[str] = set()
        self._findings: dict[str, Findings] = {}

    def services(self) -> dict[str, Service]:
        return {
            "crew": self._crew,
            "begun": self._begun,
            "hand_out": self._hand_out,
            "findings": self._tell_findings,
            "call_off": self._call_off,
        }

    async def _crew(self, _: str) -> tuple[str, str]:
        return "workers", str(await asyncio.to_thread(self._count_workers))

    def _count_workers(self) -> int:
        """0 where the search does better to keep its kernels."""
        try:
            workers = len(self._roster.offering(self._search.cpu))
            self._earlier = set(self._store.parts_of(self._job_id))
            return max(workers, 1) if workers > 1 or self._earlier else 0
        except sa.exc.SQLAlchemyError as error:
            logger.warning("searching without other workers", extra=faults.for_log(error))
            return 0

    async def _begun(self, text: str) -> tuple[str, str]:
        kernels = KERNELS.validate_json(text)
        begun = [name for name in kernels if part_id(self._job_id, name) in self._earlier]
        return "kernels", json.dumps(begun)

    async def _hand_out(self, text: str) -> None:
        parts = Parts.model_validate_json(text).parts
        self._parts = {part_id(self._job_id, part.kernel): part for part in parts}
        self._are_queued, self._findings = False, {}

    async def _tell_findings(self, _: str) -> tuple[str, str]:
        await asyncio.sleep(_POLL_S if self._are_queued else 0)
        try:
            await asyncio.to_thread(self._look)
        except sa.exc.SQLAlchemyError as error:  # The parts outlast a restart of the database.
            logger.warning("the parts of a search are out of reach", extra=faults.for_log(error))
            await asyncio.sleep(_POLL_S)
        return "findings", json.dumps(
            {name: it.model_dump() for name, it in self._findings.items()}
        )

    def _look(self) -> None:
        if not self._are_queued:
            self._enqueue()
        for job_id, part in self._parts.items():
            if not self._findings.get(part.kernel, Findings()).has_ended:
                self._findings[part.kernel] = self._findings_of(self._store.find(job_id))

    def _enqueue(self) -> None:
        """What an earlier attempt at the search has queued stays as it is."""
        search = self._search
        for job_id, part in self._parts.items():
            budget_s = min(part.budget_s, search.task.budget_s)
            fields = json.loads(search.task.request_json) | part.model_dump()
            task = Task(PART, json.dumps(fields | {"budget_s": budget_s}), budget_s)
            submission = Submission(task, search.cpu, search.owner, search.request_id)
            self._store.enqueue_part(job_id, submission)
        self._are_queued = True

    def _findings_of(self, job: StoredJob | None) -> Findings:
        if job is None or job.status == "cancelled":
            return Findings.of_failure("its search was cancelled")
        if job.reply is None:
            progress = self._store.progress(job.id) if job.status == "running" else None
            return Findings(trials=progress.trials if progress else [])
        outcome = job.reply.parse(PART)
        if isinstance(outcome, Problem):
            return Findings.of_failure(outcome.detail)
        assert isinstance(outcome, Findings)
        return outcome

    async def _call_off(self, _: str) -> None:
        try:
            await asyncio.to_thread(self._store.cancel_parts, self._job_id)
        except sa.exc.SQLAlchemyError as error:  # Then the upkeep does it.
            logger.warning("the parts of a search run on", extra=faults.for_log(error))
