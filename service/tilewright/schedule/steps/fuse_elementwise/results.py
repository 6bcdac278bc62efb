"""Results that nothing uses, such as the positions beside the maxima of an arg-max."""

from iree.compiler import ir

from tilewright.ir.edit import before, clone, defining_op, erase, operations, redirect, users, walk
from tilewright.ir.structured import Structured, make_generic
from tilewright.ir.tags import set_tag, tag_of
from tilewright.ir.traits import is_arithmetic
from tilewright.schedule.steps.shared.producers import sizeless_loops


def drop_unused_results(view: Structured) -> ir.Operation | None:
    """Replaces the op by one with fewer outputs, if the others can be computed without them."""
    op, inputs = view.op, len(view.inputs)
    used = [n for n, result in enumerate(op.results) if users(result)]
    if len(used) in (0, len(op.results)):
        return None
    needed = _needed_values(view, used)
    outputs = [n for n in range(len(op.results)) if view.yielded[n] in needed]
    outputs = [n for n in outputs if n in used or view.arguments[inputs + n] in needed]
    kept = [*range(inputs), *(inputs + n for n in outputs)]
    maps = [view.maps[n] for n in kept]
    if len(kept) == len(view.operands) or sizeless_loops(maps, view.loop_count):
        return None

    def compute(arguments: list[ir.Value]) -> list[ir.Value]:
        mapping = dict(zip((view.arguments[n] for n in kept), arguments, strict=True))
        for inner in operations(view.body)[:-1]:
            if not _is_pure(inner) or not needed.isdisjoint(inner.results):
                clone(inner, mapping)
        return [mapping.get(view.yielded[n], view.yielded[n]) for n in outputs]

    with before(op):
        targets = [view.outputs[n] for n in outputs]
        trimmed = make_generic(
            view.inputs, targets, maps, view.loop_count, view.reduction_loops, compute
        )
    set_tag(trimmed, tag_of(op))
    redirect([op.results[n] for n in outputs], trimmed.results)
    erase(op)
    return trimmed


def _is_pure(op: ir.Operation) -> bool:
    return is_arithmetic(op.name) or op.name in ("linalg.index", "affine.apply")


def _needed_values(view: Structured, used: list[int]) -> set[ir.Value]:
    """What the used results and the body's effects depend on, across iterations too."""
    updates = dict(zip(view.arguments[len(view.inputs) :], view.yielded, strict=True))
    effects = (op for op in operations(view.body)[:-1] if not _is_pure(op))
    pending = [view.yielded[n] for n in used]
    pending += [value for op in effects for nested in walk(op) for value in nested.operands]
    needed: set[ir.Value] = set()
    while pending:
        if (value := pending.pop()) in needed:
            continue
        needed.add(value)
        if value in updates:
            pending.append(updates[value])
        elif (op := defining_op(value)) and op.block == view.body:
            pending += op.operands
    return needed
