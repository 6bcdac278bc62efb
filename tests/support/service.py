"""Real servers and workers for tests, each a process of its own with its log in a file."""

import atexit
import fcntl
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tilewright.settings import PREFIX, variable

# Only a failing test waits this long, so it can allow for a very busy machine.
PATIENCE_S = 120
ASYNC = {"Prefer": "respond-async"}


def wait_for(condition, what="the condition"):
    """The first true value that `condition()` gives."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_fork(child, parent):
    with suppress(ProcessLookupError):
        return os.getpgid(child.pid) == parent.pid
    return False


class Process:
    """`tilewright ARGUMENTS`, with keywords as its TILEWRIGHT_* settings."""

    def __init__(self, folder, arguments, *, environment=None, **settings):
        Path(folder).mkdir(parents=True, exist_ok=True)
        settings = {f"{it}_dir": Path(folder, it) for it in ("data", "lock", "cache")} | settings
        self.lock_dir = settings["lock_dir"]
        inherited = {name: os.environ[name] for name in os.environ if not name.startswith(PREFIX)}
        own = {variable(name): str(value) for name, value in settings.items()}
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self.log_file = Path(log.name)
            self.process = subprocess.Popen(
                [sys.executable, "-m", "tilewright", *arguments],
                env=inherited | own | (environment or {}),
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self, message=None):
        """The entries with this message, or all of them."""
        lines = self.log_file.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [entry for entry in entries if message in (None, entry["message"])]

    def wait_for_log(self, message, **facts):
        def find():
            is_alive = self.process.poll() is None
            found = [entry for entry in self.log(message) if facts.items() <= entry.items()]
            assert found or is_alive, self.log_file.read_text()
            return found

        return wait_for(find, f"`{message}` in {self.log_file}")[0]

    def job_processes(self):
        """The forks of its fork server. A program that it starts has its own process group."""
        with suppress(psutil.NoSuchProcess):
            fork_servers = psutil.Process(self.process.pid).children()
            return [
                it for server in fork_servers for it in server.children() if is_fork(it, server)
            ]
        return []


class Worker(Process):
    def __init__(self, folder, **settings):
        super().__init__(folder, ["worker"], **settings)

    def wait_until_ready(self):
        self.wait_for_log("worker ready")
        return self


class Server(Process):
    def __init__(self, folder, host="127.0.0.1", port=0, **settings):
        super().__init__(folder, ["serve", "--host", host, "--port", str(port)], **settings)

    @functools.cached_property
    def url(self):
        return self.wait_for_log("server ready")["url"]

    @functools.cached_property
    def client(self):
        # No kept connections: the server may close an idle one just as a test reuses it.
        limits = httpx.Limits(max_keepalive_connections=0)
        # Nothing here speaks TLS, and the certificates take long to load.
        options = {"limits": limits, "verify": False, "trust_env": False}
        return httpx.Client(base_url=self.url, timeout=PATIENCE_S, **options)

    def submit(self, kind, request, headers=None):
        """The id of a new job."""
        response = self.client.post(f"/v1/{kind}", json=request, headers=ASYNC | (headers or {}))
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, job_id):
        response = self.client.get(f"/v1/jobs/{job_id}")
        assert response.status_code == 200, response.text
        return response.json()

    def wait_for_job(self, job_id, status):
        def reached():
            job = self.job(job_id)
            assert job["status"] in (status, "queued", "running"), job
            return job if job["status"] == status else None

        return wait_for(reached, f"a job to be {status}; see {self.log_file}")


@contextmanager
def running_server(folder, **settings):
    with Server(folder, **settings) as server:
        server.wait_for_log("server ready")
        yield server


sharing = ExitStack()
atexit.register(sharing.close)


@functools.cache
def shared_server():
    """One server with default settings for this test process, until `sharing` is closed."""
    sharing.callback(shared_server.cache_clear)
    folder = sharing.enter_context(tempfile.TemporaryDirectory(prefix="tilewright-test-"))
    return sharing.enter_context(running_server(folder))


@contextmanager
def benchmarks_held(lock_dir):
    """Takes the machine's timing lock, so that every benchmark stays running until we leave."""
    Path(lock_dir).mkdir(parents=True, exist_ok=True)
    handle = os.open(lock_dir, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def problem(response, status):
    """The body of an error reply, once its form is checked."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body.keys() == {"type", "title", "status", "detail", "diagnostics"}
    assert body["status"] == status
    return body
