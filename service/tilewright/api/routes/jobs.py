"""Looking at a job, and cancelling it."""

import re

from fastapi import APIRouter, HTTPException

from tilewright import protocol
from tilewright.api.access import Owner
from tilewright.api.dispatch import Dispatching
from tilewright.jobs.queue.store import TRANSIENT, Store, StoredJob

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@router.get("/{id}")
def get_job(id: str, owner: Owner, dispatcher: Dispatching) -> protocol.Job:
    """The job's status and progress, and its result or error once it has ended."""
    return describe(_find(id, owner, dispatcher.store), dispatcher.store)


@router.delete("/{id}")
def cancel_job(id: str, owner: Owner, dispatcher: Dispatching) -> protocol.Job:
    """Cancels the job unless it has ended. A cancelled search keeps its best so far."""
    if not _find(id, owner, dispatcher.store).is_finished:
        dispatcher.store.cancel(id)
        dispatcher.notify_end(id)
    return get_job(id, owner, dispatcher)


def describe(job: StoredJob, store: Store) -> protocol.Job:
    fields: dict[str, object] = {"id": job.id, "kind": job.kind, "status": job.status}
    if job.reply is not None:
        fields["result" if job.reply.succeeded else "error"] = job.reply.parse(job.kind)
    elif progress := store.progress(job.id):
        fields["progress"] = progress
        if job.status == "cancelled" and progress.best_strategy is not None:
            fields["result"] = protocol.BestSoFar(
                strategy=progress.best_strategy,
                median_s=progress.best_median_s,
                trials=progress.trials,
            )
    return protocol.Job.model_validate(fields)


def _find(job_id: str, owner: str, store: Store) -> StoredJob:
    is_id = re.fullmatch("[0-9a-f]{32}", job_id.removeprefix(TRANSIENT))
    job = store.find(job_id) if is_id else None
    if job is None or job.owner != owner:
        hint = "a job is visible only to the key that posted it, and only until it expires"
        raise HTTPException(404, f"there is no such job\n{hint}")
    return job
