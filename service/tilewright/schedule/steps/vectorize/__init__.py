"""The `vectorize` step: a structured op becomes `vector` ops, partial tiles included."""

from iree.compiler import ir

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, erase
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import require_structured
from tilewright.ir.tags import Tag, names_of, origin_of, set_origin, set_tag, tag_of
from tilewright.schedule.steps.shared.slicing import guard_against_empty
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.tile import tile_op
from tilewright.schedule.steps.vectorize.bf16_dot import multiply_in_pairs, require_bf16_pairs
from tilewright.schedule.steps.vectorize.branches import flatten
from tilewright.schedule.steps.vectorize.contract import dot_product_remark
from tilewright.schedule.steps.vectorize.copies import forward_copies
from tilewright.schedule.steps.vectorize.emission import emit
from tilewright.schedule.steps.vectorize.plan import Plan, plan_vectors
from tilewright.strategy.steps import Tile, Vectorize


def vectorize(op: ir.Operation, step: Vectorize, context: StepContext) -> list[ir.Operation]:
    view = require_structured(op)
    plan = plan_vectors(view, step.along, Bounds(), context.target)
    if step.bf16_dot:
        require_bf16_pairs(view, plan, context.target)
    for remark in filter(None, (*plan.remarks, dot_product_remark(view, plan, context.target))):
        context.remark(remark)
    if forwarded := forward_copies(view):
        context.remark(
            f"operands {forwarded} are used in place: their buffers would serve only once"
        )
    successor = apply_plan(op, plan)
    if step.bf16_dot:
        multiply_in_pairs(successor)
    return [successor]


def apply_plan(op: ir.Operation, plan: Plan) -> ir.Operation:
    """Returns the new op that stands for the old one."""
    flatten(require_structured(op))
    if any(plan.wrapped):
        op = tile_op(op, Tile(sizes=plan.wrapped))
    assert_sizes_agree(op)
    view, bounds = require_structured(op), Bounds()
    # What is the same for all lanes runs unmasked, so there must be a real iteration.
    guard_against_empty(op, view.sizes(bounds), bounds)
    with before(op):
        successor = emit(view, plan.along, bounds)
    set_tag(successor, Tag(loops=tag_of(op).loops))
    if origin := origin_of(op):
        set_origin(successor, origin._replace(op_name=successor.name, names=names_of(op)))
    erase(op)
    return successor
