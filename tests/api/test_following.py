"""A key's list of jobs, and a job's events."""

import json
import re

from safetensors.numpy import save

from tests.support.networks import layers
from tests.support.requests import TRANSFORM
from tests.support.service import ASYNC, benchmarks_held, problem


def test_jobs_are_listed_in_pages_that_a_new_job_does_not_shift(server, client):
    requests = {"succeeded": TRANSFORM, "failed": {"ir": "not MLIR"}}
    posted = []
    for status in [*requests] * 2:
        posted.append((server.submit("transform", requests[status]), status))
        server.wait_for_job(*posted[-1])
    first = client.get("/v1/jobs", params={"limit": 3}).json()
    server.submit("transform", TRANSFORM)
    second = client.get("/v1/jobs", params={"limit": 1, "after": first["next"]}).json()
    assert [(job["id"], job["status"]) for job in first["jobs"] + second["jobs"]] == posted[::-1]
    assert client.get("/v1/jobs", params={"limit": 1000}).json()["next"] is None
    problem(client.get("/v1/jobs", params={"after": "page 2"}), 422)


def events_of(response):
    name = None
    for line in response.iter_lines():
        key, _, value = line.partition(": ")
        name = value if key == "event" else name
        if key == "data":
            yield name, json.loads(value)


def test_events_follow_a_models_compilation_to_its_result(server, client):
    text, weights = layers([24, 40, 8])
    files = {"ir": ("net.mlir", text), "weights": ("net.safetensors", save(weights))}
    with benchmarks_held(server.lock_dir):
        job_id = client.post("/v1/compile", files=files, headers=ASYNC).json()["id"]
        request = client.build_request("GET", f"/v1/jobs/{job_id}/events")
        events = events_of(response := client.send(request, stream=True))
        name, job = next(it for it in events if (it[1].get("progress") or {}).get("fraction"))
        assert (name, job["status"]) == ("progress", "running")
        assert re.search("kernels|whole program", job["progress"]["message"])
    assert response.headers["content-type"].startswith("text/event-stream")
    assert list(events)[-1] == ("end", server.job(job_id))
    problem(client.get(f"/v1/jobs/{'0' * 32}/events"), 404)
