"""`linalg.softmax` as structured ops."""

import math

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import projection
from tilewright.ir.edit import before, create, replace
from tilewright.ir.storage import Scratch, sizes_of, written
from tilewright.ir.structured import BodyBuilder, make_fill, make_generic
from tilewright.ir.tags import name_part
from tilewright.ir.types import element_type, is_tensor

PART_NAMES = ("max_fill", "max", "exp", "sum_fill", "sum", "divide")


def decompose_softmax(op: ir.Operation) -> list[ir.Operation]:
    """Replaces the op, and returns its parts: fill, max, exp, fill, sum, divide."""
    source, output = op.operands
    element = element_type(source.type)
    axis = ir.IntegerAttr(op.attributes["dimension"]).value
    sizes = sizes_of(source)
    others = [loop for loop in range(len(sizes)) if loop != axis]
    each, row = projection(range(len(sizes))), projection(others)
    scratch = Scratch(is_tensor(source))
    parts: list[ir.Operation] = []

    def reduce(values: ir.Value, combiner: str, start: float) -> ir.Value:
        rows = scratch.new([sizes[loop] for loop in others], element)
        fill = make_fill(build.constant(start, element), rows)
        reduction = make_generic(
            [values],
            [written(fill)],
            [each, row],
            len(sizes),
            [axis],
            lambda arguments: [build.binary(combiner, *arguments)],
        )
        parts.extend([fill, reduction])
        return written(reduction)

    def combine(values: ir.Value, rows: ir.Value, body: BodyBuilder) -> ir.Value:
        parts.append(
            make_generic([values, rows], [output], [each, row, each], len(sizes), [], body)
        )
        return written(parts[-1])

    with before(op):
        # A NaN that the maximum skips still reaches the whole row, through the sum.
        largest = reduce(source, "arith.maxnumf", -math.inf)
        powers = combine(source, largest, lambda arguments: [shifted_exp(*arguments[:2])])
        combine(powers, reduce(powers, "arith.addf", 0.0), _quotient)
        scratch.release()
    for part, suffix in zip(parts, PART_NAMES, strict=True):
        name_part(part, suffix, of_whole=True)
    replace(op, list(parts[-1].results))
    return parts


def shifted_exp(score: ir.Value, largest: ir.Value) -> ir.Value:
    return create("math.exp", [build.binary("arith.subf", score, largest)], [score.type]).result


def _quotient(arguments: list[ir.Value]) -> list[ir.Value]:
    """The sum lies between 1 and the row's length, so it has a reciprocal, which is faster."""
    power, total = arguments[:2]
    if str(total.type) not in ("f32", "f64"):
        return [build.binary("arith.divf", power, total)]
    reciprocal = build.binary("arith.divf", build.constant(1, total.type), total)
    return [build.binary("arith.mulf", power, reciprocal)]
