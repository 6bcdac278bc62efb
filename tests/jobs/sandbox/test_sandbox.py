"""Real children of a real fork server, running tests/support/sandbox_probe.py."""

import asyncio
import errno
import itertools
import json
import os
import platform
import signal
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.service import PATIENCE_S, benchmarks_held, has_ended, wait_for
from tilewright.jobs.failures import explain
from tilewright.jobs.sandbox import linux
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.supervision import (
    ChildDiedError,
    ChildTimeoutError,
    ReplyTooLargeError,
    supervise,
)
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.settings import limits

on_linux = pytest.mark.skipif(not linux.IS_LINUX, reason="children are confined on Linux only")


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
        patch.setenv("TILEWRIGHT_API_KEYS", "secret-key")
        patch.setenv("TILEWRIGHT_DATABASE_URL", "postgresql://user:secret-word@/jobs")
        patch.setenv("ANY_OTHER_TOKEN", "secret-token")
        with closing(ForkServer("tests.support.sandbox_probe")) as server:
            yield server


@pytest.fixture
def start(server, tmp_path):
    async def start(action, argument="", *, seconds=PATIENCE_S, on_progress=lambda _: None):
        message, lock = (action, str(argument)), TimingLock(tmp_path)
        _, text = await supervise(
            server, message, seconds=seconds, lock=lock, on_progress=on_progress
        )
        return json.loads(text)

    return start


@pytest.fixture
def run(start):
    return lambda *arguments, **options: asyncio.run(start(*arguments, **options))


def test_a_crash_costs_that_request_only(run):
    with pytest.raises(ChildDiedError) as death:
        run("crash")
    problem = explain(death.value)
    assert (problem.status, problem.detail) == (500, "the compiler crashed: Segmentation fault")
    assert run("echo", "still here") == "still here"


def test_a_crash_of_mlirs_parser_is_blamed_on_the_text(run):
    operands = "ins(%x : memref<2xf32>) outs(%y : memref<f32>)"
    with pytest.raises(ChildDiedError) as death:
        run("parse", f"linalg.reduce {{ arith.addf }} {operands} dimensions = [1.5]")
    problem = explain(death.value)
    assert problem.status == 422
    assert "MLIR's parser crashed" in problem.detail


def test_an_endless_loop_runs_into_the_time_limit(run):
    with pytest.raises(TimeoutError) as timeout:
        run("spin", seconds=0.2)
    problem = explain(timeout.value)
    assert problem.status == 422
    assert "TILEWRIGHT_TIMEOUT_S" in problem.detail


@pytest.mark.parametrize("phase", ["parse", "transform", "compile", "verify", "benchmark"])
def test_a_timeout_names_its_phase(phase):
    detail = explain(ChildTimeoutError(phase)).detail
    assert f"in the {phase} phase" in detail
    assert ("endless loop" in detail) == (phase == "verify")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP, signal.SIGINT])
def test_a_child_that_is_killed_is_not_blamed_on_our_limit(run, number, monkeypatch):
    monkeypatch.setattr(linux, "out_of_memory_kills", lambda: 7)
    with pytest.raises(ChildDiedError) as death:
        run("spin", "compile", on_progress=lambda pid: os.kill(int(pid), number))
    assert f"from outside in the compile phase, by signal {number:d}" in explain(death.value).detail


def test_a_kill_for_want_of_memory_is_blamed_on_the_machine(run, monkeypatch):
    monkeypatch.setattr(linux, "out_of_memory_kills", itertools.count().__next__)
    with pytest.raises(ChildDiedError) as death:
        run("spin", on_progress=lambda pid: os.kill(int(pid), signal.SIGKILL))
    assert "its container ran out of memory" in explain(death.value).detail


def test_cancelling_kills_the_child(start):
    async def cancel_once_it_spins():
        pids = asyncio.Queue()
        task = asyncio.create_task(start("spin", on_progress=pids.put_nowait))
        child = psutil.Process(int(await pids.get()))
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return child

    child = asyncio.run(cancel_once_it_spins())
    wait_for(lambda: has_ended(child))


@on_linux
def test_a_killed_fork_server_takes_its_children_along_and_is_replaced(run):
    def kill_the_parent(pid):
        os.kill(psutil.Process(int(pid)).ppid(), signal.SIGKILL)

    with pytest.raises(ChildDiedError) as death:
        run("spin", on_progress=kill_the_parent)
    assert death.value.exit_code is None
    assert run("echo", "again") == "again"


@on_linux
def test_memory_is_limited(run):
    assert run("allocate", 1 << 20) == 1 << 20
    assert run("allocate", limits().max_memory_bytes + (1 << 28)) == "MemoryError"
    assert "TILEWRIGHT_MAX_MEMORY_BYTES" in explain(MemoryError()).detail


def test_a_reply_is_limited(run, monkeypatch):
    small = limits().model_copy(update={"max_result_bytes": 1000})
    monkeypatch.setattr("tilewright.jobs.sandbox.supervision.limits", lambda: small)
    assert run("flood", 900) == "x" * 900
    with pytest.raises(ReplyTooLargeError):
        run("flood", 1100)


def test_the_child_sees_no_secret(run):
    environment = run("environment")
    assert "TILEWRIGHT_TIMEOUT_S" in environment
    assert "secret" not in json.dumps(environment)


@on_linux
def test_the_child_inherits_no_handle_but_its_own(run):
    assert run("handles") == len(["stdin", "stdout", "stderr", "channel", "lock", "this listing"])


@on_linux
@pytest.mark.parametrize("action", ["socket", "program", "exec", "fork", "signal"])
def test_the_child_cannot_reach_out(run, action):
    assert run(action) == "PermissionError"


@on_linux
def test_the_child_cannot_raise_its_limits(run):
    assert run("unlimit") == "ValueError"


@on_linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has this call")
def test_the_child_may_ask_for_the_registers_of_amx_and_for_nothing_else(run):
    request_registers, set_gs = 0x1023, 0x1001
    assert run("arch_prctl", request_registers) != errno.EPERM
    assert run("arch_prctl", set_gs) == errno.EPERM


@on_linux
def test_the_child_changes_no_file(run, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("kept")
    assert run("write", old) == run("write", new) == run("delete", old) == "PermissionError"
    assert old.read_text() == "kept"
    assert not new.exists()


@pytest.mark.skipif(not (linux.IS_LINUX and linux.has_landlock()), reason="needs Landlock")
def test_the_child_reads_code_but_no_data(run, tmp_path):
    (tmp_path / "jobs.sqlite").write_text("another user's program")
    assert run("read", tmp_path / "jobs.sqlite") == "PermissionError"
    assert run("read", json.__file__) == Path(json.__file__).read_text()


def test_the_child_may_start_threads(run):
    assert run("thread") == ["from a thread"]


def test_waiting_for_the_timing_lock_is_off_the_clock(start, tmp_path):
    seconds = 3

    async def wait_past_the_limit():
        reports = asyncio.Queue()
        with benchmarks_held(tmp_path):
            task = asyncio.create_task(
                start("time", seconds=seconds, on_progress=reports.put_nowait)
            )
            assert await reports.get() == "waiting"
            await asyncio.sleep(seconds)
            assert reports.empty()
        return await task

    assert asyncio.run(wait_past_the_limit()) == "timed"


def test_a_crash_while_timing_frees_the_lock(run):
    with pytest.raises(ChildDiedError):
        run("time", "crash")
    assert run("time") == "timed"
