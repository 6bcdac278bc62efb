"""`tilewright serve` alone, on SQLite, killed and stopped with jobs in flight."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest

from tests.support.requests import COMPILE, ENDLESS, TRANSFORM
from tests.support.service import (
    PATIENCE_S,
    Worker,
    benchmarks_held,
    has_ended,
    problem,
    running_server,
    wait_for,
)


def test_jobs_survive_kill_9_and_a_drain_that_runs_out(tmp_path):
    settings = {"concurrency": 1, "max_attempts": 2, "drain_s": 1}
    with benchmarks_held(tmp_path / "lock"):
        with running_server(tmp_path, **settings) as first:
            finished = first.wait_for_job(first.submit("transform", TRANSFORM), "succeeded")
            running, queued = first.submit("compile", COMPILE), first.submit("compile", COMPILE)
            first.wait_for_log("job started", job_id=running)
            wait_for(first.job_processes)
            descendants = psutil.Process(first.process.pid).children(recursive=True)
        wait_for(lambda: all(map(has_ended, descendants)), "the children to die with the server")

        # The job's second attempt, and so its last, if this orderly stop were to count as one.
        with running_server(tmp_path, **settings) as second, ThreadPoolExecutor() as pool:
            second.wait_for_log("job started")
            waiting = pool.submit(second.client.post, "/v1/compile", json=COMPILE)
            wait_for(lambda: '{status="queued"} 2.0' in second.client.get("/metrics").text)
            second.process.terminate()
            assert "shutting down" in problem(waiting.result(), 503)["detail"]
            assert second.process.wait(PATIENCE_S) == 0

    with running_server(tmp_path, **settings) as third:
        assert third.job(finished["id"]) == finished
        for job_id in (running, queued):
            result = third.wait_for_job(job_id, "succeeded")["result"]
            assert result["verification"]["status"] == "passed"


def test_sigterm_lets_a_waiting_client_have_its_result(tmp_path):
    with running_server(tmp_path, drain_s=PATIENCE_S) as server, ThreadPoolExecutor() as pool:
        with benchmarks_held(server.lock_dir):
            waiting = pool.submit(server.client.post, "/v1/compile", json=COMPILE)
            server.wait_for_log("job started")
            server.process.terminate()
            server.wait_for_log("server draining")
            with pytest.raises(httpx.TransportError):
                wait_for(lambda: not server.client.get("/healthz"))
        assert waiting.result().json()["verification"]["status"] == "passed"
        assert server.process.wait(PATIENCE_S) == 0
        assert {entry["level"] for entry in server.log()} <= {"info", "warning"}


def test_an_endless_program_times_out_and_its_job_expires(tmp_path):
    with running_server(tmp_path, timeout_s=1, retention_s=1, worker_timeout_s=5) as server:
        response = server.client.post("/v1/compile", json=ENDLESS, headers={"Idempotency-Key": "1"})
        detail = problem(response, 422)["detail"]
        assert (
            "the limit of 1 (TILEWRIGHT_TIMEOUT_S), and was stopped in the verify phase" in detail
        )
        wait_for(lambda: not server.job_processes())
        wait_for(lambda: server.client.get(response.headers["location"]).status_code == 404)


def test_each_worker_has_its_own_concurrency(tmp_path):
    with running_server(tmp_path, concurrency=1) as quiet, Worker(tmp_path, concurrency=3) as busy:
        busy.wait_until_ready()
        with benchmarks_held(quiet.lock_dir):
            for _ in range(6):
                quiet.submit("compile", COMPILE)
            waiting = f"waiting for another benchmark, which has locked {quiet.lock_dir}"
            wait_for(lambda: len(quiet.log(waiting) + busy.log(waiting)) >= 4)
            assert [len(worker.log("job started")) for worker in (quiet, busy)] == [1, 3]
            assert '{status="queued"} 2.0' in quiet.client.get("/metrics").text


def test_a_damaged_table_fails_the_health_check_until_it_is_mended(tmp_path):
    with (
        running_server(tmp_path) as server,
        closing(sqlite3.connect(tmp_path / "data/jobs.sqlite")) as database,
    ):
        database.execute("ALTER TABLE workflow_input RENAME TO lost")
        health = server.client.get("/healthz")
        assert (health.status_code, health.json()["status"]) == (503, "no database")
        assert "damaged" in health.json()["detail"]
        assert (
            "damaged" in problem(server.client.post("/v1/transform", json=TRANSFORM), 503)["detail"]
        )
        assert "workflow_input" in server.wait_for_log("the database is damaged")["error"]
        database.execute("ALTER TABLE lost RENAME TO workflow_input")
        assert server.client.get("/healthz").status_code == 200
