"""Each intermediate lives from its first use to its last, and is overwritten in place if it can be.

MLIR's own deallocation would free the returned buffers too.
"""

import dataclasses
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.bufferization.boundary import to_buffer
from tilewright.ir.edit import (
    after,
    before,
    blocks_of,
    erase,
    holder_in,
    owner_op,
    replace,
    users,
    walk,
)
from tilewright.ir.structured import Structured, structured
from tilewright.ir.tags import tag_of
from tilewright.ir.traits import YIELDS
from tilewright.ir.types import is_memref, is_tensor, shape_of


@dataclass
class Lifetime:
    """In positions of ops in the buffer's own block, one for each use of it or of a view of it."""

    uses: list[int]
    first: int
    # None: it leaves the block, and is not ours to free.
    last: int | None


def manage_lifetimes(function: ir.Operation, buffers: list[ir.Value]) -> None:
    _resolve_sizes(function, set(buffers))
    ops = walk(function)
    positions = {op: number for number, op in enumerate(ops)}
    lifetimes = {buffer: _lifetime(buffer, positions) for buffer in buffers}
    bounds = Bounds()
    needless = []
    for now, op in enumerate(ops):
        if (view := structured(op)) and (source := _overwritable(view, now, lifetimes, bounds)):
            target = view.outputs[0]
            lifetimes[source] = dataclasses.replace(
                lifetimes.pop(target), first=lifetimes[source].first
            )
            target.replace_all_uses_with(source)
            needless.append(owner_op(target))
            if op.name == "linalg.copy" and tag_of(op).helper:
                needless.append(op)
    for buffer, lifetime in lifetimes.items():
        if is_memref(buffer) and lifetime.uses:
            owner_op(buffer).move_before(ops[lifetime.first])
        if lifetime.last is not None:
            with after(ops[lifetime.last]):
                build.dealloc(to_buffer(buffer) if is_tensor(buffer) else buffer)
    for op in needless:
        erase(op)


def _resolve_sizes(function: ir.Operation, buffers: set[ir.Value]) -> None:
    """To ask for a buffer's size is no reason to keep it."""
    for op in [op for op in walk(function) if op.name == "memref.dim"]:
        buffer, bounds = op.operands[0], Bounds()
        dimension = bounds.of(op.operands[1]).constant
        if buffer not in buffers or dimension is None:
            continue
        if 0 <= dimension < len(shape_of(buffer.type)):
            with before(op):
                size = build.index(bounds.size(buffer, dimension))
            replace(op, [size])


def _lifetime(buffer: ir.Value, positions: dict[ir.Operation, int]) -> Lifetime:
    maker = owner_op(buffer)
    views, pending, uses = {buffer}, [buffer], []
    escapes = False
    while pending:
        for user in users(pending.pop()):
            outer = holder_in(maker.block, user)
            is_end = outer is None or (user == outer and _ends_block(user))
            escapes |= is_end or user.name == "memref.dealloc"
            uses.append(positions[outer] if outer else positions[maker] + 1)
            new = set() if is_end else set(_passed_on(user)) - views
            views |= new
            pending += new
    made = positions[maker]
    return Lifetime(uses, min(uses, default=made), None if escapes else max(uses, default=made))


def _ends_block(op: ir.Operation) -> bool:
    return op.name in (*YIELDS, "func.return") or len(op.successors) > 0


def _passed_on(user: ir.Operation) -> list[ir.Value]:
    """The values that may show a buffer that the op uses. A call's tensors are its own."""
    if user.name == "func.call":
        return list(filter(is_memref, user.results))
    if user.name.startswith("linalg."):
        return []
    op = user.parent if user.name in YIELDS and user.parent else user
    blocks = [*blocks_of(op), *op.successors]
    values = [*op.results, *(argument for block in blocks for argument in block.arguments)]
    return [value for value in values if is_memref(value) or is_tensor(value)]


def _overwritable(
    view: Structured, now: int, lifetimes: dict[ir.Value, Lifetime], bounds: Bounds
) -> ir.Value | None:
    """An input that ends in this op, and whose elements it reads just where it writes."""
    if len(view.outputs) != 1 or view.carried_loops or view.is_read(len(view.inputs)):
        return None
    target, target_map = view.outputs[0], view.maps[-1]
    if target not in lifetimes or lifetimes[target].first != now or is_tensor(target):
        return None
    if len(target_map) != view.loop_count or lifetimes[target].uses.count(now) != 1:
        return None
    for source in view.inputs:
        lifetime = lifetimes.get(source)
        if lifetime is None or lifetime.last != now or source.type != target.type:
            continue
        if _is_read_in_windows(source):
            continue
        reads = [m for value, m in zip(view.inputs, view.maps, strict=False) if value == source]
        if reads == [target_map] * lifetime.uses.count(now) and all(
            bounds.size(source, d) == bounds.size(target, d) for d in view.loops
        ):
            return source
    return None


def _is_read_in_windows(buffer: ir.Value) -> bool:
    """Tiles that overlap can each compute their own part only while it is a buffer of its own."""
    for user in users(buffer):
        view = structured(user)
        pairs = zip(view.inputs, view.maps, strict=False) if view else ()
        indices = (index for value, results in pairs if value == buffer for index in results)
        if user.name == "memref.subview" or any(it.loops and it.loop is None for it in indices):
            return True
    return False
