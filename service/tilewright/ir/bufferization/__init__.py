"""Puts a function's body on buffers. Its signature stays; tensors remain only at the boundary.

Afterwards no tensor argument is written, and each tensor result is a whole buffer of its own,
which the caller frees.
"""

from iree.compiler import ir

from tilewright.ir.bufferization.boundary import close_boundary, is_boundary, touches_tensors
from tilewright.ir.bufferization.copies import structure_copies
from tilewright.ir.bufferization.insertions import keep_slices_as_views
from tilewright.ir.bufferization.lifetimes import manage_lifetimes
from tilewright.ir.bufferization.loops import resolve_carried_buffers
from tilewright.ir.bufferization.one_shot import one_shot_bufferize
from tilewright.ir.bufferization.partial_writes import keep_unwritten_elements
from tilewright.ir.bufferization.preparation import DECOMPOSITIONS, prepare
from tilewright.ir.bufferization.separation import separate_tensors
from tilewright.ir.edit import operations, symbol_name, walk
from tilewright.ir.entry import callee_name
from tilewright.ir.types import is_tensor

MEMORY_OPS = ("memref.alloc", "memref.copy")
# For the time of the bufferization, on the memory ops that were there before it.
EXISTING = "tilewright.existing"


def needs_bufferizing(function: ir.Operation) -> bool:
    return any(
        op.name in DECOMPOSITIONS or (touches_tensors(op) and not is_boundary(op))
        for op in walk(function)
    )


def bufferize(function: ir.Operation) -> None:
    """Also bufferizes the functions whose tensors it takes over. Handles into their bodies die."""
    pending, seen = [function], {symbol_name(function)}
    while pending:
        current = pending.pop()
        if not needs_bufferizing(current):
            continue
        with current.context, ir.Location.unknown():
            _bufferize(current)
        if callees := _tensor_sources(current) - seen:
            seen |= callees
            siblings = operations(function.block)
            pending += [op for op in siblings if symbol_name(op) in callees]


def _tensor_sources(function: ir.Operation) -> set[str]:
    calls = (op for op in walk(function) if op.name == "func.call")
    return {callee_name(call) for call in calls if any(map(is_tensor, call.results))}


def _bufferize(function: ir.Operation) -> None:
    for op in walk(function):
        if op.name in MEMORY_OPS:
            op.attributes[EXISTING] = ir.UnitAttr.get()
    prepare(function)
    keep_unwritten_elements(function)
    separate_tensors(function)
    keep_slices_as_views(function)
    one_shot_bufferize(function)
    made: dict[str, list[ir.Operation]] = {name: [] for name in MEMORY_OPS}
    for op in walk(function):
        if op.name in MEMORY_OPS and EXISTING in op.attributes:
            del op.attributes[EXISTING]
        elif op.name in MEMORY_OPS:
            made[op.name].append(op)
    buffers: list[ir.Value] = [op.result for op in made["memref.alloc"]]
    resolve_carried_buffers(function, set(buffers))
    structure_copies(made["memref.copy"])
    buffers += close_boundary(function)
    manage_lifetimes(function, buffers)
