"""What a user is told when a child gives no result."""

import resource
import signal
import traceback
from pathlib import Path

from tilewright.errors import InputError, InternalError
from tilewright.jobs.sandbox.supervision import (
    ChildDiedError,
    ChildTimeoutError,
    ReplyTooLargeError,
)
from tilewright.protocol import Problem
from tilewright.settings import limits

# What LLVM, C++, libgomp and OpenBLAS print before they abort for want of memory.
_OUT_OF_MEMORY_SIGNS = ("out of memory", "bad_alloc", "memory allocation", "memoryerror")

# A process does these to itself. Any other signal was sent to it.
_CRASHES = {
    signal.SIGSEGV,
    signal.SIGBUS,
    signal.SIGILL,
    signal.SIGFPE,
    signal.SIGABRT,
    signal.SIGTRAP,
}
_WHEN_SLOW = {
    "parse": "send a smaller program",
    "transform": "use fewer steps, or unroll less",
    "compile": "unroll less, or use smaller vectors",
    "verify": "use smaller sizes, look for an endless loop in the program",
    "benchmark": "use smaller sizes, time fewer strategies or for fewer seconds",
}
# Read before a child lowers it to what `max_memory_bytes` allows.
_ADDRESS_SPACE, _ = resource.getrlimit(resource.RLIMIT_AS)


def explain(error: Exception, names: dict[str, str] | None = None) -> Problem:
    return Problem.of(blame(error), names)


def blame(error: Exception) -> InputError | InternalError:
    match error:
        case InputError() | InternalError():
            return error
        case ChildTimeoutError():
            hint = _WHEN_SLOW.get(error.phase, "send less work in one request")
            return _past_limit("took more seconds", "timeout_s", hint, error.phase)
        case MemoryError():
            return _out_of_memory()
        case ReplyTooLargeError():
            return _past_limit("gave more bytes of result", "max_result_bytes", "`emit` less")
        case RecursionError():
            message = "the input nests deeper than the compiler's stack allows\nflatten it"
            return InputError.at("request", message)
        case ChildDiedError():
            return _blame_death(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return InternalError(f"{type(error).__name__} in {frame.name} ({place}): {error}")


def may_be_the_parser(death: ChildDiedError) -> bool:
    """MLIR's parser trusts some of what it reads, in a program or in a strategy's filters."""
    has_crashed = -(death.exit_code or 0) in _CRASHES and not _lacked_memory(death)
    return has_crashed and death.phase in ("", "parse", "transform")


def _lacked_memory(death: ChildDiedError) -> bool:
    return any(sign in death.stderr.lower() for sign in _OUT_OF_MEMORY_SIGNS)


def _blame_death(death: ChildDiedError) -> InputError | InternalError:
    if death.exit_code is None:
        return InternalError("the compiler's process was killed")
    if death.exit_code < 0 and -death.exit_code not in _CRASHES:
        return _killed(-death.exit_code, death)
    if _lacked_memory(death):
        return _out_of_memory()
    if death.exit_code < 0 and death.phase == "parse":
        hint = "look for a malformed attribute or type; cut the text down to find the op"
        return InputError.at("ir", f"MLIR's parser crashed on this text\n{hint}")
    if death.exit_code < 0:
        return InternalError(f"the compiler crashed: {signal.strsignal(-death.exit_code)}")
    last_line = death.stderr.strip().rpartition("\n")[2]
    return InternalError(f"the compiler exited with status {death.exit_code}\n{last_line}".strip())


def _killed(number: int, death: ChildDiedError) -> InternalError:
    if number == signal.SIGKILL and death.memory_ran_out:
        return InternalError(
            f"the machine or its container ran out of memory{_during(death.phase)}, and the system "
            "killed the job\nadd memory, or run fewer jobs at once (TILEWRIGHT_CONCURRENCY)"
        )
    cause = f"signal {number} ({signal.strsignal(number)})"
    return InternalError(f"the job was killed from outside{_during(death.phase)}, by {cause}")


def _out_of_memory() -> InputError:
    bounds = []
    if _ADDRESS_SPACE != resource.RLIM_INFINITY:
        bounds.append(f"the {_ADDRESS_SPACE} that `ulimit -v` allows the whole process")
    if not 0 <= _ADDRESS_SPACE <= limits().max_memory_bytes:
        bounds.append(limits().describe("max_memory_bytes"))
    message = f"the request needs more bytes of memory than {' or '.join(bounds)}"
    return InputError.at("request", f"{message}\nuse smaller buffers, or raise the limit")


def _past_limit(what: str, limit: str, hint: str, phase: str = "") -> InputError:
    stop = f", and was stopped{_during(phase)}" if _during(phase) else ""
    message = f"the request {what} than {limits().describe(limit)}{stop}"
    return InputError.at("request", f"{message}\n{hint}, or raise the limit")


def _during(phase: str) -> str:
    return f" in the {phase} phase" if phase in _WHEN_SLOW else ""
