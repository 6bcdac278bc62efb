"""A process that does tasks for a Python caller.

It is spawned, since the caller may have threads, and runs this file, never the caller's script.
"""

import os
import pkgutil
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from tilewright.errors import InputError, InternalError
from tilewright.settings import limits, variable
from tilewright.workshop.tasks import Workshop, error_from_json, error_to_json

_REPLY, _ERROR = b"r", b"e"
_PROGRAM = f"import sys, {__name__} as helpers; helpers.serve(sys.argv[1])"


class Helper:
    def __init__(self, function: str) -> None:
        self._connection, theirs = Pipe()
        in_force = {variable(name): str(value) for name, value in limits()}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, function],
                env=os.environ | in_force | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                process_group=0,  # Out of the reach of Ctrl-C.
            )

    def wait_until_ready(self) -> bool:
        """False if it could not start. The caller's own thread then does the work."""
        with suppress(EOFError, OSError):
            return self._connection.recv_bytes() == _REPLY
        return False

    def perform(self, task: bytes) -> bytes:
        try:
            self._connection.send_bytes(task)
            answer = self._connection.recv_bytes()
        except (EOFError, OSError):
            code = self._process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise InternalError(f"the compiler crashed: {cause}") from None
        if answer.startswith(_ERROR):
            raise error_from_json(answer.removeprefix(_ERROR).decode())
        return answer.removeprefix(_REPLY)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._connection.close()


def serve(function: str) -> None:
    from tilewright.workshop import using  # Deferred: that module imports this one.

    perform = pkgutil.resolve_name(function)
    with Connection(0) as connection, using(Workshop()), suppress(EOFError, ConnectionError):
        connection.send_bytes(_REPLY)
        while True:
            task = connection.recv_bytes()
            try:
                answer = _REPLY + perform(task)
            except (InputError, InternalError) as error:
                answer = _ERROR + error_to_json(error).encode()
            except Exception:
                answer = _ERROR + error_to_json(InternalError(traceback.format_exc())).encode()
            connection.send_bytes(answer)
