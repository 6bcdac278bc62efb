"""Frees, at the end of each trip, the buffers that a loop has made and does not carry on.

No buffer can be stored in memory, so nothing else can lead to them.
"""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.flattening import Unranked, assemble
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.instructions import LLValue
from tilewright.backends.llvm.memory import heap
from tilewright.backends.llvm.memory.buffers import Buffer


def mark(emitter: Emitter, loop: ir.Operation) -> LLValue | None:
    """To be taken before the loop. None if it frees all that it allocates."""
    return (
        heap.last_generation(emitter) if emitter.module_builder.lifetimes.may_leak(loop) else None
    )


def sweep(
    emitter: Emitter, since: LLValue | None, types: Sequence[ir.Type], carried: Values
) -> None:
    if since is None:
        return
    values = assemble(emitter, types, carried)
    ranked = [value.buffer if isinstance(value, Unranked) else value for value in values]
    heap.release_since(emitter, since, [value for value in ranked if isinstance(value, Buffer)])
