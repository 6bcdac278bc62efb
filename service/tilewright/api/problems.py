"""The one place where errors become HTTP: RFC 9457 `application/problem+json`."""

import errno
import logging
from collections.abc import Mapping
from http import HTTPStatus

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tilewright.errors import Diagnostic, InputError, InternalError
from tilewright.jobs.kinds import Reply
from tilewright.jobs.queue import faults
from tilewright.jobs.queue.blobs import GRACE_S, BlobStoreError, StorageFullError
from tilewright.jobs.queue.store import QueueFullError
from tilewright.protocol import Problem, request_error
from tilewright.protocol.problem import PROBLEM_TYPE_PREFIX
from tilewright.settings import limits

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_RETRY_AFTER_S = 2
# Spelled out, since Python renames some of these phrases from one release to the next.
_TITLES = {413: "Too large", 429: "Queue full"}
_EXPECTED = (HTTPException, InputError, QueueFullError, StorageFullError, RequestValidationError)


def add_handlers(app: FastAPI) -> None:
    async def handle(_request: Request, error: Exception) -> Response:
        return respond(error)

    for kind in _EXPECTED:
        app.add_exception_handler(kind, handle)


def respond(error: Exception) -> Response:
    problem = _describe(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if problem.status in (429, 503):
        headers["Retry-After"] = str(_RETRY_AFTER_S)
    return relay(Reply.of(problem), headers)


def relay(reply: Reply, headers: Mapping[str, str] | None = None) -> Response:
    media_type = "application/json" if reply.succeeded else MEDIA_TYPE
    return Response(reply.body, reply.status, headers, media_type)


def database_fault(error: sa.exc.SQLAlchemyError) -> str:
    """Logs it, and returns what a client is told."""
    detail = faults.describe(error)
    logger.warning(detail.partition("\n")[0], extra=faults.for_log(error))
    return detail


def _describe(error: Exception) -> Problem:
    match error:
        case InputError():
            return Problem.of(error)
        case RequestValidationError():
            return Problem.of(request_error(error.errors()))
        case HTTPException():
            return _plain(error.status_code, error.detail)
        case QueueFullError():
            limit = limits().describe("max_queue")
            return _plain(429, f"this key's waiting jobs have reached {limit}\ntry again soon")
        case StorageFullError():
            limit = limits().describe("max_storage_bytes")
            hint = f"try again once its jobs have ended and {GRACE_S} s have passed"
            return _plain(413, f"the files that this key is using would pass {limit}\n{hint}")
        case BlobStoreError():
            logger.warning("the store of blobs failed", extra={"error": str(error.__cause__)})
            return _plain(503, str(error))
        case sa.exc.DataError() | sa.exc.IntegrityError():
            pass  # The database is sound, and refuses what we gave it.
        case sa.exc.DBAPIError() | sa.exc.TimeoutError():
            return _plain(503, database_fault(error))
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            logger.error("the disk is full", extra={"error": str(error)})
            return _plain(503, "the disk of the server's data folder is full\nfree some space")
    logger.error("request failed", exc_info=error)
    return Problem.of(InternalError("the server failed; its log has this request's X-Request-ID"))


def _plain(status: int, detail: str) -> Problem:
    title = _TITLES.get(status) or HTTPStatus(status).phrase.capitalize()
    return Problem(
        type=PROBLEM_TYPE_PREFIX + title.lower().replace(" ", "-"),
        title=title,
        status=status,
        detail=detail,
        diagnostics=[Diagnostic("request", detail)],
    )
