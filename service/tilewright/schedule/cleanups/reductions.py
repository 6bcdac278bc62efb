"""Moves a reduction across lanes out of its loop."""

import math

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.body import COMBINING_KINDS, identity
from tilewright.ir.edit import before, body, owner_op, remap_operands, terminator, users
from tilewright.ir.tags import hand_over
from tilewright.ir.traits import SERIAL_LOOPS
from tilewright.ir.types import element_type, is_float, shape_of
from tilewright.schedule.cleanups.loops import carry, initial_values

RESHAPES = ("vector.broadcast", "vector.extract", "vector.from_elements", "vector.shape_cast")


def widen_reductions(ops: list[ir.Operation]) -> bool:
    """A loop then combines whole vectors, and reduces across lanes once, when it has ended."""
    paths = [
        (op, *found)
        for op in ops
        if op.name == "vector.multi_reduction" and (found := _accumulator_path(op))
    ]
    for reduction, number, path in paths:
        _widen(reduction, number, path)
    return bool(paths)


def _accumulator_path(reduction: ir.Operation) -> tuple[int, list[ir.Operation]] | None:
    """Which carried value only this reduction updates, and the ops from it to the yield."""
    loop = reduction.parent
    if loop is None or loop.name not in SERIAL_LOOPS:
        return None
    for number, argument in enumerate(list(body(loop).arguments)[1:]):
        path: list[ir.Operation] = []
        value: ir.Value = argument
        while len(next_ops := users(value)) == 1 and next_ops[0].parent == loop:
            op = next_ops[0]
            if op == terminator(body(loop)):
                is_closed = reduction in path and op.operands[number] == value
                if is_closed and all(map(_keeps_elements, set(path) - {reduction})):
                    return number, path
                break
            if (op == reduction and op.operands[1] != value) or len(op.results) != 1:
                break
            path.append(op)
            value = op.result
    return None


def _keeps_elements(op: ir.Operation) -> bool:
    """Between a scalar and the vector of that one element."""
    return (
        op.name in RESHAPES
        and len(op.operands) == 1
        and all(math.prod(filter(None, shape_of(v.type))) == 1 for v in (op.operands[0], op.result))
    )


def _widen(reduction: ir.Operation, number: int, path: list[ir.Operation]) -> None:
    loop, terms = reduction.parent, reduction.operands[0]
    assert loop is not None
    kind = str(reduction.attributes["kind"]).removesuffix(">").partition("<")[2]
    with before(loop):
        start = build.constant(identity(kind, element_type(terms.type)), terms.type)
    with before(reduction):
        combined = build.binary(_combining_op(kind, terms.type), start, terms)
    hand_over(reduction, owner_op(combined))
    loop, carried = carry(loop, start, combined)
    owner_op(combined).operands[0] = carried
    narrow = body(loop).arguments[number + 1]
    terminator(body(loop)).operands[number] = narrow
    for op in reversed(path):
        op.move_after(loop)
    loop.results[number].replace_all_uses_with(path[-1].result)
    remap_operands(path[0], {narrow: initial_values(loop)[number]})
    reduction.operands[0] = loop.results[len(loop.results) - 1]


def _combining_op(kind: str, type_: ir.Type) -> str:
    names = [name for name, known in COMBINING_KINDS.items() if known == kind]
    return next(name for name in names if name.endswith("f") == is_float(type_))
