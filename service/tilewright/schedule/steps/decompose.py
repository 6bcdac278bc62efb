"""The `decompose` step: an op without loops of its own becomes structured ops."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.ops.packing import decompose_packing
from tilewright.ir.ops.softmax import decompose_softmax
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Decompose


def decompose(op: ir.Operation, step: Decompose, context: StepContext) -> list[ir.Operation]:
    if op.name == "linalg.softmax":
        return decompose_softmax(op)
    if op.name in ("linalg.pack", "linalg.unpack"):
        return decompose_packing(op)
    raise Refusal(
        "it has no parts",
        "match `linalg.softmax`, `linalg.pack` or `linalg.unpack`",
    )
