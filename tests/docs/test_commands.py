"""Runs each page's commands in order, as its reader would, but on small sizes and briefly."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import ROOT, tilewright
from tests.support.manual import PAGES
from tests.support.oracle import require_mlir
from tests.support.qemu import require
from tests.support.service import shared_server

BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```\n(?:[^#`]*?Save that as `(\S+)`)?")
# `compare` succeeds although it prints this for one of its strategies.
DIAGNOSTIC = re.compile(r"(?m)^\S+:\d+:\d+: ")
SERVER = "localhost:8000"
# By how a command starts: why this test leaves it out.
LEFT_OUT = {
    "pip install": "`make test` installs every extra",
    "make test": "it runs this test",
    "make serve": "the curl commands talk to such a server",
    "docker": "`make image` builds and starts the image",
    "tilewright check": "tests/cli/test_check.py runs it",
    "cmake": "tests/runtime/test_export_libraries.py runs it",
    "build/predict": "tests/runtime/test_export_libraries.py runs it",
    "python -m benchmarks": "it takes minutes",
    "python -m tests.gpu": "it needs a GPU",
    "GPU_CASES=": "it needs a GPU",
}
QUICKER = {
    r"^make demo\b": "python examples/demo.py",
    r"--budget \d+": "--budget 1",
    r"(--sweep \w+=\d+)\S*": r"\1",
    r"\b(256|512|1024)\b": "64",
    r"^tilewright (compile|compare|tune) (?!.*--no-benchmark)": r"\g<0>--seconds 0.01 ",
}


def commands_in(language, text):
    """Each command, with the lines that the page shows as its output."""
    lines = text.replace("\\\n", "").splitlines()
    if language == "sh":
        return [(line, []) for line in lines if line]
    found = []
    for line in lines if language == "console" else []:
        if line.startswith("$ "):
            found.append((line.removeprefix("$ "), []))
        elif line:
            found[-1][1].append(line)
    return found


def to_run(block):
    return [it for it in commands_in(*block.group(1, 2)) if not it[0].startswith(tuple(LEFT_OUT))]


def quicker(command):
    for pattern, replacement in QUICKER.items():
        command = re.sub(pattern, replacement, command)
    return command


def run_in_shell(script):
    if SERVER in script:
        script = script.replace(SERVER, shared_server().url)
    if script.startswith("cc "):
        require("cc")
    if script.startswith("mlir-opt"):
        require_mlir()
    strict_curl = 'curl() { command curl --silent --show-error --fail --noproxy "*" "$@"; }'
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", f"{strict_curl}\n{script}"],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, f"{script}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def run(command):
    if not command.startswith("tilewright "):
        return run_in_shell(command)
    command, _, file = command.partition(" > ")
    result = tilewright(*shlex.split(command, comments=True)[1:])
    assert result.exit_code == 0, f"{command}\n{result.output}"
    assert not DIAGNOSTIC.search(result.output), f"{command}\n{result.output}"
    if file:
        Path(file).write_text(result.stdout)
    return result.output


def assert_shown(command, shown, printed):
    """Of a summary only each line's first word, since its figures differ from run to run."""
    lines = printed.splitlines()
    if re.match(r"tilewright (compile|compare|tune|run) ", command):
        shown, lines = ([word for it in each for word in it.split()[:1]] for each in (shown, lines))
    assert set(shown) <= set(lines), f"{command}\n{printed}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(map(to_run, BLOCK.finditer(page.read_text())))],
    ids=lambda page: page.name,
)
def test_a_pages_commands_run_and_print_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    for block in BLOCK.finditer(page.read_text()):
        if block[1] in ("yaml", "c", "mlir"):
            source = block[2]
        if block[3]:
            Path(block[3]).write_text(source)
        commands = [(quicker(command), shown) for command, shown in to_run(block)]
        if any(SERVER in command for command, _ in commands):  # They share shell variables.
            run_in_shell("\n".join(command for command, _ in commands))
            continue
        for command, shown in commands:
            assert_shown(command, shown, run(command))


def test_no_command_hides_in_a_block_of_another_kind():
    blocks = [block for page in PAGES for block in BLOCK.finditer(page.read_text())]
    others = "".join(block[2] for block in blocks if block[1] not in ("sh", "console"))
    assert not re.findall(r"(?m)^(?:\$ |tilewright |curl ).*", others)
