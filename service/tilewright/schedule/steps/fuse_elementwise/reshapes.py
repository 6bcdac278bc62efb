"""Takes a reshape from between two ops, by collapsing the loops of the one that has more."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import storage
from tilewright.ir.affine import Map, has_own_loops, renumbered
from tilewright.ir.body import is_reorderable
from tilewright.ir.edit import before, erase, owner_op, replace, users
from tilewright.ir.structured import Structured, body_of, make_generic
from tilewright.ir.tags import retag, tag_of
from tilewright.ir.types import shape_of
from tilewright.ir.views import groups_of

Group = tuple[int, ...]


def remove_reshape(
    producer: Structured, reshape: ir.Operation, consumer: Structured, operands: list[int]
) -> ir.Operation:
    """Returns the producer, whose result the consumer then reads as it is."""
    expands = reshape.name == "tensor.expand_shape"
    wide = consumer if expands else producer
    elements = {consumer.maps[n] for n in operands} if expands else {producer.maps[-1]}
    loops = [index.loop for index in next(iter(elements))]
    groups = [tuple(loops[d] or 0 for d in group) for group in groups_of(reshape)]
    is_plain = len(elements) == 1 and all(map(has_own_loops, elements))
    if not is_plain or max(operands) >= len(consumer.inputs) or not _can_collapse(wide, groups):
        raise Refusal(
            f"a {reshape.name} lies before its consumer, and their loops cannot be made to agree",
            "leave it out of `match`, or add `optional: true`",
        )
    if expands:
        _collapse(consumer, groups, {reshape.result: producer.op.result})
        return producer.op
    collapsed = _collapse(producer, groups, {})
    replace(reshape, [collapsed.result])
    for user in users(collapsed.result):
        if user.name == "tensor.expand_shape" and not users(user.result):
            erase(user)
    return collapsed


def _can_collapse(view: Structured, groups: list[Group]) -> bool:
    """Each group's loops are of one kind, and index every operand side by side or not at all."""
    shapes = (shape_of(operand.type) for operand in view.operands)
    if view.index_ops() or any(None in shape for shape in shapes):
        return False
    if any(index.loop is None and index != 0 for results in view.maps for index in results):
        return False
    return all(
        len({loop in view.reduction_loops for loop in group}) == 1
        and sorted(group) == list(group)
        and (not set(group) & set(view.reduction_loops) or is_reorderable(view))
        and all(_runs(results, groups) is not None for results in view.maps)
        for group in groups
    )


def _runs(results: Map, groups: list[Group]) -> list[int] | None:
    """How many dimensions go into each collapsed one. None if a group is torn apart."""
    group_of = {loop: group for group in groups for loop in group}
    loops = [index.loop for index in results]
    runs: list[int] = []
    while (start := sum(runs)) < len(loops):
        loop = loops[start]
        group = group_of.get(loop, (loop,)) if loop is not None else (None,)
        if tuple(loops[start : start + len(group)]) != group:
            return None
        runs.append(len(group))
    return runs


def _collapse(
    view: Structured, groups: list[Group], collapsed: dict[ir.Value, ir.Value]
) -> ir.Operation:
    """Replaces the op. `collapsed` holds operands that exist in the collapsed shape already."""
    absorbed = {loop for group in groups for loop in group[1:]}
    kept = [loop for loop in view.loops if loop not in absorbed]
    runs = [_runs(results, groups) or [] for results in view.maps]
    maps = [
        renumbered(tuple(index for index in results if index.loop not in absorbed), kept)
        for results in view.maps
    ]
    inputs = len(view.inputs)
    with before(view.op):
        operands = [
            collapsed.get(operand) or _collapsed(operand, ranks)
            for operand, ranks in zip(view.operands, runs, strict=True)
        ]
        reductions = [kept.index(loop) for loop in view.reduction_loops if loop in kept]
        op = make_generic(
            operands[:inputs], operands[inputs:], maps, len(kept), reductions, body_of(view)
        )
        results = [
            _expanded(result, old.type, ranks)
            for result, old, ranks in zip(op.results, view.outputs, runs[inputs:], strict=True)
        ]
    retag(op, loops=tag_of(view.op).loops, chain=tag_of(view.op).chain)
    replace(view.op, results)
    return op


def _collapsed(operand: ir.Value, ranks: list[int]) -> ir.Value:
    if max(ranks, default=1) == 1:
        return operand
    collapsed = storage.collapse(operand, ranks)
    return storage.empty_like(collapsed) if owner_op(operand).name == "tensor.empty" else collapsed


def _expanded(result: ir.Value, type_: ir.Type, ranks: list[int]) -> ir.Value:
    if result.type == type_:
        return result
    sizes = iter(ir.ShapedType(type_).shape)
    return storage.expand(result, [[next(sizes) for _ in range(rank)] for rank in ranks])
