"""Work that is done once: memos on disk, and pure tasks that spread over the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tilewright.cache.local import LocalWorkshop
from tilewright.cache.tasks import Workshop, failed_task

__all__ = ["Workshop", "failed_task", "using", "workshop"]

_LOCAL = LocalWorkshop()
_current: ContextVar[Workshop] = ContextVar("workshop", default=_LOCAL)


def workshop() -> Workshop:
    return _current.get()


@contextmanager
def using(other: Workshop) -> Iterator[None]:
    outer = _current.set(other)
    try:
        yield
    finally:
        _current.reset(outer)
