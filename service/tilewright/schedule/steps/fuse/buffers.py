"""Who writes a buffer before an op, who reads it afterwards, and which views are the same."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.affine import Affine, has_own_loops
from tilewright.ir.analysis.alias import all_users, box, is_local, may_overlap, own_accesses
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ancestors, body, defining_op, holder_in, owner_op, terminator
from tilewright.ir.structured import Structured, is_structured, structured
from tilewright.ir.traits import MEMREF_RESHAPES, READERS, VIEWS, WRITERS
from tilewright.ir.types import shape_of
from tilewright.ir.views import groups_of

DESCRIBERS = (VIEWS - {"bufferization.to_tensor"}) | {"memref.dim", "memref.dealloc"}
ACCESSORS = READERS | WRITERS | {"memref.copy"}


@dataclass(frozen=True)
class Place:
    """Equal places are the same elements in the same order, whatever their unit dimensions."""

    base: ir.Value
    offsets: tuple[Affine, ...]
    sizes: tuple[Affine, ...]


def place_of(view: ir.Value, bounds: Bounds) -> Place:
    while (
        (op := defining_op(view)) and op.name in MEMREF_RESHAPES and _moves_only_units(op, bounds)
    ):
        view = op.operands[0]
    found = box(view, bounds)
    return Place(found.base, tuple(found.offsets), tuple(found.sizes))


def long_dimensions(view: ir.Value, bounds: Bounds) -> list[int]:
    """Those whose size is not 1. They correspond between all the views of one place."""
    return [d for d, size in enumerate(bounds.sizes(view)) if size != 1]


def _moves_only_units(reshape: ir.Operation, bounds: Bounds) -> bool:
    narrow, wide = reshape.operands[0], reshape.result
    if reshape.name == "memref.collapse_shape":
        narrow, wide = wide, narrow
    long = set(long_dimensions(wide, bounds))
    counts = [len(long.intersection(group)) for group in groups_of(reshape)]
    kept = long_dimensions(narrow, bounds)
    return counts == [int(d in kept) for d in range(len(counts))]


def overwrites(view: Structured, operand: int) -> bool:
    """Whether the op sets each element of the operand without looking at it."""
    is_output = operand >= len(view.inputs)
    return (
        is_output
        and not view.is_read(operand)
        and not view.carried_loops
        and is_covering(view, operand)
    )


def is_covering(view: Structured, operand: int) -> bool:
    """Whether each dimension of the operand is a unit one, or has a loop to itself."""
    shape = shape_of(view.operands[operand].type)
    dimensions = zip(view.maps[operand], shape, strict=True)
    return has_own_loops(index for index, size in dimensions if index != 0 or size != 1)


def _compare(left: ir.Operation, right: ir.Operation) -> int:
    return 0 if left == right else -1 if left.is_before_in_block(right) else 1


program_order = functools.cmp_to_key(_compare)


def last_writer(buffer: ir.Value, reader: ir.Operation, bounds: Bounds) -> ir.Operation | None:
    """The last op before the reader, in its block, that writes the buffer or holds a write."""
    touching = (user for user in all_users(root(buffer)) if user.name not in DESCRIBERS)
    placed = ((user, top) for user in touching if (top := holder_in(reader.block, user)))
    earlier = [
        (top, user)
        for user, top in placed
        if _compare(top, reader) < 0 and _may_write(user, buffer)
    ]
    for top, user in sorted(earlier, key=lambda pair: program_order(pair[0]), reverse=True):
        written = (access.buffer for access in own_accesses(user) if access.writes)
        if any(other is not None and may_overlap(other, buffer, bounds) for other in written):
            return top
    return None


def _may_write(op: ir.Operation, buffer: ir.Value) -> bool:
    """A quick test that spares a full look at each of the many ops that may share an input."""
    if not is_structured(op):
        return op.name not in READERS
    outputs = list(op.operands)[-len(terminator(body(op)).operands) :]
    return any(root(output) == root(buffer) for output in outputs)


def is_unread_after(buffer: ir.Value, group: Collection[ir.Operation], last: ir.Operation) -> bool:
    """Whether nothing sees what a group of ops, which ends with `last`, leaves in the buffer."""
    storage = root(buffer)
    if not is_local(storage):
        return False
    others = [op for op in all_users(storage) if op.name not in DESCRIBERS and op not in group]
    if not others:
        return True
    # Where the buffer outlives the block, the next trip of a loop could read it.
    if owner_op(storage).block != last.block:
        return False
    if not all(is_structured(op) or op.name in ACCESSORS for op in others):
        return False
    later = [top for op in others if (top := holder_in(last.block, op)) and _compare(last, top) < 0]
    return not later or _only_overwrites(min(later, key=program_order), storage)


def _only_overwrites(op: ir.Operation, storage: ir.Value) -> bool:
    view = structured(op)
    if view is None or any(op in ancestors(user) for user in all_users(storage)):
        return False
    numbers = [n for n, operand in enumerate(view.operands) if root(operand) == storage]
    return all(view.operands[n] == storage and overwrites(view, n) for n in numbers)
