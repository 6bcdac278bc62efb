"""What a user is told when a child gives no result."""

import re
import signal
import traceback
from pathlib import Path

from tilewright.errors import InputError, InternalError
from tilewright.jobs.sandbox.supervision import ChildDiedError, ReplyTooLargeError
from tilewright.models import Problem
from tilewright.settings import limits

# What LLVM, C++, libgomp and OpenBLAS print before they abort for want of memory.
_OUT_OF_MEMORY_SIGNS = ("out of memory", "bad_alloc", "memory allocation", "memoryerror")
# The innermost frame that faulthandler prints. MLIR's parser trusts some of what it reads.
_IN_THE_PARSER = re.compile(r'first\):\n  File ".*/reading/parsing\.py", line \d+ in parse\n')


def explain(error: Exception, names: dict[str, str] | None = None) -> Problem:
    return Problem.of(_blame(error), names)


def _blame(error: Exception) -> InputError | InternalError:
    match error:
        case InputError() | InternalError():
            return error
        case TimeoutError():
            return _past_limit("took more seconds", "timeout_s", "look for an endless loop")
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


def _blame_death(death: ChildDiedError) -> InputError | InternalError:
    if death.exit_code is None:
        return InternalError("the compiler's process was killed")
    # Only the kernel's out-of-memory killer sends SIGKILL to a child that is still wanted.
    was_killed = death.exit_code == -signal.SIGKILL
    if was_killed or any(sign in death.stderr.lower() for sign in _OUT_OF_MEMORY_SIGNS):
        return _out_of_memory()
    if _IN_THE_PARSER.search(death.stderr):
        hint = "look for a malformed attribute or type; cut the text down to find the op"
        return InputError.at("ir", f"MLIR's parser crashed on this text\n{hint}")
    if death.exit_code < 0:
        return InternalError(f"the compiler crashed: {signal.strsignal(-death.exit_code)}")
    return InternalError(f"the compiler exited with status {death.exit_code}")


def _out_of_memory() -> InputError:
    return _past_limit("needs more bytes of memory", "max_memory_bytes", "use smaller buffers")


def _past_limit(what: str, limit: str, hint: str) -> InputError:
    message = f"the request {what} than {limits().describe(limit)}\n{hint}, or raise the limit"
    return InputError.at("request", message)
