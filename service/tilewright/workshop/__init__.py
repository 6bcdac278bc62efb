"""Work that is done once: memos on disk, and pure tasks that spread over the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tilewright.workshop.local import LocalWorkshop
from tilewright.workshop.tasks import Workshop, failed_task

__all__ = ["Workshop", "current", "failed_task", "using"]

_LOCAL = LocalWorkshop()
_current: ContextVar[Workshop] = ContextVar("workshop", default=_LOCAL)


def current() -> Workshop:
    return _current.get()


@contextmanager
def using(other: Workshop) -> Iterator[None]:
    outer = _current.set(other)
    try:
        yield
    finally:
        _current.reset(outer)
