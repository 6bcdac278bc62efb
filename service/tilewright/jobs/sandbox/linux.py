"""The Linux calls that the standard library does not wrap."""

import ctypes
import os
import signal
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

IS_LINUX = sys.platform == "linux"

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 1, 4, 38
_M_MMAP_THRESHOLD = -3
# These numbers are the same on every architecture.
_LANDLOCK_CREATE_RULESET, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _RULE_PATH_BENEATH = 1
_WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 1, 1 << 2, 1 << 3

_libc = ctypes.CDLL(None, use_errno=True)


def die_with_parent() -> None:
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def hide_memory() -> None:
    """Keeps other processes of this user out of our memory and our /proc/PID/environ."""
    _call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def return_large_blocks() -> None:
    """Once glibc has seen a large block freed, it would keep such blocks in every thread's heap."""
    _call("mallopt", _M_MMAP_THRESHOLD, 1 << 18)


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed at the machine's or a container's limit."""
    with suppress(OSError, KeyError):
        counters = dict(map(str.split, Path("/proc/vmstat").read_text().splitlines()))
        return int(counters["oom_kill"])
    return 0


def has_landlock() -> bool:
    try:
        return _call("syscall", _LANDLOCK_CREATE_RULESET, 0, 0, _ASK_VERSION) > 0
    except OSError:
        return False


def restrict_files(readable: Iterable[Path], writable: Iterable[Path] = ()) -> None:
    """From now on, this thread and those it starts can open only what lies under these paths."""
    handled = struct.pack("Q", _WRITE_FILE | _READ_FILE | _READ_DIR)
    ruleset = _call("syscall", _LANDLOCK_CREATE_RULESET, handled, len(handled), 0)
    for paths, rights in ((readable, _READ_FILE), (writable, _READ_FILE | _WRITE_FILE)):
        for path in filter(Path.exists, paths):
            handle = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights | (_READ_DIR if path.is_dir() else 0), handle)
            _call("syscall", _LANDLOCK_ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
            os.close(handle)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _call(name: str, *arguments: int | bytes) -> int:
    # `prctl` and `syscall` are variadic and read whole words, where ctypes would pass 32 bits.
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    result: int = _libc[name](*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name} failed: {os.strerror(ctypes.get_errno())}")
    return result
