"""Keeps a loop's accumulators in registers, as values that the loop carries."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable

from iree.compiler import ir

from tilewright.ir.analysis.alias import Access, accesses
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ancestors, body, is_defined_inside
from tilewright.ir.traits import READ, SERIAL_LOOPS, WRITE
from tilewright.schedule.cleanups.loops import carry, runs_at_least_once
from tilewright.schedule.cleanups.speculation import guard_if_idle
from tilewright.schedule.cleanups.transfers import transfer


def hoist_accumulators(ops: list[ir.Operation]) -> bool:
    """Moves a read before its loop and the write of the same place behind it."""
    bounds = Bounds()
    touched = functools.cache(accesses)
    pairs = defaultdict(list)
    for write in (op for op in ops if op.name == WRITE):
        if write.parent and (read := _read_to_hoist(write, touched, bounds)):
            pairs[write.parent].append((read, write))
    # A loop that makes no trip touches no memory, and so must not what leaves it.
    for loop in [loop for loop in pairs if not runs_at_least_once(loop, bounds)]:
        guard_if_idle(loop)
    for read, write in itertools.chain(*pairs.values()):
        _hoist(read, write)
    return bool(pairs)


def _read_to_hoist(
    write: ir.Operation, touched: Callable[[ir.Operation], list[Access]], bounds: Bounds
) -> ir.Operation | None:
    loop = write.parent
    if loop is None or loop.name not in SERIAL_LOOPS or _varies(list(write.operands)[1:], loop):
        return None
    written = transfer(write, bounds)
    if written is None or (len(loop.results) and not runs_at_least_once(loop, bounds)):
        return None
    if bounds.progression(body(loop).arguments[0]) is None:
        return None
    clashing = (access.op for access in touched(loop) if written.clashes_with(access, bounds))
    others = list(itertools.islice(clashing, 2))
    if len(others) != 1 or others[0].name != READ or others[0].parent != loop:
        return None
    read = transfer(others[0], bounds)
    if read is None or read.place != written.place or _varies(list(read.op.operands), loop):
        return None
    return read.op if read.op.is_before_in_block(write) else None


def _varies(values: list[ir.Value], loop: ir.Operation) -> bool:
    return any(is_defined_inside(value, loop) for value in values)


def _hoist(read: ir.Operation, write: ir.Operation) -> None:
    loop = write.parent
    assert loop is not None
    read.move_before(loop)
    loop, carried = carry(loop, read.result, write.operands[0])
    for use in list(read.result.uses):
        if loop in ancestors(use.owner.operation):
            use.owner.operands[use.operand_number] = carried
    write.move_after(loop)
    write.operands[0] = loop.results[len(loop.results) - 1]
