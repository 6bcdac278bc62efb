"""From a module in any state to object code."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from iree.compiler import ir

from tilewright.backends.cpu import ObjectCode, compile_module
from tilewright.schedule.final_lowering import lowered
from tilewright.targets import Target


def compile_object(
    module: ir.Module, entry: str | None, target: Target, threads: int = 1, *, checked: bool = True
) -> ObjectCode:
    """The module stays as it is. `checked=False` is for measuring what the checks cost."""
    with _no_collections():
        return compile_module(lowered(module, target), entry, target, threads, checked=checked)


@contextmanager
def _no_collections() -> Iterator[None]:
    """LLVM's instructions all live until the end. Taken for old, they cost full collections."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
