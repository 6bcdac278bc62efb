"""The `decompose` step: an op becomes the simpler ones that it consists of."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.ops.arg_extremes import decompose_arg_extreme, extreme_of
from tilewright.ir.ops.packing import decompose_packing
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.ops.softmax import decompose_softmax
from tilewright.ir.ops.zero_points import decompose_zero_points, factors_of
from tilewright.ir.structured import Structured, structured
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Decompose


def decompose(op: ir.Operation, step: Decompose, context: StepContext) -> list[ir.Operation]:
    if op.name == "linalg.softmax":
        return decompose_softmax(op)
    if op.name in ("linalg.pack", "linalg.unpack"):
        return decompose_packing(op)
    view = structured(op)
    if view and (factors := factors_of(view)):
        return decompose_zero_points(_checked(view), factors)
    if view and (keeper := extreme_of(view)):
        return decompose_arg_extreme(_checked(view), keeper)
    raise Refusal(
        "it has no parts",
        "match `linalg.softmax`, `linalg.pack`, `linalg.unpack`, an arg-max, "
        "or a product with zero points",
    )


def _checked(view: Structured) -> Structured:
    require_independent(view, Bounds())
    assert_sizes_agree(view.op)
    return view
