"""A local command under what a shell does to it."""

import fcntl
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.commands import MATMUL, start_tilewright
from tests.support.requests import COMPILE
from tests.support.service import benchmarks_held, wait_for
from tilewright import pipeline
from tilewright.jobs.sandbox import linux
from tilewright.pipeline import phases
from tilewright.protocol import CompileRequest


def is_locked(folder):
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(handle)
    return False


def test_a_stopped_command_holds_up_no_other_benchmark(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_LOCK_DIR", str(tmp_path))
    with ExitStack() as stack:
        with benchmarks_held(tmp_path):
            command = stack.enter_context(start_tilewright("compile", *MATMUL, "--seconds", "2"))
            stack.callback(command.kill)
            assert "waiting for another benchmark" in command.stderr.readline()
        wait_for(lambda: is_locked(tmp_path))
        command.send_signal(signal.SIGSTOP)
        wait_for(lambda: not is_locked(tmp_path), "the stopped command's benchmark to end")
        command.send_signal(signal.SIGCONT)
        assert "GFLOP/s" in command.communicate()[0]


@pytest.mark.skipif(not linux.IS_LINUX, reason="memory is limited on Linux only")
def test_ulimit_bounds_the_large_jobs_and_lets_small_ones_run(tmp_path):
    sizes = [{"M": 2, "K": 2, "N": 2}, {"M": 40_000, "K": 40_000, "N": 2}]
    case = {"name": "a", "file": MATMUL[0], "sweep": sizes, "benchmark": False}
    (tmp_path / "suite.json").write_text(json.dumps({"cases": [case]}))
    command = [sys.executable, "-m", "tilewright", "check", tmp_path / "suite.json", "--json"]
    limits = {"TILEWRIGHT_MAX_BUFFER_BYTES": str(1 << 40), "OPENBLAS_NUM_THREADS": "1"}
    limited = ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh", *command]
    ran = subprocess.run(limited, env=os.environ | limits, capture_output=True, check=False)
    small, large = json.loads(ran.stdout)["cases"]
    assert (small["status"], large["status"]) == (0, 2)
    assert "`ulimit -v`" in large["messages"][0]
    assert "MAX_MEMORY_BYTES" not in large["messages"][0]


def test_the_pipeline_names_each_phase_as_it_begins():
    named = []
    token = phases.watcher.set(named.append)
    pipeline.compile(CompileRequest(**COMPILE))
    phases.watcher.reset(token)
    in_order = list(dict.fromkeys(filter(None, named)))
    assert in_order == ["parse", "transform", "compile", "verify", "benchmark"]
