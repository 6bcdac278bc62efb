"""Parses texts, and runs passes on them, where a crash does no harm.

As a program, it answers on its standard input. To start quickly, it imports nothing of ours
unless a job names it.
"""

import base64
import contextlib
import importlib
import os
import resource
import signal
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

# A line and a column in bytes.
Place = tuple[int, int] | None
# A message and its place, then its notes.
Fault = list[tuple[str, Place]]
# None: MLIR crashed.
Faults = list[Fault] | None
# A text to find the faults of, or the arguments of `transform` or of `interpret`.
# Jobs and answers fit in JSON.
Job = str | dict[str, str]
# Remarks by which a script tells of an op that it works on, and that it has come one op further.
COUNT, STAGE = "tilewright: count", "tilewright: stage"
NO_REASON = "it failed, and MLIR gives no reason: look at its sizes, orders and operands"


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


def interpret(context: ir.Context, interpreter: str, text: str, server: str = "") -> dict[str, Any]:
    """`text` holds the payload's module, then the script's. Returns `stages` and a `fault`.

    A stage has the payload's `text` if that changed. A fault is messages with their locations.
    `server` names the module whose `Server` applies the ops that the interpreter lacks.
    """
    root = ir.Module.parse(text, context)
    calls = importlib.import_module(server).Server(root) if server else None
    stages: list[dict[str, Any]] = [{"count": 0, "remarks": []}]

    def payload() -> str:
        options = dict.fromkeys(["enable_debug_info", "use_local_scope", "assume_verified"], True)
        module = root.body.operations[0].operation
        return str(module.get_asm(print_generic_op_form=True, **options))

    def watch(diagnostic: ir.Diagnostic) -> bool:
        if calls and (remarks := calls.answer(diagnostic.message)) is not None:
            stages[-1]["remarks"] += [(remark, "") for remark in remarks]
        elif diagnostic.message == COUNT:
            stages[-1]["count"] += 1
        elif diagnostic.message != STAGE:
            stages[-1]["remarks"].append((diagnostic.message, str(diagnostic.location)))
        else:
            if (now := payload()) != texts[-1]:
                texts.append(now)
                stages[-1]["text"] = now
            stages.append({"count": 0, "remarks": []})
        return True

    texts = [payload()]
    fault: list[tuple[str, str]] = []
    try:
        with context.attach_diagnostic_handler(watch):
            PassManager.parse(f"builtin.module({interpreter})", context).run(root.operation)
    except ir.MLIRError as error:
        parts = (part for it in error.error_diagnostics[:1] for part in (it, *it.notes))
        fault = [(part.message, str(part.location)) for part in parts]
        # Some ops give the reason for their failure as a remark.
        fault = fault or stages[-1]["remarks"][-1:] or [(NO_REASON, "")]
        fault = calls.explain(fault) if calls else fault
    for position, stage in enumerate(stages):
        if "text" in stage and (faults := parse(stage["text"], context)[1]):
            return {"stages": stages[:position], "fault": [(f"invalid IR: {faults[0][0][0]}", "")]}
    return {"stages": stages[:-1], "fault": fault}


def answer(job: Job, context: ir.Context) -> Any:
    if isinstance(job, str):
        return faults_of(job, context)
    return interpret(context, **job) if "interpreter" in job else transform(context, **job)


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
        # While it waits for an answer, the caller says nothing unless it ends.
        if caller in wait([receiver, caller]):
            os.kill(child, signal.SIGKILL)
            return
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
