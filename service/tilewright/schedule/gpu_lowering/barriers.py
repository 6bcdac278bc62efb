"""Puts a barrier wherever one thread may touch what another has written, or write what it read."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import gpu
from tilewright.ir.analysis.alias import accesses, may_share_root
from tilewright.ir.analysis.backing import root
from tilewright.ir.edit import before, blocks_of, create, operations
from tilewright.ir.traits import CHOOSING, LOOPS

BARRIERS = {"blocks": "gpu.barrier", "warps": "nvvm.bar.warp.sync"}


@dataclass(frozen=True)
class Touched:
    """Whole buffers: which thread touches which element is not looked at."""

    read: frozenset[ir.Value] = frozenset()
    written: frozenset[ir.Value] = frozenset()

    def __or__(self, other: "Touched") -> "Touched":
        return Touched(self.read | other.read, self.written | other.written)

    def clashes_with(self, other: "Touched") -> bool:
        pairs = (self.written, other.read | other.written), (self.read, other.written)
        return any(may_share_root(a, b) for own, theirs in pairs for a in own for b in theirs)


def place_barriers(loop: ir.Operation) -> None:
    """For a loop of blocks or warps. A warp's next tile may use the buffers of its last one."""
    level = gpu.level_of(loop)
    assert level is not None
    (_through_loop if level == "warps" else _through_regions)(loop, Touched(), BARRIERS[level])


def _touched(op: ir.Operation) -> Touched:
    found = [(root(it.buffer), it) for it in accesses(op) if it.buffer is not None]
    common = [(buffer, it) for buffer, it in found if gpu.PRIVATE not in str(buffer.type)]
    return Touched(
        frozenset(buffer for buffer, it in common if it.reads),
        frozenset(buffer for buffer, it in common if it.writes),
    )


def _through_regions(op: ir.Operation, pending: Touched, barrier: str) -> Touched:
    """`pending` has what was touched since the last barrier. Any region may be skipped."""
    for block in blocks_of(op):
        own = Touched() if gpu.PIPELINED in op.attributes else pending
        for inner in operations(block):
            own = _through(inner, own, barrier)
        pending |= own
    return pending


def _through_loop(loop: ir.Operation, pending: Touched, barrier: str) -> Touched:
    while (more := _through_regions(loop, pending, barrier)) != pending:
        pending = more
    return pending


def _through(op: ir.Operation, pending: Touched, barrier: str) -> Touched:
    if op.name == barrier:
        return Touched()
    if gpu.stages_filled_by(op) > 1:
        # The back end starts each trip of its loop with a barrier, and fills an idle stage.
        return pending | Touched(_touched(op).read)
    if gpu.PIPELINED in op.attributes:
        for copy in (it for it in gpu.statements(op) if gpu.stages_filled_by(it) > 1):
            if pending.clashes_with(_touched(copy)):
                pending = _add_barrier(op, barrier)
    if op.name in LOOPS | CHOOSING and not gpu.level_of(op):
        # Branches between blocks may form a loop too.
        repeats = op.name in LOOPS or any(len(region.blocks) > 1 for region in op.regions)
        return (_through_loop if repeats else _through_regions)(op, pending, barrier)

    if gpu.level_of(op) == "warps":
        place_barriers(op)
    touched = _touched(op)
    return (_add_barrier(op, barrier) if pending.clashes_with(touched) else pending) | touched


def _add_barrier(op: ir.Operation, barrier: str) -> Touched:
    with before(op):
        create(barrier)
    return Touched()
