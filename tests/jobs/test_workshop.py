"""The workshop of real confined children, which run tests/support/workshop_probe.py."""

import asyncio
import json
from contextlib import closing

import psutil
import pytest

from tests.support.commands import ROOT
from tests.support.service import benchmarks_held, wait_for
from tests.support.tasks import FUNCTION, process_of
from tilewright.cache.keys import LOCAL_OWNER, WINNERS
from tilewright.cache.store import Store
from tilewright.jobs import child, workshop
from tilewright.jobs.files import Files
from tilewright.jobs.kinds import Task
from tilewright.jobs.sandbox import linux
from tilewright.jobs.sandbox.fork_server import ForkServer
from tilewright.jobs.sandbox.timing_lock import TimingLock
from tilewright.settings import limits
from tilewright.workshop import tasks
from tilewright.workshop.local import LocalWorkshop

with_landlock = pytest.mark.skipif(
    not (linux.IS_LINUX and linux.has_landlock()), reason="needs Landlock"
)


@pytest.fixture(scope="module")
def server():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        with closing(ForkServer("tests.support.workshop_probe")) as server:
            yield server


@pytest.fixture
def start(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "FUNCTIONS", {FUNCTION})
    monkeypatch.setattr(workshop, "usable_cores", lambda: 3)

    async def start(action, *arguments, files=None, owner="a", on_progress=lambda _: None):
        task, lock = Task(action, json.dumps(arguments), 0), TimingLock(tmp_path)
        reply = await child.perform(task, server, lock, on_progress, files or Files(), owner)
        return json.loads(reply.body)

    return start


@pytest.fixture
def ask(start):
    return lambda *arguments, **options: asyncio.run(start(*arguments, **options))


def children_of(server):
    return psutil.Process(server._process.pid).children()


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


def test_each_task_has_a_child_of_its_own_and_is_kept_for_its_owner(ask):
    reports = []
    replies = ask("run", "a", "b", "c", "d", on_progress=reports.append)
    assert [reply[-1] for reply in replies] == ["a", "b", "c", "d"]
    assert len(set(map(process_of, replies))) == 4
    assert [json.loads(report)["fraction"] for report in reports] == [0.25, 0.5, 0.75, 1]
    assert ask("run", "d", "a", files=Files(text="another program")) == [replies[3], replies[0]]
    assert ask("run", "a", owner="b") != replies[:1]


def test_runs_may_nest_or_be_empty(ask):
    assert ask("nest") == ["ax", "bx", "cx"]
    assert ask("run") == []


@pytest.mark.parametrize(
    ("task", "kind", "text"),
    [
        ("limit", "LimitError", "ir:3:4: too large"),
        ("mismatch", "VerificationError", "differs"),
        ("crash", "InternalError", "the compiler crashed: Aborted"),
    ],
)
def test_a_failure_names_its_task_and_is_not_kept(ask, task, kind, text):
    ask("run", "a")
    assert ask("run", "a", task) == {"kind": kind, "text": text, "task": 1}
    assert len(Store.configured().entries()) == 1


def test_only_listed_functions_run(ask):
    assert "not among the functions" in ask("unlisted")["detail"]


def test_a_memo_belongs_to_its_owner_and_to_the_content_of_its_files(ask, tmp_path):
    def files(name, content):
        (tmp_path / name).write_text(content)
        return Files({"weights": tmp_path / name}, text="program")

    ask("remember", "a key\n", "value", files=files("first", "one"))
    assert ask("recall", "a key\n", files=files("copy", "one")) == "value"
    assert ask("recall", "a key\n", files=files("copy", "one"), owner="b") is None
    assert ask("recall", "a key\n", files=files("first", "two")) is None
    assert ask("recall", "a key\n", files=Files(text="program")) is None


def test_winners_serve_all_programs_of_their_owner_and_the_local_caller(ask):
    ask("remember", WINNERS, "steps", files=Files(text="one"), owner=LOCAL_OWNER)
    assert ask("recall", WINNERS, files=Files(text="two"), owner=LOCAL_OWNER) == "steps"
    assert LocalWorkshop().recall(WINNERS) == b"steps"
    assert ask("recall", WINNERS, files=Files(text="one"), owner="b") is None


@with_landlock
def test_a_child_reads_its_own_files_and_nothing_of_the_cache(ask, tmp_path):
    ask("run", "a")
    [entry] = Store.configured().entries()
    for name in ("mine", "beside"):
        (tmp_path / name).write_bytes(b"\x01")
    files = Files({"weights": tmp_path / "mine"})
    assert ask("read", str(tmp_path / "mine"), files=files) == "01"
    for action, path in [
        ("write", tmp_path / "mine"),
        ("read", tmp_path / "beside"),
        ("read", entry.path),
        ("write", entry.path),
    ]:
        assert ask(action, str(path), files=files)["kind"] == "PermissionError"


def test_cancelling_ends_the_tasks_too(start, server):
    async def cancel():
        job = asyncio.create_task(start("run", *(f"sleep 600 {it}" for it in range(5))))
        await until(lambda: len(children_of(server)) == 1 + 3)
        job.cancel()
        await until(lambda: not children_of(server))

    asyncio.run(cancel())


def test_the_jobs_time_limit_covers_its_tasks(ask, server, monkeypatch):
    monkeypatch.setattr(child, "limits", lambda: limits().model_copy(update={"timeout_s": 0.3}))
    assert "TILEWRIGHT_TIMEOUT_S" in ask("run", "sleep 600")["detail"]
    wait_for(lambda: not children_of(server))


def test_a_benchmark_leaves_a_job_one_task_at_a_time_and_costs_it_none(start, server, tmp_path):
    signal = tmp_path / "go"
    signal.touch()

    async def interrupt():
        job = asyncio.create_task(start("run", *(f"await {signal} {it}" for it in range(4))))
        await until(lambda: len(children_of(server)) == 1 + 3)
        with benchmarks_held(tmp_path):
            await until(lambda: len(children_of(server)) == 1 + 1)
            signal.unlink()
            return await job

    assert [reply[-1] for reply in asyncio.run(interrupt())] == ["0", "1", "2", "3"]
