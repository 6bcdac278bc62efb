"""An S3-compatible store of the test's own: SeaweedFS, on loopback."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.support.service import wait_for

BUCKET, KEY, SECRET = "blobs", "test-key", "test-secret"
_PORTS = [
    f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


@contextmanager
def running_store(folder):
    """A client of it, and the environment for others. Skips without SeaweedFS, except in CI."""
    if shutil.which("weed") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs conda-forge's seaweedfs")
    import s3fs

    folder.mkdir()
    user = {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}
    user["credentials"] = [{"accessKey": KEY, "secretKey": SECRET}]
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=16"]
    command += ["-master.electionTimeout=100ms", "-volume.minFreeSpace=0", "-filer.localSocket=f"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s"]
    command += [f"{option}={port}" for option, port in ports.items()]
    url = f"http://127.0.0.1:{ports['-s3.port']}"
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        stack.callback(process.kill)
        wait_for(lambda: _listens(ports["-s3.port"]), f"SeaweedFS; see {folder / 'log'}")
        client = s3fs.S3FileSystem(
            key=KEY, secret=SECRET, endpoint_url=url, use_listings_cache=False
        )
        client.mkdir(BUCKET)
        environment = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        yield client, environment | {"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true"}


def _free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def _listens(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
