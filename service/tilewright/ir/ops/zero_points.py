"""A product of integers with zero points, as a plain one and the sums of its factors.

The sum of (a - p)(b - q) is that of ab, less q times that of a, less p times that of (b - q).
Integers wrap around, so this is exact.
"""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Map, loop_index, projection, renumbered
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import combiner, is_product
from tilewright.ir.edit import before, clone, defining_op, operations, replace
from tilewright.ir.storage import Scratch, written
from tilewright.ir.structured import Structured, make_fill, make_generic
from tilewright.ir.tags import name_part
from tilewright.ir.types import element_type

EXTENSIONS = ("arith.extsi", "arith.extui")


@dataclass(frozen=True)
class Factor:
    extension: ir.Operation
    # Outside of the op.
    zero_point: ir.Value | None

    def widened(self, element: ir.Value) -> ir.Value:
        return clone(self.extension, {self.extension.operands[0]: element}).result


def factors_of(view: Structured) -> tuple[Factor, Factor] | None:
    """None unless it is such a product, with at least one zero point."""
    found = combiner(view, 0) if is_product(view) else None
    product = defining_op(found.term) if found and found.op.name == "arith.addi" else None
    if product is None or product.name != "arith.muli":
        return None
    factors = filter(None, (_factor(value, view) for value in product.operands))
    read = {factor.extension.operands[0]: factor for factor in factors}
    left, right = (read.get(argument) for argument in view.arguments[:2])
    if not (left and right and (left.zero_point or right.zero_point)):
        return None
    is_plain = all(index.loop is not None for index in view.maps[-1])
    has_no_more = all(op.name.startswith("arith.") for op in operations(view.body)[:-1])
    return (left, right) if is_plain and has_no_more else None


def _factor(value: ir.Value, view: Structured) -> Factor | None:
    op, point = defining_op(value), None
    if op is not None and op.name == "arith.subi":
        value, point = op.operands
        op = defining_op(value)
        if point in view.arguments[2 : len(view.inputs)]:
            point = view.inputs[view.arguments.index(point)]
        elif point in view.arguments or any(point in it.results for it in operations(view.body)):
            return None
    return Factor(op, point) if op is not None and op.name in EXTENSIONS else None


def decompose_zero_points(view: Structured, factors: tuple[Factor, Factor]) -> list[ir.Operation]:
    """Replaces the op, and returns its parts."""
    left, right = factors
    scratch, parts = Scratch(view.on_tensors), list[ir.Operation]()
    with before(view.op):
        # Each is to be multiplied by the other factor's zero point.
        sums: list[tuple[ir.Value, Map, ir.Value]] = []
        for number, point, own in (
            (0, right.zero_point, None),
            (1, left.zero_point, right.zero_point),
        ):
            if point is not None:
                made, results = _sums(view, number, factors[number], own, scratch)
                parts += made
                sums.append((written(made[-1]), results, point))

        def add_product(values: list[ir.Value]) -> list[ir.Value]:
            term = build.binary("arith.muli", left.widened(values[0]), right.widened(values[1]))
            return [build.binary("arith.addi", values[2], term)]

        def correct(values: list[ir.Value]) -> list[ir.Value]:
            total = values[len(sums)]
            for value, (_, _, point) in zip(values, sums, strict=False):
                total = build.binary("arith.subi", total, build.binary("arith.muli", value, point))
            return [total]

        maps = [*view.maps[:2], view.maps[-1]]
        plain = make_generic(
            view.inputs[:2], view.outputs, maps, view.loop_count, view.reduction_loops, add_product
        )
        each = projection(range(len(view.maps[-1])))
        inputs = [*(value for value, _, _ in sums), written(plain)]
        maps = [*(results for _, results, _ in sums), each, each]
        corrected = make_generic(inputs, [written(plain)], maps, len(each), [], correct)
        scratch.release()
    parts += [name_part(plain, "product", of_whole=True), name_part(corrected, "correct")]
    replace(view.op, list(corrected.results))
    return parts


def _sums(
    view: Structured, number: int, factor: Factor, less: ir.Value | None, scratch: Scratch
) -> tuple[list[ir.Operation], Map]:
    """The ops that add up one factor, and where an element of the product finds its sum."""
    places = [index.loop or 0 for index in view.maps[-1]]
    kept = [loop for loop in places if loop in view.loops_of(number)]
    loops, sizes = [*kept, *view.carried_loops], view.sizes(Bounds())
    element = element_type(view.outputs[0].type)
    fill = make_fill(build.constant(0, element), scratch.new([sizes[n] for n in kept], element))
    inputs, maps = [view.inputs[number]], [renumbered(view.maps[number], loops)]
    # A window's taps get their number from the other factor.
    if taps := [n for n in view.carried_loops if loop_index(n) not in view.maps[number]]:
        inputs.append(scratch.new([sizes[loop] for loop in taps], element))
        maps.append(projection(map(loops.index, taps)))

    def add(values: list[ir.Value]) -> list[ir.Value]:
        term = factor.widened(values[0])
        term = term if less is None else build.binary("arith.subi", term, less)
        return [build.binary("arith.addi", values[-1], term)]

    maps.append(projection(range(len(kept))))
    summed = range(len(kept), len(loops))
    total = make_generic(inputs, [written(fill)], maps, len(loops), summed, add)
    made = [name_part(fill, f"sum{number}_fill"), name_part(total, f"sum{number}")]
    return made, projection(map(places.index, kept))
