"""The fork server's own process: it loads the compiler once, then forks a child per request.

It never sees a request or a secret, so a child inherits neither. For each child it is handed two
sockets and the timing lock. The channel and the lock are the child's alone. The leash is the
child's stderr and takes its exit code last; when the leash's other end closes, for whatever reason,
the child is killed.
"""

import faulthandler
import gc
import importlib
import os
import selectors
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from tilewright.jobs.sandbox.channel import CHANNEL_FD, EXIT_CODE_MARK, Channel
from tilewright.jobs.sandbox.confinement import confine


class Forker:
    def __init__(self, control: socket.socket, serve: Callable[[Channel], None]) -> None:
        self._control = control
        self._serve = serve
        self._leashes: dict[int, socket.socket] = {}
        self._selector = selectors.DefaultSelector()
        self._exits, self._exit_notifier = socket.socketpair()

    def run(self) -> NoReturn:
        self._exit_notifier.setblocking(False)
        signal.set_wakeup_fd(self._exit_notifier.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._selector.register(self._control, selectors.EVENT_READ, self._fork)
        self._selector.register(self._exits, selectors.EVENT_READ, self._reap)
        self._control.sendall(b"ready")
        while True:
            # One event at a time, since handling it can make the others stale.
            key, _ = self._selector.select()[0]
            key.data()

    def _fork(self) -> None:
        message, handles, _, _ = socket.recv_fds(self._control, 1, 3)
        if not message:
            self._shut_down()
        leash, *own = handles
        pid = os.fork()
        if pid == 0:
            self._become_child(leash, own)
        for handle in own:
            os.close(handle)
        self._leashes[pid] = socket.socket(fileno=leash)
        self._selector.register(leash, selectors.EVENT_READ, lambda: self._kill(pid))

    def _become_child(self, leash: int, own: list[int]) -> NoReturn:
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.dup2(leash, sys.stdout.fileno())
            os.dup2(leash, sys.stderr.fileno())
            # The handles arrived in rising order, so none is replaced before it is moved.
            for place, handle in enumerate(own, CHANNEL_FD):
                os.dup2(handle, place)
            os.closerange(CHANNEL_FD + len(own), os.sysconf("SC_OPEN_MAX"))
            faulthandler.enable(all_threads=False)
            channel = Channel(CHANNEL_FD)
            channel.receive_files()
            confine(channel.files.values(), with_gpu=channel.may_use_gpu)
            self._serve(channel)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def _kill(self, pid: int) -> None:
        self._selector.unregister(self._leashes[pid])
        os.kill(pid, signal.SIGKILL)

    def _reap(self) -> None:
        self._exits.recv(4096)
        for pid in list(self._leashes):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            with self._leashes.pop(pid) as leash, suppress(OSError):
                if leash in self._selector.get_map():
                    self._selector.unregister(leash)
                leash.sendall(EXIT_CODE_MARK + b"%d" % os.waitstatus_to_exitcode(status))

    def _shut_down(self) -> NoReturn:
        for pid in self._leashes:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        os._exit(0)


def main(control_fd: str, module_name: str, *arguments: str) -> NoReturn:
    # A service manager signals every process at once, but only the worker knows when it is done.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.disable()  # What is loaded stays, so looking for garbage in it only delays the start.
    module = importlib.import_module(module_name)
    module.prepare(*arguments)
    gc.freeze()  # A collection in the child would otherwise copy every page that holds an object.
    gc.enable()
    Forker(socket.socket(fileno=int(control_fd)), module.serve).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
