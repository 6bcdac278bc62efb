"""Parses texts, and runs passes on them, where a crash does no harm.

As a program, it answers on its standard input. To start quickly, it imports nothing of ours.
"""

import base64
import contextlib
import os
import resource
import signal
from multiprocessing.connection import Connection, Pipe
from typing import Any

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

# A line and a column in bytes.
Place = tuple[int, int] | None
# A message and its place, then its notes.
Fault = list[tuple[str, Place]]
# None: MLIR crashed.
Faults = list[Fault] | None
# A text to find the faults of, or the arguments of `transform`. Jobs and answers fit in JSON.
Job = str | dict[str, str]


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


def transform(
    context: ir.Context, passes: str, text: str = "", bytecode: str = ""
) -> dict[str, str]:
    """The module's `text` after the passes, or their `fault`. `bytecode` is in base64."""
    try:
        module = ir.Module.parse(text or base64.b64decode(bytecode), context)
        PassManager.parse(f"builtin.module({passes})", context).run(module.operation)
    except ir.MLIRError as error:
        return {"fault": next((fault.message for fault in error.error_diagnostics), "")}
    return {"text": str(module.operation.get_asm(enable_debug_info=True))}


def answer(job: Job, context: ir.Context) -> Any:
    return faults_of(job, context) if isinstance(job, str) else transform(context, **job)


def _serve(caller: Connection) -> None:
    """Each job gets a fork of this process, which has no threads and stays as it is."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    context = ir.Context()
    context.enable_multithreading(False)
    while True:
        job, seconds = caller.recv()
        receiver, sender = Pipe(duplex=False)
        if (child := os.fork()) == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                signal.setitimer(signal.ITIMER_REAL, seconds)
                sender.send(answer(job, context))
            finally:
                os._exit(0)
        sender.close()
        try:
            found = receiver.recv()
        except EOFError:
            found = None
        receiver.close()
        caller.send(found)
        os.waitpid(child, 0)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(0))
