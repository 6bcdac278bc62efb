"""Takes out of an op what it computes from one loop's index alone, as a resizing does."""

import math

from iree.compiler import ir

from tilewright.graph.invariants import read_instead
from tilewright.graph.nodes import fixed_ops
from tilewright.ir import build, storage
from tilewright.ir.affine import projection
from tilewright.ir.edit import before, body, clone, defining_op, operations, users
from tilewright.ir.structured import Structured, index_dimension, make_generic, structured
from tilewright.ir.traits import DIVISIONS, is_arithmetic
from tilewright.ir.types import is_float

# A table pays once each of its entries is used this often.
FEWEST_USES = 16
LARGEST_I32 = (1 << 31) - 1


def tabulate_index_work(function: ir.Operation) -> None:
    fixed = fixed_ops(function)
    for op in operations(body(function)):
        view = None if op in fixed else structured(op)
        if view is None or view.carried_loops:
            continue
        sizes = [size or 0 for size in view.static_sizes()]
        for loop in {index_dimension(index) for index in view.index_ops()}:
            if math.prod(sizes) >= FEWEST_USES * sizes[loop]:
                view = _tabulate(view, loop, sizes[loop])


def _tabulate(view: Structured, loop: int, size: int) -> Structured:
    work, literals = _work_on(loop, view)
    costly: set[ir.Operation] = set()
    for op in work:
        is_slow = op.name in DIVISIONS or any(is_float(value.type) for value in op.results)
        if is_slow or not costly.isdisjoint(map(defining_op, op.operands)):
            costly.add(op)
    needed = [it for op in work if op in costly for it in op.results if set(users(it)) - costly]
    if not needed:
        return view
    spent = set(costly)
    for op in reversed([*literals, *work]):
        if all(spent.issuperset(users(result)) for result in op.results):
            spent.add(op)

    def entries(_: list[ir.Value]) -> list[ir.Value]:
        mapping: dict[ir.Value, ir.Value] = {}
        for op in (*literals, *work):
            if (copy := clone(op, mapping)).name == "linalg.index":
                copy.attributes["dim"] = build.integer_attribute(0)
        return [_narrowed(mapping[it]) if _is_only_an_index(it) else mapping[it] for it in needed]

    with before(view.op):
        i32 = ir.IntegerType.get_signless(32)
        blanks = [storage.empty([size], i32 if _is_only_an_index(it) else it.type) for it in needed]
        tables = make_generic([], blanks, [projection([0])] * len(needed), 1, [], entries)
    by_value: dict[ir.Value, ir.Value] = dict(zip(needed, tables.results, strict=True))
    return read_instead(view, by_value, projection([loop]), spent)


def _work_on(loop: int, view: Structured) -> tuple[list[ir.Operation], list[ir.Operation]]:
    """The body's arithmetic on that index and literals alone; and that on literals alone."""
    work: list[ir.Operation] = []
    literals: list[ir.Operation] = []
    for op in operations(view.body)[:-1]:
        makers = [defining_op(value) for value in op.operands]
        others = (it for it in makers if it is None or (it not in work and it not in literals))
        if op.name == "linalg.index" and index_dimension(op) == loop:
            work.append(op)
        elif is_arithmetic(op.name) and all(it and it.name == "arith.constant" for it in others):
            (work if any(it and it in work for it in makers) else literals).append(op)
    return work, literals


def _is_only_an_index(value: ir.Value) -> bool:
    """Into tensors whose sizes fit 32 bits."""
    return isinstance(value.type, ir.IndexType) and all(
        op.name == "tensor.extract" and max(ir.ShapedType(op.operands[0].type).shape) < LARGEST_I32
        for op in users(value)
    )


def _narrowed(index: ir.Value) -> ir.Value:
    """What was out of bounds stays so."""
    clamped = build.binary("arith.maxsi", index, build.index(-LARGEST_I32))
    clamped = build.binary("arith.minsi", clamped, build.index(LARGEST_I32))
    return build.index_cast(clamped, ir.IntegerType.get_signless(32))
