"""Whatever goes wrong, a command ends with a message and the right status."""

import json
import signal
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from tests.support.commands import MATMUL, start_tilewright, tilewright
from tests.support.service import shared_server, wait_for
from tilewright.protocol import Problem, TransformResult
from tilewright.strategy import load

SEARCH = "search: {m: [1, 2, 3, 4, 5, 6, 7, 8], n: [1, 2, 4, 8, 16]}\n" + (
    "steps: [{tile: {sizes: [$m, $n]}}]"
)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compile", "missing.mlir"], "cannot read missing.mlir: No such file"),
        (["compile", "."], "cannot read .: Is a directory"),
        (["compile", "utf16.mlir"], "line 1 of utf16.mlir is not UTF-8 text"),
        (["compile", "huge"], "huge starts with nothing but zero bytes"),
        (["compile", "/dev/zero"], "starts with nothing but zero bytes"),
        (["compile", *MATMUL, "-s", "huge"], "TILEWRIGHT_MAX_BODY_BYTES"),
        (["compile", *MATMUL, "-s", "gem.yaml"], "cannot read gem.yaml"),
        (["transform", *MATMUL, "-s", "gem"], "did you mean `gemm`?"),
        (["compile", *MATMUL, "-s", "gemm", "--flags", "vectorize"], "not both"),
        (["compile", *MATMUL, "-p", "M"], "--param `M` is not KEY=VALUE"),
        (["compile", *MATMUL, "-p", "M=9"], "--param sets `M` twice"),
        (["compile", *MATMUL, "-p", "M.x=9"], "--param sets `M.x` twice"),
        (["compile", *MATMUL, "--input", "0.shape=[1,"], "in the value `[1,` of --input"),
        (["compile", *MATMUL, "--expect", "min_gflop=1"], "did you mean `min_gflops`?"),
        (["compile", *MATMUL, "--seconds", "1", "--no-benchmark"], "not both"),
        (["compile", *MATMUL, "--cpu", "z80"], "not `z80`"),
        (["compile", *MATMUL, "--server", "localhost:8000"], "is no HTTP address"),
        (["tune", *MATMUL, "-o", "nowhere/best.yaml"], "there is no folder nowhere"),
        (["strategies", "../pyproject"], "the library has no strategy"),
    ],
)
def test_bad_input(arguments, message):
    Path("utf16.mlir").write_text("module {}", encoding="utf-16")
    with Path("huge").open("wb") as huge:
        huge.truncate(2**30)
    result = tilewright(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_fault_is_shown_in_the_users_file():
    Path("s.yaml").write_bytes(b"\xef\xbb\xbfsteps:\r\n  - tile: {sizes: [-4]}\r\n")
    assert tilewright("transform", *MATMUL, "-s", "s.yaml").stderr.splitlines() == [
        "s.yaml:2:20: step 1 (tile): `sizes[0]` must be at least 0, not `-4`",
        "    2 |   - tile: {sizes: [-4]}",
        "      |                    ^",
    ]


def test_validate_names_the_file(on_server):
    Path("s.yaml").write_text("steps: [tyle]")
    result = tilewright("validate", "-s", "s.yaml", *on_server)
    assert (result.exit_code, result.stderr[:12]) == (2, "s.yaml:1:9: ")


def test_with_json_a_wrong_file_is_a_problem_too():
    result = tilewright("compile", "missing.mlir", "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (2, 422)


def test_a_server_that_is_down():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        result = tilewright("compile", *MATMUL, "--server", url)
    assert result.exit_code == 3
    assert f"no answer from {url}" in result.stderr


@contextmanager
def scripted_server(*answers):
    """Gives each request the next (status, body). Yields its option and the headers it got."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, body = answers[len(received)]
            received.append(self.headers)
            self.send_response_only(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield ["--server", f"http://127.0.0.1:{server.server_port}"], received
        server.shutdown()


def problem(status, detail):
    return status, Problem(title="", status=status, detail=detail).model_dump_json()


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        ((200, "<html>"), 3, "answered 200 OK, but not as Tilewright does"),
        ((502, "<html>"), 3, "answered 502 Bad Gateway"),
        (problem(401, "wrong key"), 3, "wrong key"),
        (problem(413, "too large"), 2, "too large"),
        (problem(500, "\x1b[2J"), 3, "\\x1b[2J"),
    ],
)
def test_a_server_that_gives_no_result(answer, status, message):
    with scripted_server(answer) as (server, _):
        result = tilewright("compile", *MATMUL, *server)
    assert (result.exit_code, message in result.stderr) == (status, True), result.stderr


def test_a_full_queue_is_tried_again_with_the_key():
    done = TransformResult(ir="module {}", strategy="", steps=[]).model_dump_json()
    with scripted_server(problem(429, "full"), (200, done)) as (server, received):
        result = tilewright("transform", *MATMUL, *server, env={"TILEWRIGHT_API_KEY": "k\n"})
    assert (result.exit_code, result.stdout) == (0, "module {}\n")
    assert [headers["Authorization"] for headers in received] == ["Bearer k"] * 2


@pytest.mark.parametrize(
    ("remotely", "number"),
    [
        (False, signal.SIGINT),
        (False, signal.SIGTERM),
        (True, signal.SIGINT),
        (True, signal.SIGTERM),
    ],
)
def test_a_stopped_search_keeps_the_best_so_far(remotely, number, on_server):
    where = on_server if remotely else []
    with start_tilewright("tune", *MATMUL, "-s", SEARCH, "-o", "best.yaml", *where) as tuning:
        job_id = tuning.stderr.readline().split()[1] if remotely else None
        assert any(line.startswith("best ") for line in tuning.stderr)
        tuning.send_signal(number)
        _, errors = tuning.communicate()
    assert tuning.returncode == 128 + number
    assert not remotely or shared_server().job(job_id)["status"] == "cancelled"
    assert "interrupted; the best of" in errors and "Traceback" not in errors
    assert [step.kind for step in load(Path("best.yaml")).steps] == ["tile"]
    wait_for(lambda: not shared_server().job_processes(), "the search to end")


def test_a_job_is_cancelled_even_if_its_id_never_arrived(on_server, monkeypatch):
    ids, post = [], httpx.Client.post

    def interrupted_once(*arguments, **options):
        response = post(*arguments, **options)
        ids.append(response.json()["id"])
        if len(ids) == 1:
            raise KeyboardInterrupt
        return response

    monkeypatch.setattr(httpx.Client, "post", interrupted_once)
    assert tilewright("tune", *MATMUL, "-s", SEARCH, *on_server).exit_code == 130
    assert shared_server().job(ids[0])["status"] == "cancelled"


def test_a_closed_pipe_is_no_traceback():
    with start_tilewright("strategies") as listing:
        listing.stdout.close()
        assert (listing.stderr.read(), listing.wait()) == ("", 3)
