import re
from pathlib import Path

import pytest

from tests.support.requests import TRANSFORM
from tests.support.service import problem
from tilewright.jobs.sandbox import linux
from tilewright.targets import host


def test_health_names_the_workers_cpu_and_a_request_may_ask_for_it(client):
    cpu = host().cpu
    assert client.get("/healthz").json() == {"status": "ok", "workers": 1, "cpus": [cpu]}
    assert client.post("/v1/transform", json=TRANSFORM | {"cpu": cpu}).status_code == 200


def test_a_request_id_runs_through_the_log(server, client):
    response = client.post("/v1/transform", json=TRANSFORM, headers={"X-Request-ID": "ci-4711"})
    assert response.headers["x-request-id"] == "ci-4711"
    assert server.wait_for_log("request", request_id="ci-4711")["status"] == 200
    assert server.wait_for_log("job ended", request_id="ci-4711")["kind"] == "transform"
    assert all(line.startswith("{") for line in server.log_file.read_text().splitlines())


def test_an_unusable_request_id_is_replaced(client):
    response = client.get("/healthz", headers={"X-Request-ID": '"a b"'})
    assert re.fullmatch("[0-9a-f]{16}", response.headers["x-request-id"])


def test_metrics_count_by_route_not_by_path(client):
    problem(client.get("/v1/jobs/made-up"), 404)
    problem(client.get("/made-up"), 404)
    problem(client.put("/healthz"), 405)
    metrics = client.get("/metrics").text
    assert 'requests_total{method="GET",route="/v1/jobs/{id}",status="404"}' in metrics
    assert "tilewright_workers 1.0" in metrics
    assert "made-up" not in metrics


def test_the_docs_load_nothing_from_elsewhere(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert links
    assert all(link.startswith("/") and client.get(link).status_code == 200 for link in links)


@pytest.mark.skipif(not linux.IS_LINUX, reason="reads /proc")
def test_the_server_never_loads_mlir(server, client):
    client.post("/v1/transform", json=TRANSFORM).raise_for_status()
    try:
        libraries = Path(f"/proc/{server.process.pid}/maps").read_text()
    except PermissionError:
        pytest.skip("the server hides its memory from all but root")
    assert "iree" not in libraries


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ],
)
def test_a_page_from_elsewhere_cannot_post(client, headers):
    problem(client.post("/v1/transform", json=TRANSFORM, headers=headers), 403)


def test_our_own_page_can_post(server, client):
    for headers in ({"Origin": server.url}, {"Sec-Fetch-Site": "same-origin", "Host": "[::1]:80"}):
        assert client.post("/v1/transform", json=TRANSFORM, headers=headers).status_code == 200


@pytest.mark.parametrize("path", ["/healthz", "/", "/v1/strategies", "/v1/transform", "/nowhere"])
def test_head_is_get_without_the_body(client, path):
    got, head = client.get(path), client.head(path)
    assert (head.status_code, head.content) == (got.status_code, b"")
    assert head.headers["content-length"] == got.headers["content-length"]
