"""Health and metrics. They need no key, and tell only counts, CPU names and kinds of fault."""

import asyncio
from typing import Literal

import prometheus_client
import sqlalchemy as sa
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from tilewright.api import problems
from tilewright.api.dispatch import Dispatcher, Dispatching

router = APIRouter(tags=["operation"])

_DATABASE_UP = prometheus_client.Gauge("tilewright_database_up", "1 if the database answers.")
_WORKERS = prometheus_client.Gauge("tilewright_workers", "Workers that are alive.")
_JOBS = prometheus_client.Gauge("tilewright_jobs", "Jobs that have not ended.", ["status"])


class Health(BaseModel):
    status: Literal["ok", "no worker", "no database"]
    workers: int = Field(0, description="How many are alive.")
    cpus: list[str] = Field([], description="Theirs: the values that a request's `cpu` may have.")
    gpus: list[str] | None = Field(None, description="The GPU targets that they can run, if any.")
    detail: str | None = Field(None, description="What is wrong with the database.")


@router.get("/healthz", response_model_exclude_none=True, responses={503: {"model": Health}})
async def get_health(dispatcher: Dispatching, response: Response) -> Health:
    """200 if the database can keep a job and a worker is alive."""
    # Not in FastAPI's thread pool, where it would wait behind a burst of submissions.
    health = await asyncio.to_thread(_check_health, dispatcher)
    response.status_code = 200 if health.status == "ok" else 503
    return health


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(dispatcher: Dispatching) -> Response:
    """For Prometheus."""
    try:
        _WORKERS.set(len(dispatcher.living_workers()))
        unfinished = dispatcher.store.count_unfinished()
    except sa.exc.SQLAlchemyError:
        _DATABASE_UP.set(0)
    else:
        _DATABASE_UP.set(1)
        _JOBS.labels("queued").set(unfinished["queued"])
        _JOBS.labels("running").set(unfinished["running"])
    text = prometheus_client.generate_latest()
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)


def _check_health(dispatcher: Dispatcher) -> Health:
    try:
        living, gpus = dispatcher.living_workers(), sorted(dispatcher.roster.gpus())
    except sa.exc.SQLAlchemyError as error:
        return Health(status="no database", detail=problems.database_fault(error))
    cpus = sorted(set(living.values()))
    return Health(
        status="ok" if living else "no worker", workers=len(living), cpus=cpus, gpus=gpus or None
    )
