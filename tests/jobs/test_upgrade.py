"""A database as release 0.1.0 left it: no table of blobs, and jobs without turns or kernels."""

import json
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.postgres import running_cluster
from tests.support.service import running_server
from tilewright.jobs.queue.database import blobs_table, connect, open_database
from tilewright.settings import Settings

STORED = json.loads(Path(__file__).with_name("jobs-0.1.0.json").read_text())
ENDED, QUEUED = "a" * 32, "b" * 32


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    if request.param == "sqlite":
        yield {}
    else:
        with running_cluster() as cluster:
            yield {"database_url": cluster.url("postgres")}


def as_far_as(old, new):
    """`new` without the fields that were added since."""
    return {key: as_far_as(old[key], new[key]) for key in old} if isinstance(old, dict) else new


def test_stored_jobs_open_and_queued_ones_run(tmp_path, database):
    engine = open_database(Settings(data_dir=tmp_path / "data", **database))
    for job_id in (ENDED, QUEUED):
        connect(engine).enqueue(STORED["options"] | {"workflow_id": job_id}, *STORED["arguments"])
    schema = "dbos." if database else ""
    with engine.begin() as connection:
        blobs_table.drop(connection)
        end = f"UPDATE {schema}workflow_status SET status = 'SUCCESS' WHERE workflow_uuid = :id"
        keep = f"INSERT INTO {schema}workflow_output VALUES (:id, :output, NULL, 0)"
        for statement in (end, keep):
            connection.execute(sa.text(statement), {"id": ENDED, "output": STORED["output"]})
    engine.dispose()

    with running_server(tmp_path, **database) as server:
        stored = json.loads(json.loads(STORED["output"])["body"])
        assert as_far_as(stored, server.job(ENDED)["result"]) == stored
        ran = server.wait_for_job(QUEUED, "succeeded")["result"]
        assert ran["verification"]["status"] == "passed"
        listed = server.client.get("/v1/jobs").json()["jobs"]
        assert {job["id"]: job["status"] for job in listed} == dict.fromkeys(
            (ENDED, QUEUED), "succeeded"
        )
