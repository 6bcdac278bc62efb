"""`flip_sign`: x86 multiplies unsigned by signed bytes, so one signed input is stored plus 128.

That adds 128 times the other input's sum to each result, which is subtracted first.
"""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import has_own_loops, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import contraction, sum_of_products
from tilewright.ir.edit import before, create, replace
from tilewright.ir.structured import (
    Structured,
    body_of,
    make_fill,
    make_generic,
    require_structured,
)
from tilewright.ir.types import element_type
from tilewright.schedule.steps.promote.operands import Promoted
from tilewright.schedule.steps.shared.slicing import with_body

BIAS = 128


def signed_operand(view: Structured, chosen: list[Promoted]) -> int:
    """The one promoted input, if it is a sign-extended byte in a plain sum of products."""
    inputs = [item for item in chosen if not item.is_output]
    found = sum_of_products(view)
    if not found or found.cast_names != [["arith.extsi"]] * 2:
        raise Refusal(
            "`flip_sign` needs a sum of products of two sign-extended inputs", "leave it out"
        )
    if len(chosen) != 1 or not inputs or str(inputs[0].scalar) != "i8" or inputs[0].full_tile:
        raise Refusal(
            "`flip_sign` works on one promoted i8 input, without `full_tile`",
            "promote that input in a step of its own, for example `operands: [1]`",
        )
    other = 1 - inputs[0].number
    is_plain = has_own_loops(view.maps[other]) and has_own_loops(view.maps[-1])
    if not is_plain or not set(view.carried_loops) <= view.loops_of(other):
        raise Refusal("`flip_sign` needs the other operands indexed as in a matmul", "leave it out")
    return inputs[0].number


def flip_bits(copy: ir.Operation) -> ir.Operation:
    def flip(arguments: list[ir.Value]) -> Sequence[ir.Value]:
        return [build.binary("arith.xori", arguments[0], build.constant(-BIAS, arguments[0].type))]

    return with_body(copy, flip)


def flip_sign(op: ir.Operation, number: int) -> ir.Operation:
    """Makes the op read its flipped input as unsigned, and corrects its output beforehand."""
    view = require_structured(op)
    with before(op):
        _subtract_bias(view, 1 - number)
    # A named op's body is fixed by its name.
    generic = with_body(op, body_of(view))
    found = contraction(require_structured(generic))
    assert found is not None
    (cast,) = found.casts[number]
    with before(cast):
        replace(cast, [create("arith.extui", [cast.operands[0]], [cast.result.type]).result])
    return generic


def _subtract_bias(view: Structured, other: int) -> None:
    source, output = view.inputs[other], view.outputs[0]
    scalar, bounds = element_type(output.type), Bounds()
    loops = [result.loop for result in view.maps[other]]
    output_loops = [result.loop for result in view.maps[-1]]
    kept = [dimension for dimension, loop in enumerate(loops) if loop in output_loops]
    summed = [dimension for dimension in range(len(loops)) if dimension not in kept]
    sums = build.alloc([bounds.size(source, dimension) for dimension in kept], scalar)

    def add(arguments: list[ir.Value]) -> Sequence[ir.Value]:
        term = create("arith.extsi", arguments[:1], [scalar]).result
        return [build.binary("arith.addi", arguments[1], term)]

    def subtract(arguments: list[ir.Value]) -> Sequence[ir.Value]:
        excess = build.binary("arith.muli", arguments[0], build.constant(BIAS, scalar))
        return [build.binary("arith.subi", arguments[1], excess)]

    rank = len(output_loops)
    spread = projection(output_loops.index(loops[dimension]) for dimension in kept)
    sum_maps = [projection(range(len(loops))), projection(kept)]
    helpers = (
        make_fill(build.constant(0, scalar), sums),
        make_generic([source], [sums], sum_maps, len(loops), summed, add),
        make_generic([sums], [output], [spread, projection(range(rank))], rank, [], subtract),
    )
    for helper in helpers:
        storage.helper(helper)
    build.dealloc(sums)
