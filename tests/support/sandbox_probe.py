"""Stands in for the compiler in a fork server, and does what a broken kernel might do."""

import ctypes
import json
import os
import resource
import socket
import subprocess
import sys
import threading
from pathlib import Path


def prepare():
    pass


def serve(channel):
    action, argument = channel.receive()
    try:
        outcome = ACTIONS[action](channel, argument)
    except (OSError, ValueError, MemoryError) as error:
        outcome = type(error).__name__
    channel.send("result", json.dumps(outcome))


def spin(channel, phase):
    channel.send("phase", phase)
    channel.send("progress", str(os.getpid()))
    while True:
        pass


def time_something(channel, then):
    channel.send("progress", "waiting")
    with channel.exclusive():
        channel.send("progress", "timing")
        if then == "crash":
            ctypes.string_at(0)
    return "timed"


def parse_unchecked(channel, text):
    """Without the checks that reading makes first."""
    from iree.compiler import ir

    from tilewright.frontends.text.rehearsal import parse

    channel.send("phase", "parse")
    parse(text, ir.Context())


def use_a_thread(*_):
    results = []
    thread = threading.Thread(target=lambda: results.append("from a thread"))
    thread.start()
    thread.join()
    return results


def arch_prctl(_, code):
    """The error's number, or 0."""
    failed = ctypes.CDLL(None, use_errno=True).arch_prctl(int(code), 18)
    return ctypes.get_errno() if failed else 0


ACTIONS = {
    "arch_prctl": arch_prctl,
    "echo": lambda _, text: text,
    "spin": spin,
    "parse": parse_unchecked,
    "time": time_something,
    "thread": use_a_thread,
    "crash": lambda *_: ctypes.string_at(0),
    "allocate": lambda _, size: len(bytes(int(size))),
    "flood": lambda _, size: "x" * int(size),
    "environment": lambda *_: dict(os.environ),
    "handles": lambda *_: len(list(Path("/proc/self/fd").iterdir())),
    "socket": lambda *_: socket.socket().close(),
    "program": lambda *_: subprocess.call([sys.executable, "-c", ""]),
    "exec": lambda *_: os.execv(sys.executable, [sys.executable, "-c", ""]),
    "fork": lambda *_: os.fork(),
    "signal": lambda *_: os.kill(os.getppid(), 0),
    "unlimit": lambda *_: resource.setrlimit(resource.RLIMIT_AS, (-1, -1)),
    "read": lambda _, path: Path(path).read_text(),
    "write": lambda _, path: Path(path).write_text("changed"),
    "delete": lambda _, path: Path(path).unlink(),
}
