"""The `im2col` step: an input's windows are copied out, so that the op reads plain matrices."""

import math

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, projection, renumbered
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, erase
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured, make_copy, require_structured
from tilewright.ir.types import element_bytes, element_type
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.sizes import require_room
from tilewright.schedule.steps.shared.slicing import guard_against_empty, rebuild
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Im2col


def im2col(op: ir.Operation, step: Im2col, context: StepContext) -> list[ir.Operation]:
    view, bounds = require_structured(op), Bounds()
    sizes = view.sizes(bounds)
    windowed = [n for n in range(len(view.inputs)) if any(len(it.loops) > 1 for it in view.maps[n])]
    if not windowed:
        raise Refusal("it reads no input through a window", "match a convolution or a pooling")
    require_independent(view, bounds)
    for number in windowed:
        count = math.prod(bounds.most(sizes[loop]) or 1 for loop in view.loops_of(number))
        size = count * element_bytes(view.operands[number].type)
        require_room("its windows take", size, "`tile` it first")

    assert_sizes_agree(op)
    guard_against_empty(op, sizes, bounds)
    operands, maps = view.operands, list(view.maps)
    with before(op):
        for number in windowed:
            loops = sorted(view.loops_of(number))
            operands[number] = _columns(view, number, loops, sizes)
            maps[number] = projection(loops)
        product = rebuild(view, operands, maps)
        for number in windowed:
            build.dealloc(operands[number])
    erase(op)
    return [product]


def _columns(view: Structured, number: int, loops: list[int], sizes: list[Affine]) -> ir.Value:
    """A buffer with one dimension for each of the loops, and the input's elements in it."""
    source = view.operands[number]
    buffer = build.alloc([sizes[loop] for loop in loops], element_type(source.type))
    storage.helper(make_copy(source, buffer, renumbered(view.maps[number], loops)))
    return buffer
