"""What a workshop does, and how a task's failure gets back to whoever asked for it."""

import dataclasses
import json
import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tilewright.errors import Diagnostic, InputError, InternalError

# Pure functions from bytes to bytes. A confined child can have no other one run.
FUNCTIONS = {"tilewright.pipeline.kernel_tasks:perform"}


class Workshop:
    """This one keeps nothing, and does every task in the caller's thread."""

    def recall(self, key: str) -> bytes | None:
        """What `remember` was given for this key by the same code, if it is still there."""
        return None

    def remember(self, key: str, value: bytes) -> None:
        pass

    def run(self, function: str, tasks: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        """Each task's position and reply, as it is done. Tasks start in the order given.

        The first failure is raised here, and `failed_task` tells whose it is.
        """
        check_function(function)
        for position, task in enumerate(tasks):
            with blaming(position):
                reply = perform(function, task)
            yield position, reply

    def progress(self, fraction: float, message: str) -> None:
        """Tells whoever waits how far the request has come, from 0 to 1."""


def check_function(function: str) -> None:
    if function not in FUNCTIONS:
        raise InternalError(f"{function!r} is not among the functions that a workshop runs")


def perform(function: str, task: bytes) -> bytes:
    reply: bytes = pkgutil.resolve_name(function)(task)
    return reply


@contextmanager
def blaming(position: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        vars(error)["task"] = position
        raise


def failed_task(error: Exception) -> int | None:
    """The position of the task that raised `error` in `Workshop.run`, or that crashed."""
    return vars(error).get("task")


def error_to_json(error: InputError | InternalError) -> str:
    kinds = [kind.__name__ for kind in type(error).__mro__]
    if isinstance(error, InputError):
        diagnostics = [dataclasses.asdict(diagnostic) for diagnostic in error.diagnostics]
        return json.dumps({"kinds": kinds, "diagnostics": diagnostics})
    return json.dumps({"kinds": kinds, "message": str(error)})


def error_from_json(text: str) -> Exception:
    """Of the same class, or of its nearest ancestor that this process has loaded."""
    described = json.loads(text)
    base = InputError if "diagnostics" in described else InternalError
    known = {kind.__name__: kind for kind in _family(base)}
    kind = next((known[name] for name in described["kinds"] if name in known), base)
    error = kind.__new__(kind)  # A subclass may take other arguments.
    if isinstance(error, InputError):
        InputError.__init__(error, (Diagnostic(**it) for it in described["diagnostics"]))
    else:
        error.args = (described["message"],)
    return error


def _family(kind: type[Exception]) -> Iterator[type[Exception]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _family(subclass)
