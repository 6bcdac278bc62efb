"""Takes out of an elementwise op what it computes from weights alone, as a batch norm does."""

from collections.abc import Container

from iree.compiler import ir

from tilewright.graph.nodes import fixed_ops
from tilewright.ir import build, storage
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
    rank = len(results)

    def first_part(arguments: list[ir.Value]) -> list[ir.Value]:
        mapping = dict(zip((view.arguments[n] for n in inputs), arguments, strict=False))
        for op in (*literals, *moved):
            clone(op, mapping)
        return [mapping[value] for value in needed]

    with before(view.op):
        outputs = [storage.empty(storage.sizes_of(sources[0]), value.type) for value in needed]
        maps = [projection(range(rank))] * (len(sources) + len(outputs))
        first = make_generic(sources, outputs, maps, rank, [], first_part)
    return read_instead(view, dict(zip(needed, first.results, strict=True)), results, moved)


def read_instead(
    view: Structured, tables: dict[ir.Value, ir.Value], place: Map, spent: Container[ir.Operation]
) -> Structured:
    """Replaces the op by one without the `spent` ops, which reads their values from tensors."""
    count = len(view.inputs)

    def rest(arguments: list[ir.Value]) -> list[ir.Value]:
        old = [*view.arguments[:count], *tables, *view.arguments[count:]]
        pairs = zip(old, arguments, strict=True)
        mapping = {it: build.index_cast(new, it.type) for it, new in pairs}
        for op in operations(view.body)[:-1]:
            if op not in spent:
                clone(op, mapping)
        return [mapping.get(value, value) for value in view.yielded]

    maps = [*view.maps[:count], *[place] * len(tables), *view.maps[count:]]
    with before(view.op):
        inputs = [*view.inputs, *tables.values()]
        reader = make_generic(inputs, view.outputs, maps, view.loop_count, [], rest)
    replace(view.op, list(reader.results))
    return structured(reader) or view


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
