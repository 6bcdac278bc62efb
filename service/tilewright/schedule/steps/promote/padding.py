"""`full_tile`: what the padding holds, and whether the op may run over it."""

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import combiner, identity, sum_of_products
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured
from tilewright.ir.traits import DIVISIONS
from tilewright.ir.types import is_memref
from tilewright.schedule.steps.promote.operands import Promoted
from tilewright.schedule.steps.shared.step_context import StepContext


def padding_for(
    view: Structured, chosen: list[Promoted], bounds: Bounds, context: StepContext
) -> tuple[dict[int, float], bool]:
    """The number to pad each operand with, and whether the op runs on the padded tiles."""
    padded = [item for item in chosen if item.full_tile and item.layout.has_padding]
    if not padded:
        return {}, False
    sizes = view.sizes(bounds)
    partial = {loop for loop in view.loops if sizes[loop].constant is None}
    neutral = neutral_inputs(view) if partial & set(view.carried_loops) else {}
    obstacle = _obstacle(view, padded, partial) or _excess(view, chosen, partial)
    if neutral is None:
        obstacle = obstacle or "no padding would leave its reduction unchanged"
    elif any(not partial & set(view.carried_loops) <= view.loops_of(n) for n in neutral):
        obstacle = (
            obstacle or "an input that the reduction reads has no padding to hold its identity"
        )
    if obstacle:
        context.remark(f"the op runs on the real part of the padded tiles, since {obstacle}")
    return {item.number: (neutral or {}).get(item.number, 0) for item in padded}, not obstacle


def _obstacle(view: Structured, padded: list[Promoted], partial: set[int]) -> str | None:
    rooms = {item.number: item.layout.room for item in padded}
    for number, operand in enumerate(view.operands):
        if is_memref(operand) and view.loops_of(number) & partial and number not in rooms:
            return f"operand {number} is not padded too"
    if any(item.layout.has_panels for item in padded):
        return "its loops keep their sizes when an operand is in panels"
    if any(result.loop is None for item in padded for result in view.maps[item.number]):
        return "an index is more than one loop's"
    for loop in partial:
        if len({rooms[number][d] for number, d in view.dimensions_of(loop)}) > 1:
            return f"its operands differ in their bound for loop {loop}"
    return fault_on_padding(view)


def fault_on_padding(view: Structured) -> str | None:
    for op in operations(view.body)[:-1]:
        if op.name in DIVISIONS or not op.name.startswith(("arith.", "math.", "linalg.")):
            return f"its {op.name} could fault on the padding"
    return None


def _excess(view: Structured, chosen: list[Promoted], partial: set[int]) -> str | None:
    """A buffer has room for an operand's bound, even where another operand fixes the size."""
    for item in chosen:
        dimensions = zip(view.maps[item.number], item.layout.sizes, item.layout.room, strict=True)
        for result, size, room in dimensions:
            if size != room and result.loop is not None and result.loop not in partial:
                return f"its operands differ in their bound for loop {result.loop}"
    return None


def neutral_inputs(view: Structured) -> dict[int, float] | None:
    """Values for inputs under which a reduction's term is its identity."""
    if sum_of_products(view):
        return {0: 0, 1: 0}
    update = combiner(view, 0) if len(view.outputs) == 1 else None
    if update is None or update.term not in view.arguments:
        return None
    return {view.arguments.index(update.term): identity(update.kind, update.term.type)}
