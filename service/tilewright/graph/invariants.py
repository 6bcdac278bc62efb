"""Takes out of an elementwise op what it computes from weights alone, as a batch norm does."""

from iree.compiler import ir

from tilewright.graph.nodes import fixed_ops
from tilewright.ir import storage
from tilewright.ir.affine import Map, projection
from tilewright.ir.edit import before, body, clone, defining_op, operations, replace, users
from tilewright.ir.structured import Structured, make_generic, structured
from tilewright.ir.traits import DIVISIONS, is_arithmetic
from tilewright.ir.types import is_tensor, shape_of


def split_off_constant_work(function: ir.Operation) -> None:
    fixed = fixed_ops(function)
    for op in operations(body(function)):
        view = None if op in fixed else structured(op)
        if view is None or view.carried_loops:
            continue
        weights = [
            number
            for number, value in enumerate(view.inputs)
            if is_tensor(value) and (maker := defining_op(value)) and maker in fixed
        ]
        for results in dict.fromkeys(view.maps[number] for number in weights):
            alike = [number for number in weights if view.maps[number] == results]
            view = _split(view, alike, results, fixed)


def _split(
    view: Structured, inputs: list[int], results: Map, fixed: set[ir.Operation]
) -> Structured:
    """The work on these inputs, which have one map, becomes an op before this one."""
    if len({tuple(shape_of(view.inputs[number].type)) for number in inputs}) != 1:
        return view
    moved, literals = _work_on({view.arguments[number] for number in inputs}, view, fixed)
    needed = [
        result for op in moved for result in op.results if set(users(result)).difference(moved)
    ]
    if not needed:
        return view
    sources = [view.inputs[number] for number in inputs]
    rank, count = len(results), len(view.inputs)

    def first_part(arguments: list[ir.Value]) -> list[ir.Value]:
        mapping = dict(zip((view.arguments[n] for n in inputs), arguments, strict=False))
        for op in (*literals, *moved):
            clone(op, mapping)
        return [mapping[value] for value in needed]

    def second_part(arguments: list[ir.Value]) -> list[ir.Value]:
        old = [*view.arguments[:count], *needed, *view.arguments[count:]]
        mapping = dict(zip(old, arguments, strict=True))
        for op in operations(view.body)[:-1]:
            if op not in moved:
                clone(op, mapping)
        return [mapping.get(value, value) for value in view.yielded]

    with before(view.op):
        outputs = [storage.empty(storage.sizes_of(sources[0]), value.type) for value in needed]
        maps = [projection(range(rank))] * (len(sources) + len(outputs))
        first = make_generic(sources, outputs, maps, rank, [], first_part)
        maps = [*view.maps[:count], *[results] * len(needed), *view.maps[count:]]
        operands = [*view.inputs, *first.results]
        second = make_generic(operands, view.outputs, maps, view.loop_count, [], second_part)
    replace(view.op, list(second.results))
    return structured(second) or view


def _work_on(
    weights: set[ir.Value], view: Structured, fixed: set[ir.Operation]
) -> tuple[list[ir.Operation], list[ir.Operation]]:
    """The body's arithmetic on these values and literals alone; and that on literals alone."""
    moved: list[ir.Operation] = []
    literals: list[ir.Operation] = []
    for op in operations(view.body)[:-1]:
        others = (defining_op(value) for value in op.operands if value not in weights)
        is_known = all(it is not None and (it in fixed or it in literals) for it in others)
        # To read a narrow weight and widen it is faster than to read a wide one.
        widens = op.name.startswith(("arith.ext", "arith.sitofp", "arith.uitofp", "arith.index"))
        # A division could fault on an element of the weight that the op never reads.
        if not is_known or not is_arithmetic(op.name) or op.name in DIVISIONS:
            continue
        if weights.isdisjoint(op.operands):
            literals.append(op)
        elif not widens:
            moved.append(op)
            weights = weights | set(op.results)
    return moved, literals
