"""The POSTs. Each becomes a job, whether its client waits for the result or not."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.background import BackgroundTask

from tilewright import protocol
from tilewright.api import attachments, bodies, openapi, problems
from tilewright.api.access import Owner
from tilewright.api.dispatch import Dispatcher, Dispatching
from tilewright.api.observation import current_request_id
from tilewright.api.routes.jobs import describe
from tilewright.jobs.kinds import KINDS, Task, program_of
from tilewright.jobs.queue.store import StoredJob, Submission

router = APIRouter(prefix="/v1", tags=["work"])

_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


@dataclass(frozen=True)
class Post:
    request: Request
    dispatcher: Dispatcher
    owner: str
    client_waits: bool = True
    idempotency_key: str | None = None

    async def answer(self, kind: str) -> Response:
        async with bodies.received(self.request) as body:
            job, cpu = await self._submit(kind, body)
        if not self.client_waits:
            return await self._acknowledge(job)
        if self.idempotency_key is not None:
            return _outcome(await self._wait(job, cpu), _location(job))
        return await self._answer_once(job, cpu)

    async def _submit(self, kind: str, body: bodies.Body) -> tuple[StoredJob, str | None]:
        """The request's texts end with this call: from here on, only the database holds them."""
        request, files = body.read(KINDS[kind].request)
        if attachments.names_blobs(request):
            body.end_turn()  # Storing a file takes long, but no memory.
            blobs = self.dispatcher.blobs
            request = await asyncio.to_thread(attachments.attach, request, files, blobs, self.owner)
        program = program_of(request)
        task, cpu = Task.of(kind, request), program.cpu if program else None
        if task.gpu is not None:
            cpu = await run_in_threadpool(self.dispatcher.place_for, cpu, task.gpu)
        submission = Submission(
            task,
            cpu,
            self.owner,
            current_request_id(),
            self.idempotency_key,
            self.client_waits,
            program.blobs() if program else (),
        )
        return await run_in_threadpool(self.dispatcher.submit, submission), cpu

    async def _acknowledge(self, job: StoredJob) -> Response:
        body = await run_in_threadpool(describe, job, self.dispatcher.store)
        headers = _location(job) | {"Preference-Applied": "respond-async"}
        return Response(body.model_dump_json(), 202, headers, bodies.JSON)

    async def _answer_once(self, job: StoredJob, cpu: str | None) -> Response:
        """Nobody can ask for this job again, so it ends with its request."""
        try:
            response = _outcome(await self._wait(job, cpu), {})
        except (HTTPException, sa.exc.SQLAlchemyError):
            with suppress(sa.exc.SQLAlchemyError):  # A worker deletes it, once it has stopped.
                await run_in_threadpool(self.dispatcher.store.cancel, job.id)
            raise
        response.background = BackgroundTask(self._forget, job)
        return response

    async def _wait(self, job: StoredJob, cpu: str | None) -> StoredJob:
        return await self.dispatcher.wait(job, cpu, self.request.is_disconnected)

    def _forget(self, job: StoredJob) -> None:
        with suppress(sa.exc.SQLAlchemyError):  # Then a worker deletes it.
            self.dispatcher.store.delete(job.id)


async def _read_post(
    request: Request,
    dispatcher: Dispatching,
    owner: Owner,
    prefer: Annotated[
        list[str] | None, Header(description="`respond-async` answers 202 with a job at once.")
    ] = None,
    idempotency_key: Annotated[
        str | None, Header(max_length=255, description="A retry with it returns the same job.")
    ] = None,
) -> Post:
    client_waits = not any(map(_RESPOND_ASYNC.search, prefer or []))
    return Post(request, dispatcher, owner, client_waits, idempotency_key or None)


Posted = Annotated[Post, Depends(_read_post)]


def _documented(kind: str) -> dict[str, Any]:
    return {
        "response_model": KINDS[kind].result,
        "responses": {202: {"model": protocol.Job, "description": "With `Prefer: respond-async`."}},
        "openapi_extra": openapi.request_body(kind),
    }


@router.post("/transform", **_documented("transform"))
async def transform(post: Posted) -> Response:
    """Applies a strategy and returns the IR. Runs nothing."""
    return await post.answer("transform")


@router.post("/compile", **_documented("compile"))
async def compile(post: Posted) -> Response:
    """Transforms, compiles, verifies and benchmarks."""
    return await post.answer("compile")


@router.post("/compare", **_documented("compare"))
async def compare(post: Posted) -> Response:
    """Times one program under several strategies, in turns."""
    return await post.answer("compare")


@router.post("/tune", **_documented("tune"))
async def tune(post: Posted) -> Response:
    """Searches for the fastest strategy, for `budget_s` seconds."""
    return await post.answer("tune")


def _outcome(job: StoredJob, headers: dict[str, str]) -> Response:
    if job.reply is None:
        raise HTTPException(409, "the job was cancelled", headers)
    return problems.relay(job.reply, headers)


def _location(job: StoredJob) -> dict[str, str]:
    return {"Location": f"/v1/jobs/{job.id}"}
