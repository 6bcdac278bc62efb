"""The `fuse_elementwise` step: an op's body moves into the ops that read its result."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.alias import own_accesses
from tilewright.ir.edit import walk
from tilewright.ir.structured import Structured, require_structured
from tilewright.schedule.steps.fuse_elementwise.on_buffers import fuse_on_buffers
from tilewright.schedule.steps.fuse_elementwise.on_tensors import fuse_on_tensors
from tilewright.schedule.steps.fuse_elementwise.results import drop_unused_results
from tilewright.schedule.steps.shared.producers import is_pointwise
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import FuseElementwise

__all__ = ["drop_unused_results", "fuse_elementwise"]


def fuse_elementwise(
    op: ir.Operation, step: FuseElementwise, context: StepContext
) -> list[ir.Operation]:
    view = require_structured(op)
    trimmed = drop_unused_results(view)
    if trimmed is None:
        return _fuse(view, context)
    # To name an op that cannot be merged is to ask for just this.
    is_asked_for = step.match is not None and step.match.name
    if is_asked_for and not is_pointwise(require_structured(trimmed)):
        return [trimmed]
    context.remark("its unused results were dropped")
    try:
        return _fuse(require_structured(trimmed), context)
    except Refusal as refusal:
        context.remark(f"it was not merged: {refusal.reason}")
        return [trimmed]


def _fuse(view: Structured, context: StepContext) -> list[ir.Operation]:
    if not is_pointwise(view):
        raise Refusal(
            "it is not elementwise",
            "use `match: {body: elementwise}`; `fuse` computes any producer tile by tile",
        )
    if len(view.outputs) != 1:
        raise Refusal("it has several results", "`fuse` computes such a producer tile by tile")
    nested = walk(view.op)[1:]
    if any(op.name == "vector.print" or own_accesses(op) for op in nested):
        raise Refusal("its body prints, calls or touches memory", "leave it out of `match`")
    return fuse_on_tensors(view, context) if view.on_tensors else fuse_on_buffers(view)
