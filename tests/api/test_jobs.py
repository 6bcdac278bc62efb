"""Asynchronous jobs. Holding the timing lock keeps a job running for as long as a test needs."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

from tests.support.requests import COMPILE, ENDLESS, TRANSFORM
from tests.support.service import ASYNC, benchmarks_held, has_ended, problem, wait_for


def test_a_job_gives_what_a_waiting_client_gets(server, client):
    accepted = client.post("/v1/transform", json=TRANSFORM, headers={"Prefer": "x, Respond-Async"})
    assert accepted.status_code == 202
    assert accepted.headers["location"] == f"/v1/jobs/{accepted.json()['id']}"
    job = server.wait_for_job(accepted.json()["id"], "succeeded")
    assert job["result"] == client.post("/v1/transform", json=TRANSFORM).json()
    assert client.delete(accepted.headers["location"]).json() == job


def test_a_failed_job_holds_its_problem(server, client):
    request = TRANSFORM | {"ir": "nonsense"}
    job = server.wait_for_job(server.submit("transform", request), "failed")
    assert job["error"] == problem(client.post("/v1/transform", json=request), 422)


def test_an_unknown_job_is_a_404(client):
    problem(client.get("/v1/jobs/" + "0" * 32), 404)
    problem(client.delete("/v1/jobs/%00"), 404)


def test_retries_with_one_key_are_one_job(server, client):
    key = {"Idempotency-Key": "build 17"}
    with ThreadPoolExecutor() as pool:
        [job_id] = set(pool.map(lambda _: server.submit("transform", TRANSFORM, key), range(6)))
    waited = client.post("/v1/transform", json=TRANSFORM, headers=key)
    assert waited.json() == server.job(job_id)["result"]
    assert [entry["job_id"] for entry in server.log("job started")].count(job_id) == 1

    other = client.post("/v1/transform", json=TRANSFORM | {"threads": 2}, headers=key | ASYNC)
    assert "used for another request" in problem(other, 422)["detail"]


def test_a_retry_may_spell_the_same_request_otherwise(server, client):
    key = {"Idempotency-Key": "respelt"}
    job_id = server.submit("transform", TRANSFORM | {"params": {"M": 4, "K": 1, "N": 8}}, key)
    respelt = {"threads": 1, **TRANSFORM, "params": {"N": 8, "K": 1, "M": 4}}
    assert server.submit("transform", respelt, key) == job_id
    other = TRANSFORM | {"params": {"M": 4, "K": True, "N": 8}}
    problem(client.post("/v1/transform", json=other, headers=key), 422)


def test_while_benchmarks_wait_their_turn_transforms_and_health_answer(server, client):
    with benchmarks_held(server.lock_dir):
        jobs = [server.submit("compile", COMPILE) for _ in range(3)]
        server.wait_for_job(jobs[0], "running")
        server.wait_for_job(jobs[1], "running")
        assert client.post("/v1/transform", json=TRANSFORM).status_code == 200
        assert client.get("/healthz").status_code == 200
        assert [server.job(job)["status"] for job in jobs] == ["running", "running", "queued"]
        assert 'tilewright_jobs{status="queued"} 1.0' in client.get("/metrics").text
        for job in jobs[1:]:
            assert client.delete(f"/v1/jobs/{job}").json()["status"] == "cancelled"
    assert server.wait_for_job(jobs[0], "succeeded")["result"]["benchmark"]["samples"] > 0


def test_cancelling_ends_an_endless_program(server, client):
    wait_for(lambda: not server.job_processes())
    job_id = server.submit("compile", ENDLESS)
    [child] = wait_for(server.job_processes)
    assert client.delete(f"/v1/jobs/{job_id}").json()["status"] == "cancelled"
    wait_for(lambda: has_ended(child))


def test_a_client_that_hangs_up_takes_its_job_along(server, client):
    wait_for(lambda: not server.job_processes())
    body = json.dumps(COMPILE)
    head = "POST /v1/compile HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with benchmarks_held(server.lock_dir):
        with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            [child] = wait_for(server.job_processes)
            route = f"/v1/jobs/{server.log('job started')[-1]['job_id']}"
            assert client.get(route).status_code == 200
        wait_for(lambda: has_ended(child))
        wait_for(lambda: client.get(route).status_code == 404, "the job to be deleted")


def test_a_cancelled_search_returns_its_best_so_far(server, client):
    sizes = list(range(1, 41))
    strategy = {"search": {"m": sizes, "n": sizes}, "steps": [{"tile": {"sizes": ["$m", "$n"]}}]}
    job_id = server.submit("tune", COMPILE | {"strategy": strategy, "budget_s": 500})
    wait_for(lambda: (server.job(job_id)["progress"] or {}).get("best_strategy"))
    job = client.delete(f"/v1/jobs/{job_id}").json()
    assert job["status"] == "cancelled"
    assert job["result"]["trials"]
    again = client.post("/v1/transform", json=TRANSFORM | {"strategy": job["result"]["strategy"]})
    assert again.status_code == 200
