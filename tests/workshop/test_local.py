import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import ROOT
from tests.support.tasks import FUNCTION, process_of
from tilewright import workshop
from tilewright.cache import keys
from tilewright.errors import Diagnostic, InternalError, LimitError, VerificationError
from tilewright.settings import Limits
from tilewright.workshop import local, tasks


@pytest.fixture(autouse=True)
def allowed(monkeypatch):
    monkeypatch.setattr(tasks, "FUNCTIONS", {FUNCTION})


@pytest.fixture
def helper_takes_the_third(monkeypatch):
    """The caller's thread does the first task, and stays in the second until the rest are taken."""
    monkeypatch.setattr(local, "WORK_FOR_A_HELPER_S", 1e-9)
    monkeypatch.setattr(local, "usable_cores", lambda: 2)
    hire = local._Crew._hire

    def hire_and_wait(crew):
        hire(crew)
        while crew._helpers and crew._waiting:
            time.sleep(0.01)

    monkeypatch.setattr(local._Crew, "_hire", hire_and_wait)


def run(*given):
    return dict(workshop.current().run(FUNCTION, given))


def test_a_task_is_done_once_and_a_little_work_starts_no_process():
    first = run(b"a", b"b")
    again = run(b"b", b"c", b"a")
    assert (again[2], again[0]) == (first[0], first[1])
    assert again[1].endswith(b" c")
    assert {process_of(reply) for reply in again.values()} == {os.getpid()}


def test_other_code_or_other_limits_find_no_entry(monkeypatch):
    workshop.current().remember("key", b"value")
    first = run(b"a")
    assert workshop.current().recall("key") == b"value"
    for name, other in (("code_digest", lambda: "new"), ("limits", lambda: Limits(max_ops=1))):
        with monkeypatch.context() as patch:
            patch.setattr(keys, name, other)
            assert workshop.current().recall("key") is None
            assert run(b"a") != first


def test_only_listed_functions_run():
    with pytest.raises(InternalError, match="not among"):
        list(workshop.current().run("os:system", [b"true"]))


def test_a_helper_shares_the_work(helper_takes_the_third):
    replies = run(b"a", b"b", b"c")
    assert [replies[it][-1:] for it in range(3)] == [b"a", b"b", b"c"]
    assert process_of(replies[2]) != os.getpid()
    assert run(b"c") == {0: replies[2]}


@pytest.mark.parametrize(
    ("task", "kind"),
    [(b"limit", LimitError), (b"mismatch", VerificationError), (b"crash kill", InternalError)],
)
def test_a_helpers_failure_names_its_task(helper_takes_the_third, task, kind):
    with pytest.raises(kind) as caught:
        run(b"a", b"b", task)
    assert type(caught.value) is kind
    assert workshop.failed_task(caught.value) == 2
    if kind is LimitError:
        assert caught.value.diagnostics == [Diagnostic("ir", "too large", 3, 4)]


def test_a_failure_is_not_kept():
    for _ in range(2):
        with pytest.raises(LimitError) as caught:
            run(b"a", b"limit")
        assert workshop.failed_task(caught.value) == 1


def test_threads_get_their_own_replies():
    with ThreadPoolExecutor(4) as threads:
        outcomes = list(threads.map(lambda it: run(b"same", b"%d" % it), range(16)))
    for number, replies in enumerate(outcomes):
        assert replies[0].endswith(b" same")
        assert replies[1].endswith(b" %d" % number)


def test_the_callers_script_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""
import os
from tilewright.workshop import helpers
open({str(tmp_path / "runs")!r}, "a").write("x")
helper = helpers.Helper({FUNCTION!r})
assert helper.wait_until_ready() and helper.perform(b"a").endswith(b" a")
""")
    subprocess.run([sys.executable, script], env=os.environ | {"PYTHONPATH": ROOT}, check=True)
    assert (tmp_path / "runs").read_text() == "x"
