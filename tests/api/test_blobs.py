"""Files over HTTP: in a form, or uploaded once and then named."""

import hashlib
import json
import random
import re
import zipfile
from pathlib import Path

import pytest

from tests.support.service import benchmarks_held, problem, running_server, wait_for
from tests.support.weights import PROGRAM, put, sha256, weights_file
from tilewright.settings import MIB

ALICE, BOB = ({"Authorization": f"Bearer {key}"} for key in ("alice", "bob"))


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Two keys, small limits, and blobs that expire at once."""
    limits = {"max_file_bytes": 5000, "max_storage_bytes": 8000, "max_body_bytes": 2000}
    settings = {"api_keys": "alice,bob", "concurrency": 1, "blob_retention_s": 3}
    folder = tmp_path_factory.mktemp("guarded")
    with running_server(folder, **limits, **settings) as server:
        server.blobs = folder / "data" / "blobs"
        yield server


def compile_with(client, **fields):
    return client.post("/v1/compile", json={"ir": PROGRAM, "benchmark": False} | fields)


def test_a_form_carries_weights(client, tmp_path):
    files = {"ir": ("a.mlir", PROGRAM), "weights": ("w", weights_file(tmp_path).read_bytes())}
    result = client.post("/v1/compile", files=files, data={"benchmark": "false"}).json()
    assert result["verification"]["status"] == "passed"
    assert "weights" not in result


def test_a_blob_is_stored_once_and_stands_for_any_file(client, tmp_path):
    content = weights_file(tmp_path, first=7).read_bytes()
    route = f"/v1/blobs/{sha256(content)}"
    assert client.head(route).status_code == 404
    assert [client.put(route, content=content).status_code for _ in range(2)] == [201, 200]
    assert client.head(route).status_code == 200
    assert client.get(route).json() == {"blob": f"blob:{sha256(content)}", "size": len(content)}
    texts = {"ir": PROGRAM, "strategy": "steps: [generalize]"}
    fields = {name: put(client, text.encode()) for name, text in texts.items()}
    fields["weights"] = f"blob:{sha256(content)}"
    as_form = {name: (None, value) for name, value in fields.items()}
    for response in (compile_with(client, **fields), client.post("/v1/transform", files=as_form)):
        assert [step["step"] for step in response.json()["steps"]] == ["generalize"]


def test_a_posted_blob_is_named_by_the_server(client):
    answers = [client.post("/v1/blobs", content=b"unnamed") for _ in range(2)]
    assert [it.status_code for it in answers] == [201, 200]
    assert answers[0].json() == {"blob": f"blob:{sha256(b'unnamed')}", "size": 7}
    assert client.head(f"/v1/blobs/{sha256(b'unnamed')}").status_code == 200


def test_a_body_that_is_not_what_its_address_says_is_not_stored(client):
    route = f"/v1/blobs/{sha256(b'whole')}"
    assert sha256(b"who") in problem(client.put(route, content=b"who"), 422)["detail"]
    assert client.head(route).status_code == 404


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"weights": "blob:" + "0" * 64}, "the server has no blob 0000"),
        ({"ir": "blob:abc"}, "64 hex digits"),
        ({"weights": "weights.safetensors"}, "upload a file"),
        ({"weights": {"layer.weight": [1, 2]}}, "is no array"),
        ({"external_data": {"../a": "blob:" + "0" * 64}}, "inside the model's folder"),
        ({}, "layer.weight"),
    ],
)
def test_a_bad_file_field_is_explained(client, fields, message):
    assert message in problem(compile_with(client, **fields), 422)["detail"]


def test_a_path_is_never_opened(client, tmp_path):
    (tmp_path / "a.mlir").write_text(PROGRAM)
    weights = str(weights_file(tmp_path))
    problem(compile_with(client, weights=weights), 422)
    assert "scale" not in problem(compile_with(client, ir=str(tmp_path / "a.mlir")), 422)["detail"]


def test_an_archive_is_refused_unopened(client, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt2", "w") as archive:
        archive.writestr("archive_format", "pt2")
    content = (tmp_path / "model.pt2").read_bytes()
    in_a_form = client.post("/v1/compile", files={"ir": ("model.onnx", content)})
    for response in (in_a_form, compile_with(client, ir=put(client, content))):
        assert "tilewright import" in problem(response, 422)["detail"]


def test_a_large_file_passes_through_little_memory(server):
    chunk, count = random.Random(0).randbytes(MIB), 160
    checksum = hashlib.sha256()
    for _ in range(count):
        checksum.update(chunk)
    route, status = f"/v1/blobs/{checksum.hexdigest()}", Path(f"/proc/{server.process.pid}/status")

    def peak():
        return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) * 1024

    def form():
        yield b'--b\r\nContent-Disposition: form-data; name="ir"\r\n\r\n' + PROGRAM.encode()
        yield b'\r\n--b\r\nContent-Disposition: form-data; name="weights"; filename="w"\r\n\r\n'
        yield from [chunk] * count
        yield b"\r\n--b--\r\n"

    server.client.head(route)
    before = peak()
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    response = server.client.post("/v1/transform", content=form(), headers=headers)
    assert "no safetensors file" in problem(response, 422)["detail"]
    assert server.client.put(route, content=iter([chunk] * count)).status_code == 200
    assert peak() - before < count * MIB / 4


def test_a_blob_belongs_to_its_key(guarded):
    blob = put(guarded.client, PROGRAM.encode(), headers=ALICE)
    route = f"/v1/blobs/{sha256(PROGRAM.encode())}"
    statuses = [guarded.client.head(route, headers=it).status_code for it in (ALICE, BOB, {})]
    assert statuses == [200, 404, 401]
    response = guarded.client.post("/v1/transform", json={"ir": blob}, headers=BOB)
    assert "has no blob" in problem(response, 422)["detail"]


def test_files_and_fields_have_limits_of_their_own(guarded, tmp_path):
    def post(**files):
        return guarded.client.post("/v1/transform", files=files, headers=ALICE)

    weights = weights_file(tmp_path).read_bytes()
    assert post(ir=("a.mlir", PROGRAM + " " * 2500), weights=weights).is_success
    assert "MAX_BODY_BYTES" in problem(post(ir=(None, PROGRAM + " " * 2500)), 413)["detail"]
    assert "MAX_FILE_BYTES" in problem(post(ir=PROGRAM, weights=bytes(5001)), 413)["detail"]
    response = guarded.client.put(f"/v1/blobs/{'0' * 64}", content=bytes(5001), headers=ALICE)
    assert "MAX_FILE_BYTES" in problem(response, 413)["detail"]


def test_a_damaged_blob_is_never_used_and_can_be_sent_again(guarded, tmp_path):
    content = weights_file(tmp_path, first=3).read_bytes()
    request = {"ir": PROGRAM, "weights": put(guarded.client, content, headers=BOB)}
    [stored] = guarded.blobs.glob(f"{sha256(content)}*")
    stored.write_bytes(content[:-1] + b"\0")
    response = guarded.client.post("/v1/transform", json=request, headers=BOB)
    assert "damaged" in problem(response, 500)["detail"]
    put(guarded.client, content, headers=BOB)
    assert guarded.client.post("/v1/transform", json=request, headers=BOB).is_success


def test_a_blob_expires_but_not_under_a_queued_job(guarded, tmp_path):
    def request(first):
        content = weights_file(tmp_path, first=first).read_bytes()
        weights = put(guarded.client, content, headers=BOB)
        return {"ir": PROGRAM, "weights": weights, "benchmark": {"seconds": 0.01}}

    def status(job):
        return guarded.client.get(f"/v1/jobs/{job}", headers=BOB).json()["status"]

    with benchmarks_held(guarded.lock_dir):
        jobs = [guarded.submit("compile", request(first), BOB) for first in (10, 11)]
        unused = request(12)["weights"].removeprefix("blob:")
        wait_for(lambda: not list(guarded.blobs.glob(f"{unused}*")), "the blob to expire")
        assert status(jobs[1]) == "queued"
    wait_for(lambda: status(jobs[1]) not in ("queued", "running"))
    assert [status(job) for job in jobs] == ["succeeded"] * 2, json.dumps(guarded.log())
    wait_for(lambda: not list(guarded.blobs.parent.glob("files-*/*")), "the jobs' files to go")
