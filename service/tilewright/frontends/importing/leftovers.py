"""Rewrites what the passes leave in a dialect of their own, and their needless assertions."""

from collections.abc import Callable, Sequence

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Extent, projection
from tilewright.ir.edit import (
    add_block,
    before,
    body,
    clone_body,
    create,
    defining_op,
    erase,
    inside,
    integers,
    replace,
    users,
    walk,
)
from tilewright.ir.structured import make_generic
from tilewright.ir.types import element_type, shape_of

# The passes stop at the reciprocal of zero or of NaN, where ONNX and PyTorch give a value.
RECIPROCAL_CHECK = '"unimplemented: tensor with zero element"'


def expand(module: ir.Module) -> None:
    with module.context:
        for op in [op for op in walk(module.operation) if op.name in EXPANSIONS]:
            with before(op):
                EXPANSIONS[op.name](op)


def _assertion(op: ir.Operation) -> None:
    if str(op.attributes["msg"]) == RECIPROCAL_CHECK:
        comparison = defining_op(op.operands[0])
        erase(op)
        if comparison is not None and not users(comparison.result):
            erase(comparison)


def _scan(op: ir.Operation) -> None:
    """Each pass combines elements that are twice as far apart, and has no loop to carry."""
    if not ir.BoolAttr(op.attributes["inclusive"]).value or users(op.results[1]):
        return
    dimension = ir.IntegerAttr(op.attributes["dimension"]).value
    values, output = op.operands[0], op.operands[1]
    if (size := shape_of(values.type)[dimension]) is not None:
        for power in range(max(size - 1, 0).bit_length()):
            values = _combined(op, values, output, dimension, build.index(2**power))
    else:
        last = build.maximum(Affine.of(Extent(values, dimension)) - 1, 0)
        wide = create("arith.index_cast", [last], [ir.IntegerType.get_signless(64)]).result
        zeros = create("math.ctlz", [wide], [wide.type]).result
        passes = 64 - Affine.of(create("arith.index_cast", [zeros], [last.type]).result)

        def one_pass(power: ir.Value, carried: ir.Value) -> ir.Value:
            distance = build.binary("arith.shli", build.index(1), power)
            return _combined(op, carried, output, dimension, distance)

        values = _loop(build.index(passes), values, one_pass)
    replace(op, [values, op.operands[2]])


def _combined(
    scan: ir.Operation, values: ir.Value, output: ir.Value, dimension: int, distance: ir.Value
) -> ir.Value:
    rank = len(shape_of(values.type))

    def combine(elements: Sequence[ir.Value]) -> list[ir.Value]:
        indices: list[ir.Value] = [
            create("linalg.index", [], [distance.type], dim=build.integer_attribute(loop)).result
            for loop in range(rank)
        ]
        has_partner = build.compare("sge", indices[dimension], distance)
        partner = build.binary("arith.subi", indices[dimension], distance)
        indices[dimension] = build.binary("arith.maxsi", partner, build.index(0))
        both = _apply(scan, _extract(values, indices), elements[0])
        return [create("arith.select", [has_partner, both, elements[0]], [both.type]).result]

    return make_generic([values], [output], [projection(range(rank))] * 2, rank, [], combine).result


def _scatter(op: ir.Operation) -> None:
    """Element by element and in order, since indices may repeat."""
    updates, indices, original = op.operands
    rank, sizes = len(shape_of(original.type)), shape_of(updates.type)

    def update(point: list[ir.Value], tensor: ir.Value) -> ir.Value:
        row, *within = point
        place = [build.index(0)] * (rank - len(within)) + within
        for column, dimension in enumerate(integers(op, "dimension_map")):
            number = _extract(indices, [row, build.index(column)])
            start = create("arith.index_cast", [number], [row.type]).result
            place[dimension] = build.binary("arith.addi", start, place[dimension])
        element = _apply(op, _extract(updates, point), _extract(tensor, place))
        return create("tensor.insert", [element, tensor, *place], [tensor.type]).result

    def nest(point: list[ir.Value], tensor: ir.Value) -> ir.Value:
        if len(point) == len(sizes):
            return update(point, tensor)
        size = sizes[len(point)]
        if size == 1:
            return nest([*point, build.index(0)], tensor)
        trips = build.index(Affine.of(Extent(updates, len(point))) if size is None else size)
        return _loop(trips, tensor, lambda index, carried: nest([*point, index], carried))

    replace(op, [nest([], original)])


def _loop(
    trips: ir.Value, initial: ir.Value, step: Callable[[ir.Value, ir.Value], ir.Value]
) -> ir.Value:
    bounds = [build.index(0), trips, build.index(1)]
    loop = create("scf.for", [*bounds, initial], [initial.type], regions=1)
    block = add_block(loop, [trips.type, initial.type])
    with inside(block):
        create("scf.yield", [step(*block.arguments)])
    return loop.result


def _extract(tensor: ir.Value, indices: Sequence[ir.Value]) -> ir.Value:
    return create("tensor.extract", [tensor, *indices], [element_type(tensor.type)]).result


def _apply(op: ir.Operation, *operands: ir.Value) -> ir.Value:
    """What the op's body makes of the operands."""
    return clone_body(body(op), dict(zip(body(op).arguments, operands, strict=True)))[0]


EXPANSIONS = {"cf.assert": _assertion, "tm_tensor.scan": _scan, "tm_tensor.scatter": _scatter}
