"""Servers and workers that share a real PostgreSQL. Each has its own data folder, as hosts do."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from tests.support.deployment import Deployment, kill_whoever_runs, ran
from tests.support.postgres import running_cluster
from tests.support.requests import COMPILE, TRANSFORM
from tests.support.service import PATIENCE_S, benchmarks_held, problem, wait_for

OTHER_CPU = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with running_cluster() as cluster, ExitStack() as stack:
        yield Deployment(tmp_path_factory.mktemp("hosts"), cluster, stack)


def test_a_server_answers_to_the_names_that_it_is_given(deployment):
    client = deployment.server.client
    assert client.get("/metrics", headers={"Host": "compiler.example:8000"}).status_code == 200
    refused = client.get("/metrics", headers={"Host": "other.example"})
    assert "TILEWRIGHT_ALLOWED_HOSTS" in problem(refused, 403)["detail"]


def test_slow_database_calls_hold_up_only_their_own_requests(deployment):
    deployment.living_workers(0)
    server, url = deployment.server, deployment.cluster.url("postgres")
    stuck = server.submit("transform", TRANSFORM)
    with ThreadPoolExecutor(8) as pool, psycopg.connect(url) as holder:
        holder.execute("SELECT FROM dbos.workflow_status FOR UPDATE")
        slow = [pool.submit(server.client.delete, f"/v1/jobs/{stuck}") for _ in range(8)]
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        wait_for(lambda: holder.execute(waiting).fetchone() == (8,), "all calls to wait")
        other = server.submit("transform", TRANSFORM)
        assert server.client.delete(f"/v1/jobs/{other}").json()["status"] == "cancelled"
        assert not any(call.done() for call in slow)
    assert {call.result().json()["status"] for call in slow} == {"cancelled"}


def test_a_job_outlives_its_server_and_waits_for_a_worker(deployment):
    deployment.living_workers(0)
    client = deployment.server.client
    assert client.get("/healthz").status_code == 503
    assert "no worker" in problem(client.post("/v1/transform", json=TRANSFORM), 503)["detail"]
    job_id = deployment.server.submit("transform", TRANSFORM)
    deployment.server.kill()

    deployment.server = deployment.start_server()
    assert deployment.server.job(job_id)["status"] == "queued"
    deployment.living_workers(1)
    assert "scf.for" in deployment.server.wait_for_job(job_id, "succeeded")["result"]["ir"]


def test_jobs_and_waiting_clients_outlive_a_crash_of_the_database(deployment):
    server, [worker] = deployment.server, deployment.living_workers(1)
    with ThreadPoolExecutor() as pool:
        with benchmarks_held(deployment.lock_dir):
            headers = {"X-Request-ID": "patient"}
            waiting = pool.submit(server.client.post, "/v1/compile", json=COMPILE, headers=headers)
            worker.wait_for_log("job started", request_id="patient")
            running, queued = server.submit("compile", COMPILE), server.submit("compile", COMPILE)
            worker.wait_for_log("job started", job_id=running)
            deployment.cluster.crash()
        try:
            worker.wait_for_log("job ended", job_id=running)
            assert deployment.health()["status"] == "no database"
            assert "tilewright_database_up 0.0" in server.client.get("/metrics").text
            problem(server.client.post("/v1/transform", json=TRANSFORM), 503)
        finally:
            deployment.cluster.start()
        assert waiting.result().json()["verification"]["status"] == "passed"
    server.wait_for_job(running, "succeeded")
    server.wait_for_job(queued, "succeeded")


def test_a_job_whose_claim_was_never_confirmed_runs_after_all(deployment):
    server, [worker] = deployment.server, deployment.living_workers(1)
    with benchmarks_held(deployment.lock_dir):
        job_id = server.submit("compile", COMPILE)
        wait_for(worker.job_processes)
        server.client.delete(f"/v1/jobs/{job_id}")
        wait_for(lambda: not worker.job_processes())
    # As after a crash between a claim and its confirmation: the worker's, but not running there.
    with psycopg.connect(deployment.cluster.url("postgres")) as connection:
        claim = "UPDATE dbos.workflow_status SET status = 'PENDING' WHERE workflow_uuid = %s"
        connection.execute(claim, [job_id])
    server.wait_for_job(job_id, "succeeded")
    assert [entry["job_id"] for entry in worker.log("queueing a stranded job again")] == [job_id]


def test_a_job_runs_on_the_cpu_that_it_names(deployment):
    [usual] = deployment.living_workers(1)
    [usual_cpu] = deployment.health()["cpus"]
    other = deployment.start_worker(environment=OTHER_CPU).wait_until_ready()
    for cpu, worker in [("generic", other), (usual_cpu, usual)] * 3:
        job_id = deployment.server.submit("transform", TRANSFORM | {"cpu": cpu})
        deployment.server.wait_for_job(job_id, "succeeded")
        assert ran(worker, job_id)


def test_a_dead_workers_job_moves_to_a_living_one(deployment):
    workers = deployment.living_workers(2)
    with benchmarks_held(deployment.lock_dir):
        job_id = deployment.server.submit("compile", COMPILE)
        [survivor] = kill_whoever_runs(job_id, workers)
    result = deployment.server.wait_for_job(job_id, "succeeded")["result"]
    assert result["verification"]["status"] == "passed"
    assert ran(survivor, job_id)


def test_a_job_that_keeps_killing_workers_fails(deployment):
    workers = deployment.living_workers(3)
    with benchmarks_held(deployment.lock_dir):
        job_id = deployment.server.submit("compile", COMPILE)
        [survivor] = kill_whoever_runs(job_id, kill_whoever_runs(job_id, workers))
        error = deployment.server.wait_for_job(job_id, "failed")["error"]
    assert "TILEWRIGHT_MAX_ATTEMPTS" in error["detail"]
    assert not ran(survivor, job_id)
    assert deployment.server.client.post("/v1/transform", json=TRANSFORM).status_code == 200


def test_sigterm_lets_a_worker_finish_its_job_and_leave(deployment):
    server, [worker] = deployment.server, deployment.living_workers(1)
    with benchmarks_held(deployment.lock_dir):
        job_id = server.submit("compile", COMPILE)
        worker.wait_for_log("job started", job_id=job_id)
        worker.process.terminate()
        worker.wait_for_log("worker draining")
    assert worker.process.wait(PATIENCE_S) == 0
    assert server.job(job_id)["status"] == "succeeded"
    assert deployment.health()["status"] == "no worker"
