"""Parses texts where a crash does no harm. As a program, it answers on its standard input.

It imports nothing of Tilewright, so that it starts quickly.
"""

import contextlib
import os
import resource
import signal
from multiprocessing.connection import Connection, Pipe

from iree.compiler import ir

# A line and a column in bytes.
Place = tuple[int, int] | None
# A message and its place, then its notes.
Fault = list[tuple[str, Place]]
# None: MLIR crashed.
Faults = list[Fault] | None


def place_of(location: ir.Location) -> Place:
    return (location.start_line, location.start_col) if location.is_a_file() else None


def parse(text: str, context: ir.Context) -> tuple[ir.Module | None, Faults]:
    """Parses and verifies."""
    # What belongs to other dialects is refused later, where we can name the op that uses it.
    context.allow_unregistered_dialects = True
    try:
        return ir.Module.parse(text, context), []
    except ir.MLIRError as error:
        parts = ([fault, *fault.notes] for fault in error.error_diagnostics)
        return None, [[(n.message, place_of(n.location)) for n in part] for part in parts] or None
    except (MemoryError, UnicodeDecodeError):  # MLIR took stray memory for a string.
        return None, None


def faults_of(text: str, context: ir.Context) -> Faults:
    module, faults = parse(text, context)
    if module is not None:
        module.operation.get_asm(binary=True, large_elements_limit=1, large_resource_limit=1)
    return faults


def _serve(caller: Connection) -> None:
    """Each text gets a fork of this process, which has no threads and stays as it is."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    context = ir.Context()
    context.enable_multithreading(False)
    while True:
        text, seconds = caller.recv()
        receiver, sender = Pipe(duplex=False)
        if (child := os.fork()) == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                signal.setitimer(signal.ITIMER_REAL, seconds)
                sender.send(faults_of(text, context))
            finally:
                os._exit(0)
        sender.close()
        try:
            faults = receiver.recv()
        except EOFError:
            faults = None
        receiver.close()
        caller.send(faults)
        os.waitpid(child, 0)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(0))
