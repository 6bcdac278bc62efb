"""A PostgreSQL cluster of the test's own, in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

# PostgreSQL refuses to run as root.
_USER = "postgres" if os.geteuid() == 0 else None


class Cluster:
    """Listens on a Unix socket only, so no other test can take its port while it is down."""

    def __init__(self, programs, folder):
        self._programs = programs
        self._folder = folder
        self._run("initdb", "--username=tilewright", "--auth=trust", "--no-sync", "--locale=C")

    def url(self, database):
        return f"postgresql://tilewright@/{database}?host={self._folder}"

    def start(self):
        options = f"-c listen_addresses= -c unix_socket_directories={self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def crash(self):
        """No checkpoint and no goodbye: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        environment = {"PGDATA": str(self._folder / "data"), "PGCTLTIMEOUT": "120"}
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, env=environment, user=_USER, check=True)


@contextmanager
def running_cluster():
    """Skips the calling test on a machine without PostgreSQL, except in CI."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed and os.environ.get("CI"):
        pytest.fail("CI must install PostgreSQL (Debian's postgresql)")
    if not installed:
        pytest.skip("PostgreSQL is not installed (Debian's postgresql)")
    with tempfile.TemporaryDirectory(prefix="tilewright-pg-") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        cluster = Cluster(installed[-1].parent, Path(folder))
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.crash()
