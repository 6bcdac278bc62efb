"""Listing jobs, following one, and cancelling it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse

from tilewright import protocol
from tilewright.api.access import Owner
from tilewright.api.dispatch import Dispatcher, Dispatching
from tilewright.jobs.queue.store import TRANSIENT, Store, StoredJob

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

EVENT_STREAM = "text/event-stream"
_POLL_S = 0.25
# Proxies close a connection that stays silent.
_KEEP_ALIVE_S = 15


@router.get("")
def list_jobs(
    owner: Owner,
    dispatcher: Dispatching,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    after: Annotated[
        str | None,
        Query(pattern="^[0-9]{1,15}-[a-z0-9-]{1,64}$", description="A page's `next`."),
    ] = None,
) -> protocol.JobPage:
    """This API key's jobs, without their results."""
    return dispatcher.store.page(owner, after, limit)


@router.get(
    "/{id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {EVENT_STREAM: {}}}},
)
def follow_job(id: str, owner: Owner, dispatcher: Dispatching) -> StreamingResponse:
    """Server-sent events that hold the job: `progress` when it changes, and last `end`."""
    _find(id, owner, dispatcher.store)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(id, owner, dispatcher), 200, headers, EVENT_STREAM)


async def _events(job_id: str, owner: str, dispatcher: Dispatcher) -> AsyncIterator[str]:
    """Outlasts a restart of the database. Stops early if the server does, or the job is deleted."""
    told, quiet_since = None, time.monotonic()
    while not dispatcher.is_draining:
        job = told
        try:
            with suppress(sa.exc.SQLAlchemyError):
                job = await asyncio.to_thread(get_job, job_id, owner, dispatcher)
        except HTTPException:
            return
        if job is not None and job.status not in ("queued", "running"):
            yield f"event: end\ndata: {job.model_dump_json()}\n\n"
            return
        if job is not None and job != told:
            told, quiet_since = job, time.monotonic()
            yield f"event: progress\ndata: {job.model_dump_json()}\n\n"
        elif time.monotonic() - quiet_since > _KEEP_ALIVE_S:
            quiet_since = time.monotonic()
            yield ":\n\n"
        await asyncio.sleep(_POLL_S)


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
