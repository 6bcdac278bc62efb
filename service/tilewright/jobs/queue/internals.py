"""What we need of DBOS and it has no public call for. All that knows its insides is here."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from dbos import Queue
from dbos._sys_db import SystemDatabase

from tilewright.jobs.kinds import PART

_JOB_TABLES = (
    "workflow_status",
    "workflow_input",
    "workflow_output",
    "operation_outputs",
    "workflow_events",
)
# How a stored reply starts if it is a result.
_SUCCESS = '{"status":200,'
_read_queue = SystemDatabase.get_queue


def configure_own_queues(slots: Mapping[str, int], polling_interval_s: float) -> None:
    """DBOS reads these from the queue's row at every poll, and all workers share that row."""

    def with_own_settings(*arguments: Any, **options: Any) -> Queue | None:
        queue = _read_queue(*arguments, **options)
        if queue is not None and queue.name in slots:
            queue._worker_concurrency = slots[queue.name]
            queue._polling_interval_sec = polling_interval_s
        return queue

    SystemDatabase.get_queue = with_own_settings  # type: ignore[method-assign]


def queues_with_jobs(engine: sa.Engine) -> list[str]:
    # SQLite uses DBOS's partial index only for a query that repeats its condition.
    statement = sa.text(
        f"SELECT DISTINCT queue_name FROM {_qualified(engine, 'workflow_status')} "
        "WHERE status IN ('ENQUEUED', 'PENDING') AND status = 'ENQUEUED'"
    )
    with engine.connect() as connection:
        return list(connection.execute(statement).scalars())


def requeue(engine: sa.Engine, job_id: str, worker_id: str) -> None:
    """Only if that worker still has the job: `resume_workflow` would revive a cancelled one."""
    statement = sa.text(
        f"UPDATE {_qualified(engine, 'workflow_status')} SET status = 'ENQUEUED', "
        "owner_xid = NULL, started_at_epoch_ms = NULL, recovery_attempts = 0 "
        "WHERE workflow_uuid = :job AND executor_id = :worker AND status = 'PENDING'"
    )
    with engine.begin() as connection:
        connection.execute(statement, {"job": job_id, "worker": worker_id})


def list_jobs(
    engine: sa.Engine, owner: str, after: tuple[int, str], size: int
) -> list[sa.Row[Any]]:
    """`list_workflows` would load whole replies to tell a result from a problem."""
    # On SQLite, DBOS may count time in whole seconds.
    rank = "printf('%020d', job.rowid)" if engine.name == "sqlite" else "job.workflow_uuid"
    statement = sa.text(
        f"SELECT job.workflow_uuid AS id, job.created_at AS created_ms, {rank} AS rank, "
        "substr(coalesce(reply.output, job.output), 1, :length) = :success AS has_succeeded, "
        f"job.status, job.attributes FROM {_qualified(engine, 'workflow_status')} job "
        f"LEFT JOIN {_qualified(engine, 'workflow_output')} reply USING (workflow_uuid) "
        f"WHERE job.authenticated_user = :owner AND (job.created_at, {rank}) < (:ms, :rank) "
        f"AND job.workflow_uuid NOT LIKE '{PART}-%' ORDER BY created_ms DESC, rank DESC LIMIT :size"
    ).columns(attributes=sa.JSON)
    values = {"owner": owner, "ms": after[0], "rank": after[1], "size": size}
    values |= {"success": _SUCCESS, "length": len(_SUCCESS)}
    with engine.connect() as connection:
        return list(connection.execute(statement, values))


def read_job_tables(engine: sa.Engine) -> None:
    """Raises if a table that every job needs is missing or unreadable."""
    itself = "NOT INDEXED" if engine.name == "sqlite" else ""
    looks = (f"EXISTS (SELECT 1 FROM {_qualified(engine, name)} {itself})" for name in _JOB_TABLES)
    with engine.connect() as connection:
        connection.execute(sa.text(f"SELECT {', '.join(looks)}")).all()


def _qualified(engine: sa.Engine, table: str) -> str:
    return table if engine.name == "sqlite" else f"dbos.{table}"
