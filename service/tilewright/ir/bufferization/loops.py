"""Replaces buffers that loops and branches pass along by ones that stand outside them.

Later analyses then see each buffer's root, and a loop leaves no buffer behind on each trip.
"""

from iree.compiler import ir

from tilewright.ir import storage
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, owner_op, terminator, users, walk
from tilewright.ir.structured import is_structured, make_copy
from tilewright.ir.types import is_memref


def resolve_carried_buffers(function: ir.Operation, own: set[ir.Value]) -> None:
    """`own` holds the buffers that bufferization allocated."""
    for op in reversed(walk(function)):
        if op.name == "scf.for":
            _resolve_loop(op, own)
        elif op.name == "scf.if" and any(map(is_memref, op.results)):
            _resolve_branches(op, own)


def _resolve_loop(loop: ir.Operation, own: set[ir.Value]) -> None:
    last = terminator(body(loop))
    for number, result in enumerate(loop.results):
        start, carried = loop.operands[3 + number], body(loop).arguments[1 + number]
        yielded = last.operands[number]
        if not is_memref(result):
            continue
        if yielded != carried:
            is_new = root(yielded) in own and owner_op(root(yielded)).block == body(loop)
            if not (is_new and start in own and _ends_in(start, loop)):
                continue
            if not _keeps_sizes(start, carried, yielded):
                continue
            with before(last):
                storage.helper(make_copy(yielded, carried))
        carried.replace_all_uses_with(start)
        result.replace_all_uses_with(start)
        last.operands[number] = carried


def _ends_in(buffer: ir.Value, loop: ir.Operation) -> bool:
    """Whether nothing but one of the loop's arguments needs the buffer from there on."""
    others = users(buffer)
    others.remove(loop)
    return owner_op(buffer).block == loop.block and all(
        (is_structured(user) or user.name in ("memref.copy", "memref.store"))
        and user.block == loop.block
        and user.is_before_in_block(loop)
        for user in others
    )


def _keeps_sizes(start: ir.Value, carried: ir.Value, yielded: ir.Value) -> bool:
    bounds = Bounds()
    return isinstance(start.type, ir.MemRefType) and all(
        bounds.size(yielded, d) in (bounds.size(start, d), bounds.size(carried, d))
        for d in range(start.type.rank)
    )


def _resolve_branches(branches: ir.Operation, own: set[ir.Value]) -> None:
    yields = [terminator(body(branches, region)).operands for region in (0, 1)]
    for result, *choices in zip(branches.results, *yields, strict=True):
        if is_memref(result) and choices[0] == choices[1]:
            result.replace_all_uses_with(choices[0])
        for buffer in own.intersection(map(root, choices)):
            allocation = owner_op(buffer)
            if allocation.parent == branches and not len(allocation.operands):
                allocation.move_before(branches)
