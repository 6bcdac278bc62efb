"""Tells whoever watches the clock which phase the work is in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Is given each new phase's name, and "" between phases.
watcher: ContextVar[Callable[[str], None]] = ContextVar("watcher", default=lambda _: None)
_current: ContextVar[str] = ContextVar("phase", default="")


@contextmanager
def entered(name: str) -> Iterator[None]:
    outer = _current.set(name)
    watcher.get()(name)
    try:
        yield
    finally:
        _current.reset(outer)
        watcher.get()(_current.get())
