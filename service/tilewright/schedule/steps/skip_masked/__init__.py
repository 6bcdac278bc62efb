"""The `skip_masked` step: a tile of rows stops where a causal mask hides all the rest."""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, erase
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import require_structured
from tilewright.schedule.steps.shared.slicing import Window, slice_op
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.skip_masked.guards import holds
from tilewright.schedule.steps.skip_masked.plan import plan_skipping
from tilewright.strategy.steps import SkipMasked


def skip_masked(op: ir.Operation, step: SkipMasked, context: StepContext) -> list[ir.Operation]:
    """Continues on the op that masks."""
    masking, bounds = require_structured(op), Bounds()
    skipping = plan_skipping(masking, bounds)
    multiple = step.multiple or context.target.lanes
    size = masking.sizes(bounds)[skipping.mask.loop]
    verdicts = list(map(holds, dict.fromkeys(skipping.guards)))
    successors = []
    for view, loop in skipping.cuts:
        assert_sizes_agree(view.op)
        with before(view.op):
            count = build.index((skipping.mask.first + 1).ceildiv(multiple))
            for verdict in verdicts:
                count = build.select(verdict, count, build.index(size.ceildiv(multiple)))
            end = build.minimum(Affine.of(build.maximum(count, 1)) * multiple, size)
            whole = Window([Affine.of(0)] * view.loop_count, view.sizes(bounds))
            cut = slice_op(view, whole.along(loop, Affine.of(0), Affine.of(end)), bounds)
        successors += [cut] if view.op == op else []
    for view, _ in skipping.cuts:
        erase(view.op)
    return successors
