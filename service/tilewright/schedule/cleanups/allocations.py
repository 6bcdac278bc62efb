"""Moves scratch buffers out of loops, and removes those that nothing reads."""

from iree.compiler import ir

from tilewright.ir.analysis.alias import all_users, is_local
from tilewright.ir.analysis.backing import root
from tilewright.ir.edit import erase, holder_in, is_defined_inside, users
from tilewright.ir.traits import ALLOCATIONS, BOOKKEEPING, HANDING_ON, SERIAL_LOOPS, VIEWS, WRITE
from tilewright.ir.types import is_memref


def hoist_allocations(ops: list[ir.Operation]) -> bool:
    """A buffer stays inside a parallel loop, where each thread needs its own."""
    changed = False
    for allocation in (op for op in ops if op.name in ALLOCATIONS):
        while (loop := _loop_to_leave(allocation)) is not None:
            allocation.move_before(loop)
            for release in _releases(allocation):
                release.move_after(loop)
            changed = True
    return changed


def _loop_to_leave(allocation: ir.Operation) -> ir.Operation | None:
    loop = allocation.parent
    if loop is None or loop.name not in SERIAL_LOOPS:
        return None
    if any(is_defined_inside(size, loop) for size in allocation.operands):
        return None
    uses = all_users(allocation.result)
    if allocation.name == "memref.alloc" and not _is_released_last(allocation, uses):
        return None
    return None if any(map(_hands_on, uses)) else loop


def _is_released_last(allocation: ir.Operation, uses: list[ir.Operation]) -> bool:
    """Moving the release would otherwise hide a use after free."""
    releases = [op for op in uses if op.name == "memref.dealloc"]
    if len(releases) != 1 or releases != _releases(allocation):
        return False
    release, loop = releases[0], allocation.parent
    return release.parent == loop and all(
        op == release or (holder_in(release.block, op) or op).is_before_in_block(release)
        for op in uses
    )


def _releases(allocation: ir.Operation) -> list[ir.Operation]:
    return [op for op in users(allocation.result) if op.name == "memref.dealloc"]


def _hands_on(op: ir.Operation) -> bool:
    makes_alias = op.name not in VIEWS and any(map(is_memref, op.results))
    return makes_alias or op.name in HANDING_ON or op.name == "bufferization.to_tensor"


def drop_unread_buffers(ops: list[ir.Operation]) -> bool:
    """What is left of a temporary once its reads have been forwarded."""
    written = (root(op.operands[1]) for op in ops if op.name == WRITE)
    unread = [buffer for buffer in dict.fromkeys(written) if _is_only_written(buffer)]
    for buffer in unread:
        for op in reversed(all_users(buffer)):
            if op.name == WRITE:
                erase(op)
    return bool(unread)


def _is_only_written(buffer: ir.Value) -> bool:
    return is_local(buffer) and all(op.name in (WRITE, *BOOKKEEPING) for op in all_users(buffer))
