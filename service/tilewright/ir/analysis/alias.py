"""Which buffers may share memory, and which ones an op reads and writes."""

import itertools
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.affine import Affine
from tilewright.ir.analysis import flow
from tilewright.ir.analysis.backing import Backing, backings, root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import body, defining_op, made_by, owner_op, users, walk
from tilewright.ir.entry import calls_of
from tilewright.ir.structured import structured
from tilewright.ir.tags import retag, tag_of
from tilewright.ir.traits import (
    ALLOCATIONS,
    CARRYING,
    DESCRIBING,
    READERS,
    SAME_INDICES,
    VIEWS,
    WRITERS,
)
from tilewright.ir.types import is_memref, is_tensor
from tilewright.ir.views import Slice, slice_of

TOUCH_NOTHING = (
    (VIEWS - {"bufferization.to_tensor", "memref.reshape"})
    | DESCRIBING
    | CARRYING
    | {"arith.select"}
)


@dataclass(frozen=True)
class Box:
    """A view as a block of `base`, which is its root unless a reshape or strides lie between."""

    base: ir.Value
    offsets: list[Affine]
    sizes: list[Affine]


@dataclass(frozen=True)
class Access:
    op: ir.Operation
    # None: a call, which may touch any global.
    buffer: ir.Value | None
    reads: bool
    writes: bool


def all_users(buffer: ir.Value) -> list[ir.Operation]:
    """The users of a buffer and of its views, each view before its own users."""
    found = []
    for op in dict.fromkeys(users(buffer)):
        found.append(op)
        if op.name in VIEWS:
            found += all_users(op.results[0])
    return found


def box(value: ir.Value, bounds: Bounds) -> Box:
    sizes = bounds.sizes(value)
    offsets = [Affine.of(0)] * len(sizes)
    while op := defining_op(value):
        if op.name == "memref.subview":
            view = slice_of(op)
            if not view.keeps_rank or any(bounds.of(stride) != 1 for stride in view.strides):
                break
            offsets = [a + bounds.of(b) for a, b in zip(offsets, view.offsets, strict=True)]
        elif op.name not in SAME_INDICES or not ir.ShapedType(op.operands[0].type).has_rank:
            break
        value = op.operands[0]
    return Box(value, offsets, sizes)


def same_view(left: ir.Value, right: ir.Value, bounds: Bounds) -> bool:
    """Whether both surely name the same elements by the same indices."""
    if left == right:
        return True
    first, second = box(left, bounds), box(right, bounds)
    if (first.offsets, first.sizes) != (second.offsets, second.sizes):
        return False
    return first.base == second.base or _same_slice(first.base, second.base, bounds)


def _same_slice(left: ir.Value, right: ir.Value, bounds: Bounds) -> bool:
    """Two subviews that drop dimensions or take strides, but in the same way."""
    first, second = _subview_of(left), _subview_of(right)
    if first is None or second is None or left.type != right.type:
        return False
    numbers = [
        [bounds.of(number) for number in (*view.offsets, *view.sizes, *view.strides)]
        for view in (first, second)
    ]
    return numbers[0] == numbers[1] and same_view(first.source, second.source, bounds)


def _subview_of(value: ir.Value) -> Slice | None:
    return slice_of(op) if (op := made_by(value, "memref.subview")) else None


def _hulls(value: ir.Value, bounds: Bounds) -> list[Box]:
    """Blocks that hold the view: its own box, then those around its base, such as a row."""
    hulls = [box(value, bounds)]
    while view := _subview_of(hulls[-1].base):
        strides = [bounds.of(stride).constant or 0 for stride in view.strides]
        if min(strides, default=1) < 1:
            break
        source = box(view.source, bounds)
        offsets = [a + bounds.of(b) for a, b in zip(source.offsets, view.offsets, strict=True)]
        sizes = [(bounds.of(n) - 1) * step + 1 for n, step in zip(view.sizes, strides, strict=True)]
        hulls.append(Box(source.base, offsets, sizes))
    return hulls


def may_overlap(left: ir.Value | None, right: ir.Value | None, bounds: Bounds) -> bool:
    """For one set of values of the loop indices around both; not across iterations."""
    if left is None or right is None:
        return not any(value is not None and _is_always(value, "local") for value in (left, right))
    if not _may_share_at_once(left, right, set()):
        return False
    if not all(ir.ShapedType(value.type).has_rank for value in (left, right)):
        return True
    pairs = itertools.product(_hulls(left, bounds), _hulls(right, bounds))
    return not any(_are_apart(first, second, bounds) for first, second in pairs)


