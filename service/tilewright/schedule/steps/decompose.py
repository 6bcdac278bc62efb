"""The `decompose` step: an op becomes the simpler ones that it consists of."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.ops.packing import decompose_packing
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.ops.softmax import decompose_softmax
from tilewright.ir.ops.zero_points import decompose_zero_points, factors_of
from tilewright.ir.structured import structured
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Decompose


def decompose(op: ir.Operation, step: Decompose, context: StepContext) -> list[ir.Operation]:
    if op.name == "linalg.softmax":
        return decompose_softmax(op)
    if op.name in ("linalg.pack", "linalg.unpack"):
        return decompose_packing(op)
    if (view := structured(op)) and (factors := factors_of(view)):
        require_independent(view, Bounds())
        assert_sizes_agree(op)
        return decompose_zero_points(view, factors)
    raise Refusal(
        "it has no parts",
        "match `linalg.softmax`, `linalg.pack`, `linalg.unpack` or a product with zero points",
    )
