"""The loops whose tiles go to a GPU's blocks, warps and threads, and the memory of each level."""

import math
from collections.abc import Sequence
from typing import Literal

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ancestors, body, defining_op, made_by, owner_op, walk
from tilewright.ir.structured import is_structured
from tilewright.ir.traits import ALLOCATIONS, MEMREF_RESHAPES, SAME_INDICES
from tilewright.ir.types import element_bytes, layout_of, shape_of
from tilewright.ir.views import ranges_of, slice_of

Level = Literal["blocks", "warps", "threads"]
MAPPINGS: dict[Level, str] = {
    "blocks": "#gpu.block",
    "warps": "#gpu.warp",
    "threads": "#gpu.thread",
}
WORKGROUP, PRIVATE = "#gpu.address_space<workgroup>", "#gpu.address_space<private>"
WARP, MOST_THREADS, MOST_BLOCKS, MOST_DIMENSIONS = 32, 1024, 2**31 - 1, 10
# The widest access of one thread. Every buffer starts at a multiple of it.
ACCESS_BYTES = 16

# On a loop of blocks: the threads of each. On a workgroup buffer: how many tiles it holds.
THREADS, STAGES = "tilewright.threads", "tilewright.stages"
# On a structured op: the threads of a warp share it.
BY_WARP = "tilewright.warp"
# On a serial loop: its copies into buffers with stages run ahead.
PIPELINED = "tilewright.pipelined"


def level_of(op: ir.Operation) -> Level | None:
    if op.name != "scf.forall" or "mapping" not in op.attributes:
        return None
    mapping = str(op.attributes["mapping"])
    return next((level for level, name in MAPPINGS.items() if f"[{name}<" in mapping), None)


def scope_of(op: ir.Operation) -> Level | None:
    """The level of the innermost mapped loop around the op."""
    return next(filter(None, map(level_of, ancestors(op))), None)


def block_loop_of(op: ir.Operation) -> ir.Operation | None:
    return next((around for around in ancestors(op) if level_of(around) == "blocks"), None)


def mapped_loop(level: Level, stops: Sequence[build.Index], steps: Sequence[int]) -> ir.Operation:
    """An empty `scf.forall` from 0. Its last index varies fastest."""
    loop = build.forall([0] * len(stops), stops, steps)
    names = [f"{MAPPINGS[level]}<linear_dim_{n}>" for n in reversed(range(len(stops)))]
    loop.attributes["mapping"] = ir.ArrayAttr.get([ir.Attribute.parse(name) for name in names])
    return loop


def most_trips(loop: ir.Operation, bounds: Bounds) -> list[int] | None:
    """Along each index of a mapped loop. None unless all have constant bounds and steps."""
    trips = []
    for span in ranges_of(loop):
        length = bounds.most(bounds.of(span.stop) - bounds.of(span.start))
        step = bounds.of(span.step).constant
        if length is None or not step:
            return None
        trips.append(max(-(-length // step), 0))
    return trips


def number_on(op: ir.Operation, name: str) -> int | None:
    return ir.IntegerAttr(op.attributes[name]).value if name in op.attributes else None


def threads_of(blocks: ir.Operation, bounds: Bounds) -> int:
    """Unless the loop says, a block has a thread or a warp for each tile of its widest loop."""
    if (given := number_on(blocks, THREADS)) is not None:
        return given
    wanted = [
        math.prod(most_trips(op, bounds) or ()) * (WARP if level_of(op) == "warps" else 1)
        for op in walk(blocks)
        if level_of(op) and scope_of(op) == "blocks"
    ]
    return min(max(-(-max(wanted, default=1) // WARP), 1) * WARP, MOST_THREADS)


def byte_count(type_: ir.Type) -> int:
    """Of a row-major buffer of static size, as it lies among others."""
    size = math.prod(size or 0 for size in shape_of(type_)) * element_bytes(type_)
    return -(-size // ACCESS_BYTES) * ACCESS_BYTES


def shared_bytes(blocks: ir.Operation) -> int:
    """Of the buffers that ask for workgroup memory. A block's others go there or in registers."""
    return sum(
        byte_count(op.result.type) * (number_on(op, STAGES) or 1)
        for op in walk(blocks)
        if op.name in ALLOCATIONS and WORKGROUP in str(op.result.type)
    )


def is_shared(root: ir.Value) -> bool:
    op = made_by(root, *ALLOCATIONS)
    return op is not None and scope_of(op) in ("blocks", "warps")


def alignment_of(view: ir.Value, bounds: Bounds) -> int:
    """The bytes, up to ACCESS_BYTES, of which the first element's address is a multiple."""
    op, width = defining_op(view), element_bytes(view.type)
    if op is None:
        is_argument = owner_op(view).name == "func.func"
        return ACCESS_BYTES if is_argument else width
    if op.name in (*ALLOCATIONS, "memref.get_global", "arith.constant"):
        return ACCESS_BYTES if _starts_at_zero(view.type) else width
    if op.name in SAME_INDICES | MEMREF_RESHAPES:
        return alignment_of(op.operands[0], bounds)
    if op.name != "memref.subview":
        return width
    part = slice_of(op)
    shifts = (
        bounds.multiple_of(bounds.of(offset)) * (stride or 1) * width
        for offset, stride in zip(part.offsets, layout_of(part.source.type)[0], strict=True)
    )
    return math.gcd(alignment_of(part.source, bounds), *shifts)


def _starts_at_zero(type_: ir.Type) -> bool:
    return not isinstance(type_, ir.MemRefType) or layout_of(type_)[1] == 0


def row_alignment(view: ir.Value, dimension: int, bounds: Bounds) -> int:
    """The same for the start of every row along a dimension. 0 if rows have gaps."""
    strides, _ = layout_of(view.type)
    if strides[dimension] != 1:
        return 0
    others = (
        (stride or 1) * element_bytes(view.type)
        for d, stride in enumerate(strides)
        if d != dimension and bounds.most(bounds.size(view, d)) != 1
    )
    return math.gcd(alignment_of(view, bounds), *others)


def statements(op: ir.Operation) -> list[ir.Operation]:
    """The ops of a loop's body, without the terminator."""
    return [each.operation for each in body(op).operations][:-1]


def stages_filled_by(op: ir.Operation) -> int:
    """Above 1 for a copy of a pipelined loop that runs ahead."""
    if op.parent is None or PIPELINED not in op.parent.attributes or not is_structured(op):
        return 1
    target = defining_op(root(op.operands[len(op.operands) - 1]))
    return (number_on(target, STAGES) if target is not None else None) or 1
