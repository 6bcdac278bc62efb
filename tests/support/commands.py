"""Runs `tilewright` commands."""

import signal
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from tilewright.cli.app import app

ROOT = Path(__file__).parents[2]
MATMUL = [str(ROOT / "examples/kernels/matmul.mlir"), "-p", "M=8", "-p", "K=4", "-p", "N=16"]


def tilewright(*arguments, **options):
    """In this process, so that all tests share its fork servers."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def start_tilewright(*arguments):
    """As a process of its own, for signals and pipes."""
    command = [sys.executable, "-m", "tilewright", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A run in the background ignores SIGINT and would hand that on; a handler is not handed on.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(command, **pipes)
    finally:
        signal.signal(signal.SIGINT, previous)
