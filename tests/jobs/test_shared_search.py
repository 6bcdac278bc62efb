"""A model's kernels are tuned on all workers. Each runs one job at a time, and shares no cache."""

from contextlib import ExitStack

import psycopg
import pytest
from safetensors.numpy import save

from tests.support.deployment import Deployment, ran
from tests.support.networks import layers
from tests.support.postgres import running_cluster
from tests.support.requests import COMPILE
from tests.support.service import ASYNC, wait_for

TEXT, WEIGHTS = layers([48, 64, 32])
KERNELS = {"matmul_relu_8x64x48", "matmul_relu_8x32x64"}


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    with running_cluster() as cluster, ExitStack() as stack:
        yield Deployment(
            folder, cluster, stack, concurrency=1, max_queue=1, blob_url=folder / "blobs"
        )


def start_search(deployment, seconds):
    files = {"ir": ("net.mlir", TEXT), "weights": ("net.safetensors", save(WEIGHTS))}
    client = deployment.server.client
    response = client.post("/v1/tune", files=files, data={"budget_s": seconds}, headers=ASYNC)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def parts_started(worker, job_id):
    started = [entry["job_id"] for entry in worker.log("job started") if entry["kind"] == "part"]
    return [part for part in started if job_id in part]


def stored_parts(deployment):
    query = "SELECT status FROM dbos.workflow_status WHERE workflow_uuid LIKE 'part-%'"
    with psycopg.connect(deployment.cluster.url("postgres")) as connection:
        return [status for (status,) in connection.execute(query)]


def test_parts_leave_room_for_other_jobs_and_end_with_their_search(deployment):
    server, workers = deployment.server, deployment.living_workers(2)
    job_id = start_search(deployment, 500)
    wait_for(lambda: all(parts_started(worker, job_id) for worker in workers))
    server.wait_for_job(server.submit("compile", COMPILE), "succeeded")
    assert [job["kind"] for job in server.client.get("/v1/jobs").json()["jobs"]] == [
        "compile",
        "tune",
    ]
    wait_for(lambda: server.job(job_id)["progress"]["trials"])
    assert "on 2 workers" in server.job(job_id)["progress"]["message"]

    assert server.client.delete(f"/v1/jobs/{job_id}").json()["result"]["trials"]
    assert "PENDING" not in stored_parts(deployment)
    wait_for(lambda: not any(worker.job_processes() for worker in workers))
    wait_for(lambda: not stored_parts(deployment), "the parts to be deleted")


@pytest.mark.parametrize("victim_leads", [False, True])
def test_a_search_outlives_either_of_two_workers(deployment, victim_leads):
    server, workers = deployment.server, deployment.living_workers(2)
    job_id = start_search(deployment, 5)
    wait_for(lambda: all(parts_started(worker, job_id) for worker in workers))
    survivor, victim = sorted(workers, key=lambda worker: ran(worker, job_id) == victim_leads)
    victim.kill()

    tuned = server.wait_for_job(job_id, "succeeded")["result"]
    assert tuned["result"]["verification"]["status"] == "passed"
    assert {it["params"]["kernel"] for it in tuned["trials"] if "median_s" in it} == KERNELS
    # The survivor took over the victim's part, and did not repeat its own.
    [lost], done = parts_started(victim, job_id), parts_started(survivor, job_id)
    assert lost in done and len(done) == len(set(done)) == 2


def test_a_lone_worker_searches_by_itself(deployment):
    [worker] = deployment.living_workers(1)
    job_id = start_search(deployment, 1)
    assert deployment.server.wait_for_job(job_id, "succeeded")["result"]["trials"]
    assert not parts_started(worker, job_id)
