"""Jobs as the API sees them. No call waits for a database that is down: it raises."""

import dataclasses
import hashlib
import json
import math
import secrets
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa
from dbos import EnqueueOptions, WorkflowStatus

from tilewright.errors import InputError, InternalError
from tilewright.jobs.kinds import KINDS, PART, Reply, Task
from tilewright.jobs.queue import internals
from tilewright.jobs.queue.database import APPLICATION_VERSION, connect
from tilewright.protocol import JobPage, JobStatus, ListedJob, Problem, Progress
from tilewright.settings import limits

WORKFLOW = "job"
PROGRESS_EVENT = "progress"
# Starts the id of a job that nobody can ask for once its request has ended.
TRANSIENT = "once-"
# Starts the id of a part of a search. The search's own id follows.
OF_A_SEARCH = f"{PART}-"
# Always the same id, so that checks which fail halfway do not pile up.
_PROBE = "probe"
_UNFINISHED: dict[str, JobStatus] = {"ENQUEUED": "queued", "PENDING": "running"}


class QueueFullError(Exception):
    pass


def queue_name(kind: str, cpu: str | None) -> str:
    """Transforms have queues of their own, so that they never wait behind benchmarks."""
    lane = "measure" if KINDS[kind].runs_kernels else "transform"
    lane = PART if kind == PART else lane
    return lane if cpu is None else f"{lane}@{cpu}"


def part_id(search_id: str, kernel: str) -> str:
    return f"{OF_A_SEARCH}{search_id}-{_digest(kernel)}"


def search_of(part: str) -> str:
    return part.removeprefix(OF_A_SEARCH).rpartition("-")[0]


@dataclass(frozen=True)
class Submission:
    task: Task
    cpu: str | None
    owner: str
    request_id: str
    idempotency_key: str | None = None
    client_waits: bool = False
    blobs: Collection[str] = ()

    def new_job_id(self) -> str:
        if self.idempotency_key is None:
            return (TRANSIENT if self.client_waits else "") + secrets.token_hex(16)
        return _digest(self.owner, self.idempotency_key)


@dataclass(frozen=True)
class StoredJob:
    id: str
    kind: str
    owner: str
    fingerprint: str
    status: JobStatus
    reply: Reply | None = None

    @property
    def is_finished(self) -> bool:
        return self.status not in _UNFINISHED.values()


