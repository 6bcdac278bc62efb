"""Keeps the sets of tensors that may share a buffer small.

That saves copies, and time: MLIR's analysis is cubic in the size of such a set. Where buffers
can be shared after all, `lifetimes` finds that in linear time.
"""

from iree.compiler import ir

from tilewright.ir.bufferization.boundary import TO_TENSOR, to_buffer
from tilewright.ir.bufferization.partial_writes import copy_of
from tilewright.ir.edit import (
    after,
    before,
    body,
    clone,
    create,
    erase,
    made_by,
    operations,
    users,
    uses_of,
    walk,
)
from tilewright.ir.structured import is_structured

MAX_SHARERS = 16
# Ops whose result may take the buffer of an operand: which one.
DESTINATIONS = {"tensor.insert": 1, "tensor.insert_slice": 1, "vector.transfer_write": 1}


def separate_tensors(function: ir.Operation) -> None:
    for name, rewrite in (("linalg.fill", _fill_per_use), ("tensor.empty", _empty_per_use)):
        for op in [op for op in walk(function) if op.name == name and len(op.results)]:
            rewrite(op)
    ops = operations(body(function))
    with before(ops[0]):
        for argument in body(function).arguments:
            _view_per_use(argument)
    for op in ops:
        if op.name in ("arith.constant", "func.call"):
            with after(op):
                for result in op.results:
                    _view_per_use(result)
    _cut_chains(ops)


def _fill_per_use(fill: ir.Operation) -> None:
    """To fill again is cheaper than to copy what was filled."""
    if not made_by(fill.operands[1], "tensor.empty"):
        return
    uses = uses_of(fill.result)
    if len(uses) == 1 and uses[0][0].block == fill.block:
        return
    for user, number in uses:
        if _is_output(user, number):
            with before(user):
                user.operands[number] = clone(fill, {}).result
    if uses and not users(fill.result):
        erase(fill)


def _is_output(op: ir.Operation, operand: int) -> bool:
    return is_structured(op) and operand >= len(op.operands) - len(op.results)


def _empty_per_use(empty: ir.Operation) -> None:
    uses = uses_of(empty.result)
    with before(empty):
        for user, number in uses[1:]:
            user.operands[number] = clone(empty, {}).result


def _view_per_use(tensor: ir.Value) -> None:
    """For a tensor whose buffer is never written, so that its readers cannot conflict."""
    if (
        not isinstance(tensor.type, ir.RankedTensorType)
        or len(uses := uses_of(tensor)) <= MAX_SHARERS
    ):
        return
    buffer = to_buffer(tensor)
    for user, number in uses:
        view = create(TO_TENSOR, [buffer], [tensor.type], restrict=ir.UnitAttr.get())
        user.operands[number] = view.result


def _cut_chains(ops: list[ir.Operation]) -> None:
    """Puts a copy into each long run of updates of one tensor. It goes again if it is needless."""
    lengths: dict[ir.Value, int] = {}
    for op in ops:
        for result in op.results:
            if isinstance(result.type, ir.RankedTensorType) and (
                target := destination_of(result, op)
            ):
                lengths[result] = lengths.get(target, 0) + 1
                if lengths[result] >= MAX_SHARERS:
                    with after(op):
                        copy = copy_of(result)
                    result.replace_all_uses_except(copy.result, copy)


def destination_of(result: ir.OpResult, op: ir.Operation) -> ir.Value | None:
    if is_structured(op) or op.name == "scf.for":
        return op.operands[len(op.operands) - len(op.results) + result.result_number]
    return op.operands[DESTINATIONS[op.name]] if op.name in DESTINATIONS else None
