"""No command replaces an input, or a file that it did not write."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.commands import MATMUL, start_tilewright, tilewright
from tilewright.cli import outputs
from tilewright.cli.outputs import Output
from tilewright.errors import InputError
from tilewright.jobs import child

PROGRAM = ["in.mlir", *MATMUL[1:], "-s", "s.yaml"]
CHECK = ["check", "suite.yaml"]
REPORTS = ["--junit", "j.xml", "--markdown", "m.md"]


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    shutil.copy(MATMUL[0], "in.mlir")
    for name in ("s.yaml", "base.yaml", "mine.yaml"):
        Path(name).write_text("version: 1\nsteps: []\n")
    case = {
        "name": "a",
        "file": "in.mlir",
        "strategy": "s.yaml",
        "params": {"M": 2, "K": 2, "N": 2},
    }
    timed = case | {"baseline": {"strategy": "base.yaml"}}
    Path("suite.yaml").write_text(json.dumps({"cases": [timed]}))
    Path("quick.yaml").write_text(json.dumps({"cases": [case | {"benchmark": False}]}))
    Path("header.h").write_text("int header(void);")
    Path("object.o").write_bytes(b"\x7fELF\0object\0")
    Path("soft").symlink_to("in.mlir")
    Path("hard.h").hardlink_to("s.yaml")
    Path("ahead").symlink_to("new")
    Path("loop").symlink_to("loop")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune", *PROGRAM, "-o", "in.mlir"], "it is the input in.mlir"),
        (["tune", *PROGRAM, "-o", "./s.yaml"], "it is the input s.yaml"),
        (["tune", *PROGRAM, "-o", "soft"], "it is the input in.mlir"),
        (["tune", *PROGRAM, "-o", "hard.h"], "it is the input s.yaml"),
        (["tune", *PROGRAM, "-o", "mine.yaml"], "did not write it"),
        (["tune", *PROGRAM, "-o", "loop"], "symbolic links"),
        (["tune", *PROGRAM, "-o", "."], "it is a folder"),
        (["export", *PROGRAM, "-o", "header"], "header.h: it exists"),
        (["export", *PROGRAM, "-o", "object.o"], "object.o: it exists"),
        (["export", *PROGRAM, "-o", "hard"], "it is the input s.yaml"),
        *(
            ([*CHECK, option, name], f"it is the input {name}")
            for option in ("--junit", "--markdown")
            for name in ("suite.yaml", "in.mlir", "s.yaml", "base.yaml")
        ),
        ([*CHECK, "--markdown", "header.h"], "did not write it"),
        ([*CHECK, "--junit", "new", "--markdown", "new"], "of --junit is the same file"),
        ([*CHECK, "--junit", "new", "--markdown", "ahead"], "of --junit is the same file"),
        (["check", "mine.yaml", "--junit", "in.mlir"], "unknown key `steps`"),
    ],
)
def test_it_is_refused_before_any_work(arguments, message, monkeypatch):
    monkeypatch.setattr(child, "run", lambda *_, **__: pytest.fail("the work began"))
    before = contents()
    result = tilewright(*arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        (["export", *PROGRAM, "-o", "kernel"], ["kernel.o", "kernel.h"]),
        (["check", "quick.yaml", *REPORTS], ["j.xml", "m.md"]),
        (["tune", *MATMUL, "--budget", "0.1", "--seconds", "0.01", "-o", "ahead"], ["new"]),
    ],
)
def test_a_command_replaces_its_own_output(arguments, written):
    assert tilewright(*arguments).exit_code == 0
    for name in written:
        with Path(name).open("ab") as file:
            file.write(b"stale")
    assert tilewright(*arguments).exit_code == 0
    assert not any(Path(name).read_bytes().endswith(b"stale") for name in written)
    assert Path("ahead").is_symlink()


def test_a_failed_write_leaves_every_old_file_whole(monkeypatch):
    first, second = (Output(Path(name), "-o", b"old") for name in "ab")
    outputs.write({first: "old", second: "old"})
    before, room = contents(), ["for one file"]

    def sync(_):
        if not room:
            raise OSError(28, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(InputError, match="cannot write b: No space"):
        outputs.write({first: "new", second: "new"})
    assert contents() == before


def test_a_report_may_go_to_a_pipe_or_an_empty_file():
    Path("summary").touch()
    reports = ["--junit", "/dev/stdout", "--markdown", "summary"]
    with start_tilewright("check", "quick.yaml", *reports) as checking:
        assert checking.communicate()[0].startswith("<?xml")
    assert "1 passed" in Path("summary").read_text()


@pytest.mark.parametrize("stop", ["suite", "file", "setting", "interrupt"])
def test_no_green_report_outlives_a_run_that_stops_early(stop, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    assert tilewright("check", "quick.yaml", *REPORTS).exit_code == 0
    {
        "suite": lambda: Path("quick.yaml").write_text("cases: ["),
        "file": lambda: Path("in.mlir").unlink(),
        "setting": lambda: monkeypatch.setenv("TILEWRIGHT_CONCURRENCY", "many"),
        "interrupt": lambda: monkeypatch.setattr(child, "run", interrupt),
    }[stop]()
    assert tilewright("check", "quick.yaml", *REPORTS).exit_code != 0
    assert not Path("j.xml").exists() and not Path("m.md").exists()
