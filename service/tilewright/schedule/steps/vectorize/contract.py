"""Sums of products as `vector.contract`."""

import dataclasses

from iree.compiler import ir

from tilewright.ir.affine import projection
from tilewright.ir.body import contraction, sum_of_products
from tilewright.ir.edit import create, operations
from tilewright.ir.structured import Structured, generic_attributes
from tilewright.ir.types import element_type, is_memref
from tilewright.schedule.steps.vectorize.body import Body
from tilewright.schedule.steps.vectorize.plan import Plan
from tilewright.schedule.steps.vectorize.space import Lanes, Space
from tilewright.targets import Target

BYTES_PER_DOT = 4


def contraction_space(view: Structured, space: Space) -> Space | None:
    """The space for a `vector.contract`, if that fits the op. It needs a loop to sum along."""
    found = sum_of_products(view)
    if not found or not all(map(is_memref, view.inputs[:2])):
        return None
    used = 3 + sum(map(len, found.casts))
    if len(operations(view.body)) != used or str(element_type(view.outputs[0].type)) == "i1":
        return None
    if not space.loops or space.loops[-1] in view.carried_loops:
        return None
    if not set(space.loops) & set(view.carried_loops):
        unit = [loop for loop in view.carried_loops if _is_shared(view, loop)]
        loops = (*space.loops[:-1], *unit[-1:], space.loops[-1])
        space = dataclasses.replace(space, loops=loops)
    left, right, result = (set(space.loops_of(view.maps[n])) for n in (0, 1, -1))
    summed = set(space.loops) - result
    return space if summed and summed <= left & right and result <= left | right else None


def _is_shared(view: Structured, loop: int) -> bool:
    """Whether a unit loop has a dimension of each input to itself, and none of the output."""
    uses = [[result for result in results if loop in result.loops] for results in view.maps]
    return not uses[-1] and all([result.loop for result in found] == [loop] for found in uses[:2])


def emit_contraction(view: Structured, space: Space) -> ir.Operation:
    found = contraction(view)
    assert found is not None
    output, output_map = view.outputs[0], view.output_maps[0]
    summed = [loop for loop in space.loops if loop not in space.loops_of(output_map)]
    # Both factors are padded: zero times a lane that holds NaN would not be zero.
    padding = 0 if space.is_partial(summed) else None
    body = Body(space)
    factors = []
    for number, casts in enumerate(found.casts):
        argument = view.arguments[number]
        body.values[argument] = space.read(view.inputs[number], view.maps[number], padding)
        for cast in casts:
            body.add(cast)
        factors.append(body.lanes(casts[-1].result if casts else argument))
    accumulator = space.read(output, output_map)
    operands = [*factors, accumulator]
    # The maps number the loops in the op's own order.
    loops = sorted(space.loops)
    maps = [projection(map(loops.index, operand.loops)) for operand in operands]
    form = generic_attributes(maps, len(loops), [loops.index(n) for n in summed], "vector")
    form["kind"] = ir.Attribute.parse("#vector.kind<add>")
    values = [operand.value for operand in operands]
    op = create("vector.contract", values, [accumulator.value.type], 0, **form)
    space.write(Lanes(op.result, accumulator.loops), output, output_map)
    return op


def dot_product_remark(view: Structured, plan: Plan, target: Target) -> str | None:
    """Why an i8 contraction gets no dot-product instructions; None if it does, or is none."""
    types = [str(element_type(value.type)) for value in (*view.inputs[:2], *view.outputs)]
    if types[:2] != ["i8", "i8"] or not view.carried_loops:
        return None
    if not sum_of_products(view) or types[2] != "i32":
        reason = "it does not extend both bytes to i32 and then sum their products"
    elif plan.along in view.carried_loops:
        reason = "a reduction loop runs across the lanes"
    elif not any((plan.widths[loop] or 1) % BYTES_PER_DOT == 0 for loop in view.carried_loops):
        reason = f"its k tile is not a multiple of {BYTES_PER_DOT}"
    elif not (target.has_byte_dot or target.has("avx2")):
        reason = "this CPU has none"
    else:
        return None
    return f"no dot-product instructions, since {reason}"
