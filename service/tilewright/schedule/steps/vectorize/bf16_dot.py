"""`bf16_dot`: a contraction keeps its bf16 factors, for an instruction that takes them in pairs."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.body import sum_of_products
from tilewright.ir.edit import operations, owner_op
from tilewright.ir.ops.contraction import MAY_FLUSH
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type
from tilewright.schedule.steps.vectorize.plan import Plan
from tilewright.targets import Target

# Two extensions, the product, the sum and the yield.
BODY_OPS = 5


def require_bf16_pairs(view: Structured, plan: Plan, target: Target) -> None:
    if not target.has_bf16_dot:
        hint = "`bf16_dot: $host_bf16_dot` asks for them only where they are"
        raise Refusal(f"{target.name} has no bf16 dot products", hint)
    if not _is_plain_product(view):
        reason = "`bf16_dot` needs a sum of products of two bf16 operands, each extended to f32"
        raise Refusal(reason, "leave it out for other ops")
    if plan.along not in view.parallel_loops or plan.widths[plan.along] == 1:
        raise Refusal("`bf16_dot` needs a parallel loop across the lanes", "name one in `along`")
    if not any((plan.widths[loop] or 1) % 2 == 0 for loop in view.carried_loops):
        raise Refusal("`bf16_dot` needs pairs of terms", "tile a reduction loop by an even size")


def _is_plain_product(view: Structured) -> bool:
    found = sum_of_products(view)
    types = [str(element_type(value.type)) for value in view.operands]
    if not found or types != ["bf16", "bf16", "f32"]:
        return False
    left, right = view.loops_of(0), view.loops_of(1)
    return (
        [len(casts) for casts in found.casts] == [1, 1]
        and len(operations(view.body)) == BODY_OPS
        and set(view.carried_loops) <= left & right
        and set(view.parallel_loops) <= left | right
    )


def multiply_in_pairs(op: ir.Operation) -> None:
    for side in (0, 1):
        op.operands[side] = owner_op(op.operands[side]).operands[0]
    op.attributes[MAY_FLUSH] = ir.UnitAttr.get()