def _may_share_at_once(
    left: ir.Value, right: ir.Value, seen: set[tuple[ir.Value, ir.Value]]
) -> bool:
    """Two buffers that a loop or a branch hands on together are apart if they are on each way in.

    That holds for two that take turns, though each of them is either.
    """
    if not may_share_root(left, right):
        return False
    pair = root(left), root(right)
    if pair in seen:
        return False
    first, second = (value.owner for value in pair)
    if pair[0] == pair[1] or type(first) is not type(second) or first != second:
        return True
    lefts, rights = map(flow.choices, pair)
    if lefts is None or rights is None:
        return True
    seen.add(pair)
    return any(_may_share_at_once(*way, seen) for way in zip(lefts, rights, strict=True))


def _are_apart(first: Box, second: Box, bounds: Bounds) -> bool:
    if first.base != second.base or _is_reinterpreted(first.base):
        return False
    return any(
        bounds.proves(a.offsets[d] + a.sizes[d] <= b.offsets[d])
        for a, b in ((first, second), (second, first))
        for d in range(len(first.sizes))
    )


def may_share_root(left: ir.Value, right: ir.Value) -> bool:
    if root(left) == root(right):
        return True
    return any(_may_be_one(*pair) for pair in itertools.product(backings(left), backings(right)))


def _may_be_one(left: Backing, right: Backing) -> bool:
    if left == right:
        return True
    kinds = {_kind(left.value), _kind(right.value)}
    if "unknown" in kinds:
        return True
    if kinds == {"global"}:
        return owner_op(left.value).attributes["name"] == owner_op(right.value).attributes["name"]
    return kinds <= {"shared argument", "global"}


def _is_always(value: ir.Value, *kinds: str) -> bool:
    return all(_kind(backing.value) in kinds for backing in backings(value))


def is_exclusive(value: ir.Value) -> bool:
    """Whether a root shares memory with no other root whose backing is known."""
    return _kind(value) in ("local", "argument")


def is_local(value: ir.Value) -> bool:
    return made_by(value, *ALLOCATIONS) is not None


def _kind(value: ir.Value) -> str:
    op = owner_op(value)
    if is_local(value):
        return "local"
    if op.name == "memref.get_global":
        return "global"
    if is_tensor(value):
        # What still is a tensor is never written.
        return "tensor"
    if op.name == "func.func" and value in list(body(op).arguments):
        shared = ir.BlockArgument(value).arg_number in _shared_arguments(op)
        return "shared argument" if shared else "argument"
    return "unknown"


def _shared_arguments(function: ir.Operation) -> tuple[int, ...]:
    """The arguments that some call may make overlap each other or a global.

    A kernel's caller may not: the kernel refuses an output that overlaps another argument.
    """
    if (known := tag_of(function).shared_arguments) is not None:
        return known
    # The worst case stands while we look, which ends the search in a recursive function.
    retag(function, shared_arguments=tuple(range(len(body(function).arguments))))
    shared: set[int] = set()
    for call in calls_of(function):
        buffers = [(n, value) for n, value in enumerate(call.operands) if is_memref(value)]
        shared |= {n for n, value in buffers if not _is_always(value, "local", "argument")}
        for (m, left), (n, right) in itertools.combinations(buffers, 2):
            if may_share_root(left, right):
                shared |= {m, n}
    retag(function, shared_arguments=tuple(sorted(shared)))
    return tuple(sorted(shared))


def _is_reinterpreted(value: ir.Value) -> bool:
    """Whether the user chose the strides, so that two indices may name one element."""
    while (op := defining_op(value)) and op.name in VIEWS:
        if op.name == "memref.reinterpret_cast":
            return True
        value = op.operands[0]
    return False


def accesses(op: ir.Operation) -> list[Access]:
    """All that the op and the ops inside it may do to memory."""
    return [access for nested in walk(op) for access in own_accesses(nested)]


def own_accesses(op: ir.Operation) -> list[Access]:
    name = op.name
    buffers = [operand for operand in op.operands if is_memref(operand)]
    if name == "func.call":
        return [Access(op, buffer, reads=True, writes=True) for buffer in (*buffers, None)]
    if not buffers or name in TOUCH_NOTHING:
        return []
    if view := structured(op):
        return [
            Access(op, operand, view.is_read(n), writes=n >= len(view.inputs))
            for n, operand in enumerate(view.operands)
            if is_memref(operand)
        ]
    if name == "memref.copy":
        return [Access(op, buffers[0], True, False), Access(op, buffers[1], False, True)]
    only_reads = name in READERS or name == "bufferization.to_tensor"
    return [Access(op, buffer, name not in WRITERS, not only_reads) for buffer in buffers]