class Store:
    def __init__(self, engine: sa.Engine) -> None:
        self._admission = threading.Lock()
        self._arrivals: list[tuple[str, tuple[str, str]]] = []
        self._engine = engine
        self._client = connect(engine)

    def check_reading(self) -> None:
        internals.read_job_tables(self._engine)

    def check_writing(self) -> None:
        """Stores a job in a queue that no worker serves, and deletes it."""
        self._client.enqueue(
            {"workflow_name": WORKFLOW, "workflow_id": _PROBE, "queue_name": _PROBE}
        )
        self.delete(_PROBE)

    def earlier_job(self, submission: Submission) -> StoredJob | None:
        """The job that this submission's idempotency key stands for already."""
        job = self.find(submission.new_job_id()) if submission.idempotency_key else None
        if job is not None and not self._has_task(job, submission.task):
            message = "this Idempotency-Key was used for another request\nuse a new key for each"
            raise InputError.at("request", message)
        return job

    def enqueue(self, submission: Submission) -> StoredJob:
        task, job_id = submission.task, submission.new_job_id()
        self._admit(job_id, submission, limits().max_queue)
        # Of two requests that race with one key, DBOS keeps the first.
        first = self.earlier_job(submission)
        return first or StoredJob(job_id, task.kind, submission.owner, _fingerprint(task), "queued")

    def enqueue_part(self, job_id: str, submission: Submission) -> None:
        """Changes nothing if the part is there already."""
        self._admit(job_id, submission, math.inf)

    def _admit(self, job_id: str, submission: Submission, share: float) -> None:
        task, queue = submission.task, queue_name(submission.task.kind, submission.cpu)
        with self._arriving(job_id, (submission.owner, queue)) as earlier:
            ahead = self._unfinished(queue)
            own = [job for job in ahead if job.authenticated_user == submission.owner]
            unstored = len(earlier - {job.workflow_id for job in own})
            if sum(job.status == "ENQUEUED" for job in own) + unstored >= share:
                raise QueueFullError
            options: EnqueueOptions = {
                "workflow_name": WORKFLOW,
                "workflow_id": job_id,
                "queue_name": queue,
                "priority": _turn(own, ahead) + unstored,
                "app_version": APPLICATION_VERSION,
                "authenticated_user": submission.owner,
                "attributes": {
                    "kind": task.kind,
                    "fingerprint": _fingerprint(task),
                    "blobs": sorted(submission.blobs),
                },
            }
            self._client.enqueue(
                options, dataclasses.asdict(task), submission.cpu, submission.request_id
            )

    @contextmanager
    def _arriving(self, job_id: str, line: tuple[str, str]) -> Iterator[set[str]]:
        """The key's other jobs that are on their way into the queue. None waits for another."""
        with self._admission:
            earlier = {other for other, its in self._arrivals if its == line} - {job_id}
            self._arrivals.append((job_id, line))
        try:
            yield earlier
        finally:
            with self._admission:
                self._arrivals.remove((job_id, line))

    def find(self, job_id: str) -> StoredJob | None:
        found = self._client.list_workflows(workflow_ids=[job_id], load_input=False)
        return _as_job(found[0]) if found else None

    def page(self, owner: str, after: str | None, size: int) -> JobPage:
        milliseconds, _, rank = (after or f"{2**62}-").partition("-")
        rows = internals.list_jobs(self._engine, owner, (int(milliseconds), rank), size + 1)
        jobs = [
            ListedJob(
                id=row.id,
                kind=row.attributes["kind"],
                status=_listed_status(row.status, row.has_succeeded),
                created_at=datetime.fromtimestamp(row.created_ms / 1000, UTC),
            )
            for row in rows[:size]
        ]
        following = f"{rows[-2].created_ms}-{rows[-2].rank}" if len(rows) > size else None
        return JobPage(jobs=jobs, next=following)

    def progress(self, job_id: str) -> Progress | None:
        text = self._client.get_event(job_id, PROGRESS_EVENT, timeout_seconds=0)
        return None if text is None else Progress.model_validate_json(text)

    def cancel(self, job_id: str) -> None:
        self._client.cancel_workflow(job_id)
        self.cancel_parts(job_id)

    def cancel_parts(self, job_id: str) -> None:
        if parts := self.parts_of(job_id):
            self._client.cancel_workflows(parts)

    def parts_of(self, job_id: str) -> list[str]:
        found = self._client.list_workflows(
            workflow_id_prefix=f"{OF_A_SEARCH}{job_id}-", load_input=False, load_output=False
        )
        return [part.workflow_id for part in found]

    def delete(self, job_id: str) -> None:
        self._client.delete_workflow(job_id)

    def count_unfinished(self) -> Counter[JobStatus]:
        return Counter(_UNFINISHED[it.status] for it in self._unfinished())

    def blobs_in_use(self) -> set[tuple[str, str]]:
        """The owner and the digest of each."""
        return {
            (job.authenticated_user or "", digest)
            for job in self._unfinished()
            for digest in (job.attributes or {}).get("blobs", ())
        }

    def _unfinished(self, queue: str | None = None) -> list[WorkflowStatus]:
        found = self._client.list_workflows(
            status=list(_UNFINISHED), queue_name=queue, load_input=False, load_output=False
        )
        return [it for it in found if it.workflow_id != _PROBE]

    def _has_task(self, job: StoredJob, task: Task) -> bool:
        if job.fingerprint == _fingerprint(task):
            return True
        found = self._client.list_workflows(workflow_ids=[job.id], load_output=False)
        stored = [Task(**it.input["args"][0]) for it in found if it.input]
        return _meaning(task) in map(_meaning, stored)


def _turn(own: list[WorkflowStatus], ahead: list[WorkflowStatus]) -> int:
    """A queue is served in rounds, lowest first, and a key has one job in each.

    A key that has none there joins the round that is being served.
    """
    running = [job.priority or 1 for job in ahead if job.status == "PENDING"]
    current = max(running) if running else min((job.priority or 1 for job in ahead), default=1)
    return max([current, *((job.priority or 0) + 1 for job in own)])


def _as_job(workflow: WorkflowStatus) -> StoredJob:
    attributes = workflow.attributes or {}
    owner = workflow.authenticated_user or ""
    status, reply = _outcome(workflow)
    return StoredJob(
        workflow.workflow_id, attributes["kind"], owner, attributes["fingerprint"], status, reply
    )


def _listed_status(status: str, has_succeeded: bool) -> JobStatus:
    if status == "CANCELLED":
        return "cancelled"
    return _UNFINISHED.get(status) or ("succeeded" if has_succeeded else "failed")


def _outcome(workflow: WorkflowStatus) -> tuple[JobStatus, Reply | None]:
    match workflow.status:
        case "ENQUEUED" | "PENDING":
            return _UNFINISHED[workflow.status], None
        case "CANCELLED":
            return "cancelled", None
        case "SUCCESS":
            reply = Reply(**(workflow.output or {}))
            return "succeeded" if reply.succeeded else "failed", reply
        case "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
            reason = (
                "every worker that took this job stopped before it ended, "
                "as many times as TILEWRIGHT_MAX_ATTEMPTS allows"
            )
        case _:
            reason = f"the worker could not run this job: {workflow.error}"
    return "failed", Reply.of(Problem.of(InternalError(reason)))


def _fingerprint(task: Task) -> str:
    return _digest(task.kind, task.request_json)


def _meaning(task: Task) -> tuple[str, str]:
    """The same whatever the order of keys, and whether or not defaults are spelt out."""
    request = KINDS[task.kind].request.model_validate_json(task.request_json)
    return task.kind, json.dumps(request.model_dump(mode="json"), sort_keys=True)


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
