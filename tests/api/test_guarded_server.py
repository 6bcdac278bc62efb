"""A server with API keys and tight limits."""

import pytest

from tests.support.requests import COMPILE, TRANSFORM
from tests.support.service import ASYNC, benchmarks_held, problem, running_server, wait_for

OTHER_KEY = {"Authorization": "Bearer second-key"}
LIMITS = {
    "max_body_bytes": 20_000,
    "max_strategy_bytes": 5_000,
    "max_memory_bytes": 1 << 30,
    "max_buffer_bytes": 1 << 40,
    "max_queue": 1,
    "concurrency": 1,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    with running_server(folder, api_keys="first-key, second-key", **LIMITS) as server:
        server.client.headers["Authorization"] = "Bearer first-key"
        yield server


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", "Basic first-key", b"Bearer \xff"])
def test_every_v1_route_needs_a_key(client, authorization):
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert len(routes) == 17
    for method, path in routes:
        response = client.request(method, path, headers={"Authorization": authorization})
        problem(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", ["/", "/docs", "/healthz", "/metrics"])
def test_pages_and_probes_need_no_key(client, path):
    assert client.get(path, headers={"Authorization": "", "Host": "any.example"}).status_code == 200


def test_a_job_is_visible_to_its_key_only(server, client):
    retry = {"Idempotency-Key": "same"}
    job_id = server.submit("transform", TRANSFORM, retry)
    problem(client.get(f"/v1/jobs/{job_id}", headers=OTHER_KEY), 404)
    problem(client.delete(f"/v1/jobs/{job_id}", headers=OTHER_KEY), 404)
    server.wait_for_job(job_id, "succeeded")
    other = client.post("/v1/transform", json=TRANSFORM, headers=retry | OTHER_KEY)
    assert other.raise_for_status().headers["location"] != f"/v1/jobs/{job_id}"


def test_no_key_is_logged_or_stored(server):
    server.wait_for_job(server.submit("compile", TRANSFORM | {"ir": "bad"}), "failed")
    files = [path for path in server.log_file.parent.rglob("*") if path.is_file()]
    assert any(path.name == "jobs.sqlite" for path in files)
    assert not any(b"first-key" in path.read_bytes() for path in files)


def test_a_large_body_is_a_413_with_or_without_a_length(client):
    headers = {"Content-Type": "application/json"}
    for response in (
        client.post("/v1/transform", json={"ir": " " * 20_000}),
        client.post("/v1/transform", files={"ir": (None, " " * 20_000)}),
        client.post("/v1/transform", content=iter([b" " * 5_000] * 5), headers=headers),
    ):
        assert "20000 (TILEWRIGHT_MAX_BODY_BYTES)" in problem(response, 413)["detail"]


def test_the_child_applies_the_servers_limits(client):
    response = client.post("/v1/compile", json=COMPILE | {"strategy": "steps: []\n" + "#" * 5_000})
    assert "5000 (TILEWRIGHT_MAX_STRATEGY_BYTES)" in problem(response, 422)["detail"]


def test_a_program_past_the_memory_limit_is_a_422(client):
    request = COMPILE | {"params": {"M": 40_000, "K": 40_000, "N": 8}}
    response = client.post("/v1/compile", json=request)
    assert "TILEWRIGHT_MAX_MEMORY_BYTES" in problem(response, 422)["detail"]


def test_a_full_queue_is_a_429_and_holds_up_no_transform(server, client):
    with benchmarks_held(server.lock_dir):
        running = server.submit("compile", COMPILE)
        server.wait_for_job(running, "running")
        queued = server.submit("compile", COMPILE)
        refused = client.post("/v1/compile", json=COMPILE, headers=ASYNC)
        assert "TILEWRIGHT_MAX_QUEUE" in problem(refused, 429)["detail"]
        assert int(refused.headers["retry-after"]) > 0
        assert client.post("/v1/transform", json=TRANSFORM).status_code == 200
        for job_id in (queued, running):
            client.delete(f"/v1/jobs/{job_id}")
        wait_for(lambda: not server.job_processes())
