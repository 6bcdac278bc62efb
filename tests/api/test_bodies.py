"""Bodies that are cut short, compressed, ambiguous or large."""

import functools
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.support.requests import COMPILE, TRANSFORM
from tests.support.service import benchmarks_held, problem, running_server, wait_for

JSON = {"Content-Type": "application/json"}
FORM = {"ir": TRANSFORM["ir"], "params": json.dumps(TRANSFORM["params"]), "strategy": "steps: []"}


@pytest.mark.parametrize("file_name", [None, "a"])
def test_a_form_needs_its_closing_boundary(client, file_name):
    files = {name: (file_name, text) for name, text in FORM.items()}
    request = httpx.Request("POST", "/", files=files)
    whole, headers = request.read(), {"Content-Type": request.headers["content-type"]}

    def post(body):
        return client.post("/v1/transform", content=body, headers=headers)

    assert post(whole).json()["steps"] == post(whole.rstrip()).json()["steps"] == []
    for end in (whole.rindex(b"\r\n--"), whole.rindex(b"--"), whole.rindex(b"steps"), 0):
        assert "closing boundary" in problem(post(whole[:end]), 422)["detail"]


@pytest.mark.parametrize(
    ("body", "key"),
    [
        ('{"ir": "", "params": {"M": 1, "K": 2, "M": 3}}', "M"),
        ('{"ir": "", "\\u0069r": ""}', "ir"),
        ('{"ir": "", "strategy": {"steps": [{"tile": {"sizes": [], "sizes": []}}]}}', "sizes"),
    ],
)
def test_a_repeated_key_is_refused(client, body, key):
    response = client.post("/v1/transform", content=body, headers=JSON)
    assert f"repeats the key `{key}`" in problem(response, 422)["detail"]


def test_a_repeated_key_is_refused_in_a_form_too(client):
    response = client.post("/v1/transform", files=FORM | {"params": '{"M": 1, "M": 2}'})
    assert "`params` repeats the key `M`" in problem(response, 422)["detail"]


@pytest.mark.parametrize("declared", [{"Content-Encoding": "gzip"}, {"Content-Encoding": "br"}, {}])
def test_a_compressed_body_is_a_415(client, declared):
    body = gzip.compress(json.dumps(TRANSFORM).encode())
    response = client.post("/v1/transform", content=body, headers=JSON | declared)
    assert "uncompressed" in problem(response, 415)["detail"]


def test_a_compressed_file_is_named(client):
    response = client.post("/v1/transform", files={"ir": gzip.compress(b"module {}")})
    assert "`ir` is compressed" in problem(response, 422)["detail"]


def test_waiting_requests_take_neither_memory_nor_room_once_they_end(tmp_path):
    count, size = 12, 8_000_000
    body = json.dumps(COMPILE | {"ir": f"// confidential{' ' * size}\n{COMPILE['ir']}"}).encode()
    settings = {"concurrency": 1, "worker_timeout_s": 5}
    with running_server(tmp_path, **settings) as server, ThreadPoolExecutor(count) as pool:
        client, process = server.client, psutil.Process(server.process.pid)
        idle = process.memory_info().rss
        with benchmarks_held(server.lock_dir):
            post = functools.partial(client.post, "/v1/compile", content=body, headers=JSON)
            replies = [pool.submit(post) for _ in range(count)]
            wait_for(lambda: f'{{status="queued"}} {count - 1}.0' in client.get("/metrics").text)
            wait_for(lambda: process.memory_info().rss - idle < count * size, "memory to be freed")
        assert {reply.result().status_code for reply in replies} == {200}
        files = list((tmp_path / "data").iterdir())
        wait_for(lambda: sum(file.stat().st_size for file in files) < size / 8, "files to shrink")
        wait_for(lambda: not any(b"confidential" in file.read_bytes() for file in files))
