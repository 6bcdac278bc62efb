"""Tiles that do not stay in a core's own cache for as long as they are reused."""

import math
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.bench.advice.loops import is_innermost_loop, trips_around
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import defining_op, operand_groups, users
from tilewright.ir.ops.contraction import vector_contraction
from tilewright.ir.structured import structured
from tilewright.ir.tags import position, tag_of
from tilewright.ir.traits import ALLOCATIONS, EXTENSIONS
from tilewright.ir.types import DTYPES, element_bytes, is_memref, shape_of
from tilewright.protocol import Advice
from tilewright.targets import Target

# An element that is multiplied by this many registers can come from further away at no cost.
STREAMED_REGISTERS = 2


def tiles_past_the_cache(
    ops: list[ir.Operation], bounds: Bounds, target: Target
) -> Iterator[Advice]:
    cache = target.l2_bytes
    for op in ops:
        if op.name == "vector.transfer_read":
            size = _reread_bytes(op, bounds, target)
            what = "an operand's block that is read again and again"
        else:
            size, what = _tile_bytes(op, bounds), "one tile of the operands"
        if cache < size < math.inf:
            yield Advice(
                kind="cache",
                message=f"{what} has {size / 1024:,.0f} KiB, more than the {cache // 1024:,} KiB "
                "of the L2 cache; tile with smaller sizes first",
                line=position(op)[0],
            )


def _tile_bytes(op: ir.Operation, bounds: Bounds) -> float:
    """The size of a tiled op's operands, if it uses any element more than once."""
    view = structured(op)
    if view is None or tag_of(op).helper or not trips_around(op, bounds):
        return 0
    used = [set().union(*(result.loops for result in results)) for results in view.maps]
    if all(len(loops) == view.loop_count for loops in used):
        return 0
    return sum(_bytes(operand, bounds) for operand in view.operands if is_memref(operand))


def _reread_bytes(read: ir.Operation, bounds: Bounds, target: Target) -> float:
    """What a read in an innermost loop goes through before it comes back to the same place."""
    if read.parent is None or not is_innermost_loop(read.parent):
        return 0
    if _products_per_element(read.result) >= STREAMED_REGISTERS * target.lanes:
        return 0
    [memref], indices, *_ = operand_groups(read)
    moving = _inputs([memref, *indices])
    size = float(_bytes(read.result, bounds))
    for index, trips in trips_around(read, bounds).items():
        if index in moving:
            size *= trips
        elif trips > 1:
            return min(size, _bytes(root(memref), bounds))
    return 0


def _products_per_element(vector: ir.Value) -> int:
    """In the contraction that takes the vector, extended or not; 1 if there is none."""
    for user in users(vector):
        if user.name in EXTENSIONS:
            return _products_per_element(user.result)
        if user.name == "vector.contract":
            products = math.prod(vector_contraction(user).sizes)
            return products // math.prod(ir.VectorType(vector.type).shape)
    return 1


def _inputs(values: list[ir.Value]) -> set[ir.Value]:
    """The values that these are computed from. An allocation is always the same place."""
    found, pending = set(values), list(values)
    while pending:
        op = defining_op(pending.pop())
        if op is not None and op.name not in ALLOCATIONS:
            new = set(op.operands) - found
            found |= new
            pending += new
    return found


def _bytes(shaped: ir.Value, bounds: Bounds) -> float:
    type_ = ir.ShapedType(shaped.type)
    if not type_.has_rank or str(type_.element_type) not in DTYPES:
        return math.inf
    sizes = [bounds.most(bounds.size(shaped, d)) for d in range(len(shape_of(shaped.type)))]
    count = math.prod(math.inf if size is None else size for size in sizes)
    return count * element_bytes(shaped.type)
