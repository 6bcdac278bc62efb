import random

import pytest

from tests.support.object_store import BUCKET, running_store
from tests.support.postgres import running_cluster
from tests.support.requests import TRANSFORM
from tests.support.service import Worker, problem, running_server
from tests.support.weights import PROGRAM, put, sha256, weights_file
from tilewright.errors import InputError
from tilewright.jobs.queue import blobs as storage
from tilewright.jobs.queue.blobs import Blobs, BlobStoreError, StorageFullError
from tilewright.jobs.queue.database import open_database
from tilewright.settings import MIB, Limits, Settings


@pytest.fixture
def in_use():
    return set()


@pytest.fixture
def blobs(tmp_path, monkeypatch, in_use):
    monkeypatch.setattr(storage, "limits", lambda: Limits(max_storage_bytes=30))
    settings = Settings(data_dir=tmp_path)
    return Blobs(open_database(settings), settings, lambda: in_use)


def add(blobs, owner, digest):
    return blobs.add(owner, digest, 10, [bytes(10)])


def test_a_full_key_is_refused_while_its_blobs_are_fresh_and_no_other_is(blobs):
    for digest in "abc":
        add(blobs, "one", digest)
    with pytest.raises(StorageFullError):
        add(blobs, "one", "d")
    assert [blobs.size_of("one", digest) for digest in "abcd"] == [10, 10, 10, None]
    assert add(blobs, "two", "d")


def test_the_oldest_blob_that_no_job_needs_makes_room(blobs, in_use, monkeypatch):
    monkeypatch.setattr(storage, "GRACE_S", -1)
    in_use.add(("one", "a"))
    for digest in "abcd":
        add(blobs, "one", digest)
    assert [blobs.size_of("one", digest) for digest in "abcd"] == [10, None, 10, 10]


def test_a_failed_upload_leaves_nothing(blobs, tmp_path):
    def cut_short():
        yield b"half"
        raise OSError(28, "No space left on device")

    for _ in range(4):
        with pytest.raises(BlobStoreError, match="No space left"):
            blobs.add("one", "a", 10, cut_short())
    assert not list((tmp_path / "blobs").iterdir())
    assert add(blobs, "one", "a")


def test_a_blob_that_is_gone_from_the_disk_can_be_sent_again(blobs, tmp_path):
    add(blobs, "one", "a")
    next((tmp_path / "blobs").iterdir()).unlink()
    assert blobs.size_of("one", "a") is None
    with pytest.raises(BlobStoreError, match="same TILEWRIGHT_BLOB_URL"):
        blobs.read("one", "a")
    assert add(blobs, "one", "a")
    assert blobs.read("one", "a") == bytes(10)


def test_an_unknown_kind_of_store_stops_the_start(tmp_path):
    settings = Settings(data_dir=tmp_path, blob_url="nothing://bucket")
    with pytest.raises(InputError, match="TILEWRIGHT_BLOB_URL"):
        Blobs(open_database(settings), settings, set)


def test_hosts_share_blobs_through_an_object_store(tmp_path):
    with running_store(tmp_path / "store") as (store, environment), running_cluster() as cluster:
        shared = {"database_url": cluster.url("postgres"), "blob_url": f"s3://{BUCKET}/ours"}
        shared["environment"] = environment
        with (
            Worker(tmp_path / "worker", **shared) as worker,
            running_server(tmp_path / "server", embedded_worker=False, **shared) as server,
        ):
            large = random.Random(0).randbytes(MIB) * 40
            put(server.client, large)
            [name] = store.ls(f"{BUCKET}/ours")
            assert store.cat_file(name) == large
            store.rm_file(name)
            assert server.client.head(f"/v1/blobs/{sha256(large)}").status_code == 404

            worker.wait_until_ready()
            files = {"ir": PROGRAM, "weights": weights_file(tmp_path).read_bytes()}
            result = server.client.post("/v1/compile", files=files, data={"benchmark": "false"})
            assert result.json()["verification"]["status"] == "passed"
            assert not list(tmp_path.glob("*/data/blobs"))

            files["weights"] = weights_file(tmp_path, name="other").read_bytes()
            refusal = problem(server.client.post("/v1/compile", files=files), 422)
            assert "layer.weight" in refusal["detail"]

            job_id = server.submit("transform", TRANSFORM)
            server.wait_for_job(job_id, "succeeded")
            server.submit("transform", TRANSFORM)
            after = server.client.get("/v1/jobs?limit=1").json()["next"]
            listed = server.client.get(f"/v1/jobs?after={after}").json()["jobs"][0]
            assert (listed["id"], listed["status"]) == (job_id, "succeeded")
