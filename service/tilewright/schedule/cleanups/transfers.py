"""The place in memory that a vector transfer touches."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import Access, box, may_overlap
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import made_by, operand_groups
from tilewright.ir.traits import POISON, READ, WRITE
from tilewright.ir.types import is_memref


@dataclass(frozen=True)
class Place:
    """Two transfers with equal places move the same elements through the same lanes."""

    base: ir.Value
    indices: tuple[Affine, ...]
    layout: str
    # Empty, or the one mask.
    mask: tuple[ir.Value, ...]


@dataclass(frozen=True)
class Transfer:
    op: ir.Operation
    buffer: ir.Value
    place: Place

    @property
    def is_write(self) -> bool:
        return self.op.name == WRITE

    def clashes_with(self, access: Access, bounds: Bounds) -> bool:
        return access.op != self.op and may_overlap(self.buffer, access.buffer, bounds)


def transfer(op: ir.Operation, bounds: Bounds) -> Transfer | None:
    """None also for a transfer whose lanes past the edge hold a value that matters."""
    if op.name not in (READ, WRITE) or (op.parent and op.parent.name == "vector.mask"):
        return None
    if op.name == READ:
        (buffer,), indices, (padding,), mask = operand_groups(op)
        vector: ir.Value = op.result
        if mask and not made_by(padding, POISON):
            return None
    else:
        (vector,), (buffer,), indices, mask = operand_groups(op)
    if not is_memref(buffer) or "false" in str(op.attributes["in_bounds"]):
        return None
    block = box(buffer, bounds)
    starts = (
        offset + bounds.of(index) for offset, index in zip(block.offsets, indices, strict=True)
    )
    layout = f"{vector.type} {op.attributes['permutation_map']}"
    return Transfer(op, buffer, Place(block.base, tuple(starts), layout, tuple(mask)))
