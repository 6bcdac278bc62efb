"""Starts the fork server, asks it for children, and replaces it if it dies."""

import os
import socket
import subprocess
import sys
import threading

from tilewright.errors import InternalError
from tilewright.settings import limits, variable

# Only what steers Python, the loader, the JIT and its threads; anything else may be a secret.
_INHERITED_NAMES = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME")
_INHERITED_PREFIXES = ("NUMBA_", "OMP_", "GOMP_", "OPENBLAS_", "CUDA_VISIBLE_DEVICES")


class ForkServer:
    """`module` gives `prepare(*arguments)`, called once, and `serve(channel)`, for each child."""

    def __init__(self, module: str, *arguments: str) -> None:
        self._arguments = [module, *arguments]
        self._lock = threading.Lock()
        self._start()

    def wait_until_ready(self) -> None:
        with self._lock:
            self._ensure_ready()

    def fork(self, *lock: int) -> tuple[socket.socket, socket.socket]:
        """A new child's channel and leash. Closing the leash kills it. It shares the `lock`."""
        channel, far_channel = socket.socketpair()
        leash, far_leash = socket.socketpair()
        with self._lock, far_channel, far_leash:
            self._ensure_ready()
            handles = [far_leash.fileno(), far_channel.fileno(), *lock]
            socket.send_fds(self._control, [b"f"], handles)
        return channel, leash

    def close(self) -> None:
        if not self._is_ready:
            self._process.kill()
        self._control.close()
        self._process.wait()

    def _start(self) -> None:
        self._is_ready = False
        self._control, far_end = socket.socketpair()
        command = [sys.executable, "-P", "-m", f"{__package__}.forking", str(far_end.fileno())]
        with far_end:
            self._process = subprocess.Popen(
                command + self._arguments,
                env=_environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                start_new_session=True,  # Ctrl-C is for the worker, which drains first.
            )

    def _ensure_ready(self) -> None:
        if self._is_ready and not self._has_hung_up():
            return
        if self._has_hung_up():
            self.close()
            self._start()
        if not self._control.recv(16):
            raise InternalError("the compiler's process could not start; its error is on stderr")
        self._is_ready = True

    def _has_hung_up(self) -> bool:
        try:
            return not self._control.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except ConnectionError:
            return True


def _environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED_NAMES or name.startswith(_INHERITED_PREFIXES)
    }
    # NumPy may be held to an older CPU's code only if the kernel that it is timed against is too.
    if not inherited.keys() & {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"}:
        inherited.pop("OPENBLAS_CORETYPE", None)
    in_force = {variable(name): str(value) for name, value in limits()}
    # Each further malloc arena would reserve 64 MiB of the memory limit.
    # The GPU's driver would share what it compiles between children, in files.
    return inherited | in_force | {"MALLOC_ARENA_MAX": "2", "CUDA_CACHE_DISABLE": "1"}
