"""Keeps a vector in registers between a write and the read or write that follows it."""

from iree.compiler import ir

from tilewright.ir.analysis.alias import accesses
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import erase, operations, replace
from tilewright.ir.traits import READ, WRITE
from tilewright.schedule.cleanups.transfers import Transfer, transfer

# Looking further back costs time, and a vector would not stay in registers that long.
MAX_OPEN_WRITES = 8


def forward_transfers(ops: list[ir.Operation]) -> bool:
    blocks = dict.fromkeys(op.block for op in ops if op.name in (READ, WRITE))
    bounds = Bounds()
    found = [_scan(block, bounds) for block in blocks]
    for reads, _ in found:
        for read, write in reads:
            replace(read, [write.operands[0]])
    for _, overwritten in found:
        for write in overwritten:
            erase(write)
    return any(reads or overwritten for reads, overwritten in found)


def _scan(
    block: ir.Block, bounds: Bounds
) -> tuple[list[tuple[ir.Operation, ir.Operation]], list[ir.Operation]]:
    """Reads with the write that they repeat, and writes that are overwritten unread."""
    reads, overwritten = [], []
    # Writes whose values are still in memory, and whether anything may have read them there.
    open_writes: dict[Transfer, bool] = {}
    for op in operations(block):
        current = transfer(op, bounds)
        earlier = next((w for w in open_writes if current and w.place == current.place), None)
        if current and earlier and not current.is_write:
            reads.append((op, earlier.op))
            continue
        if earlier and not open_writes[earlier]:
            overwritten.append(earlier.op)
        for access in accesses(op) if open_writes else ():
            for write in [w for w in open_writes if w.clashes_with(access, bounds)]:
                open_writes[write] = True
                if access.writes:
                    del open_writes[write]
        if current and current.is_write:
            open_writes = dict(list(open_writes.items())[-MAX_OPEN_WRITES:]) | {current: False}
    return reads, overwritten
