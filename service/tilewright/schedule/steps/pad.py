"""The `pad` step: the op runs on padded copies of its operands, so its loops have no edge."""

import math

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, erase
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured, make_copy, make_fill, require_structured
from tilewright.ir.types import element_bytes, element_type
from tilewright.schedule.steps.promote.operands import is_overwritten
from tilewright.schedule.steps.promote.padding import fault_on_padding, neutral_inputs
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.sizes import require_room
from tilewright.schedule.steps.shared.slicing import guard_against_empty, rebuild
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Pad

MASKS = "leave it as it is: `vectorize` masks the edges"


def pad(op: ir.Operation, step: Pad, context: StepContext) -> list[ir.Operation]:
    view, bounds = require_structured(op), Bounds()
    sizes = view.sizes(bounds)
    targets = padded_sizes(view, step, bounds)
    grown = {loop for loop in view.loops if not bounds.equal(sizes[loop], targets[loop])}
    if not grown:
        context.remark("no loop needs padding")
        return [op]
    require_independent(view, bounds)
    numbers = [number for number in range(len(view.operands)) if view.loops_of(number) & grown]
    neutral = _require_paddable(view, grown)
    shapes = {number: _shape(view, number, targets, grown, bounds) for number in numbers}
    for number, shape in shapes.items():
        size = math.prod(it.constant or 1 for it in shape)
        size *= element_bytes(view.operands[number].type)
        require_room(f"operand {number} takes", size, "pad less")

    assert_sizes_agree(op)
    if not view.has_plain_indices:
        guard_against_empty(op, sizes, bounds)
    operands, parts = view.operands, {}
    with before(op):
        for number, shape in shapes.items():
            scalar = element_type(operands[number].type)
            real = _shape(view, number, sizes, grown, bounds)
            buffer = build.alloc(shape, scalar)
            storage.helper(make_fill(build.constant(neutral.get(number, 0), scalar), buffer))
            parts[number] = [
                build.subview(it, [0] * len(real), real) for it in (operands[number], buffer)
            ]
            if number < len(view.inputs) or not is_overwritten(view, number, bounds):
                storage.helper(make_copy(parts[number][0], parts[number][1]))
            operands[number] = buffer
        padded = rebuild(view, operands, view.maps)
        for number, (original, copy) in parts.items():
            if number >= len(view.inputs):
                storage.helper(make_copy(copy, original))
            build.dealloc(operands[number])
    erase(op)
    return [padded]


def padded_sizes(view: Structured, step: Pad, bounds: Bounds) -> list[Affine]:
    multiples = [1] * view.loop_count if step.multiples is None else step.multiples
    if len(multiples) > view.loop_count:
        raise Refusal(
            f"there are {len(multiples)} multiples, but it has {view.loop_count} loops",
            f"give at most {view.loop_count}",
        )
    sizes = view.sizes(bounds)
    for loop, multiple in enumerate(multiples):
        most = bounds.most(sizes[loop])
        if multiple:
            whole = sizes[loop] if most is None else Affine.of(max(most, 0))
            sizes[loop] = whole.ceildiv(multiple) * multiple
    return sizes


def _require_paddable(view: Structured, grown: set[int]) -> dict[int, float]:
    """Returns what the inputs are padded with, where that matters."""
    if fault := fault_on_padding(view):
        raise Refusal(fault, MASKS)
    reduced = grown & set(view.carried_loops)
    for number, results in enumerate(view.maps):
        for result in (it for it in results if it.loop is None and it.loops & grown):
            is_window = result.is_linear and min(result.terms.values()) > 0 <= result.offset
            if not is_window or number >= len(view.inputs) or result.loops & reduced:
                loop = min(result.loops & reduced or result.loops & grown)
                raise Refusal(
                    f"operand {number} has an index of which loop {loop} is only a part",
                    f"give loop {loop} a 0 in `multiples`",
                )
    neutral = neutral_inputs(view) if reduced else {}
    if neutral is None or any(not reduced <= view.loops_of(number) for number in neutral):
        raise Refusal(
            "no padding would leave its reduction unchanged",
            f"give the loops {sorted(reduced)} a 0 in `multiples`",
        )
    return neutral


def _shape(
    view: Structured, number: int, sizes: list[Affine], grown: set[int], bounds: Bounds
) -> list[Affine]:
    """What the operand must hold if the loops have these sizes."""
    last = [size - 1 for size in sizes]
    return [
        result.at(last) + 1 if result.loops & grown else bounds.size(view.operands[number], d)
        for d, result in enumerate(view.maps[number])
    ]
