"""The `interchange` step: permutes an op's own loops."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured, require_structured
from tilewright.schedule.steps.generalize import replace_by_generic
from tilewright.schedule.steps.shared.dependence import require_independent, require_update_order
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Interchange


def interchange(op: ir.Operation, step: Interchange, context: StepContext) -> list[ir.Operation]:
    view = require_structured(op)
    require_loop_order(view, step.order, "order")
    if step.order == list(view.loops):
        context.remark("its loops are in this order already")
        return [op]
    return [replace_by_generic(view, step.order)]


def require_loop_order(view: Structured, order: Sequence[int], key: str) -> None:
    """Refuses an order, written under `key`, in which the op's loops may not run."""
    if len(order) != view.loop_count:
        example = list(reversed(view.loops))
        raise Refusal(
            f"`{key}` lists {len(order)} loops, but it has {view.loop_count}",
            f"list all its loops, outermost first, for example `{key}: {example}`",
        )
    if list(order) != list(view.loops):
        bounds = Bounds()
        require_independent(view, bounds)
        require_update_order(view, bounds, order)
