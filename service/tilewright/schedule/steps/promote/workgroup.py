"""`memory_space: workgroup`: buffers that the threads of a GPU's block fill and use together."""

import math

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, gpu
from tilewright.ir.analysis.alias import accesses, may_share_root
from tilewright.ir.edit import owner_op
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes
from tilewright.schedule.steps.promote.operands import Promoted
from tilewright.schedule.steps.shared.gpu_loops import BLOCKS_FIRST
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Promote


def stages_of(view: Structured, chosen: list[Promoted], step: Promote, context: StepContext) -> int:
    """Makes every check, and returns how many tiles each buffer is to hold."""
    blocks, scope = gpu.block_loop_of(view.op), gpu.scope_of(view.op)
    if blocks is None:
        raise Refusal("workgroup memory exists only inside a block", BLOCKS_FIRST)
    if scope != "blocks":
        raise Refusal(
            f"it is inside a loop of {scope}, which would race for one workgroup buffer",
            f"promote before the `tile` that maps it to {scope}",
        )
    stages = _usable_stages(view, chosen, step.stages, context)
    own = stages * sum(math.prod(_shape(item)) * element_bytes(item.scalar) for item in chosen)
    total, limits = own + gpu.shared_bytes(blocks), context.target.gpu
    if limits and total > limits.shared_bytes:
        raise Refusal(
            f"a block would need {total} bytes of workgroup memory, "
            f"and {context.target.name} has {limits.shared_bytes}",
            "use smaller tiles" + (", or fewer `stages`" if stages > 1 else ""),
        )
    return stages


def _usable_stages(
    view: Structured, chosen: list[Promoted], stages: int, context: StepContext
) -> int:
    loop = view.op.parent
    if stages == 1:
        return 1
    if loop is None or loop.name != "scf.for":
        context.remark("no loop is around the op, so there is no later tile to copy ahead")
        return 1
    written = [it.buffer for it in accesses(loop) if it.writes]
    for item in chosen:
        if any(it is None or may_share_root(it, item.source) for it in written):
            raise Refusal(
                f"the loop writes operand {item.number}, so it cannot be copied ahead",
                "promote it in a step of its own, without `stages`",
            )
        if item.full_tile or item.layout.has_panels or item.copy_in_mark:
            raise Refusal(
                "only plain copies can run ahead",
                "leave out `full_tile`, `inner_tiles` and `copy_in_mark`, or else `stages`",
            )
    return stages


def _shape(item: Promoted) -> list[int]:
    """Rows are an odd number of the widest accesses long, which spreads them over all banks."""
    shape = [size.constant for size in item.layout.buffer_shape]
    if None in shape:
        raise Refusal(
            f"operand {item.number} has a size without a constant bound", "tile all its loops first"
        )
    sizes = [size or 0 for size in shape]
    access = gpu.ACCESS_BYTES // element_bytes(item.scalar)
    if math.prod(sizes[:-1]) > 1 and (sizes[-1] >= access or len(sizes) <= 3):
        sizes[-1] = (-(-sizes[-1] // access) | 1) * access
    return sizes


def allocate(item: Promoted, stages: int) -> tuple[ir.Value, ir.Value]:
    """The buffer, and the part of it that is not padding."""
    shape = _shape(item)
    buffer = build.alloc(shape, item.scalar, memory_space=ir.Attribute.parse(gpu.WORKGROUP))
    if stages > 1:
        owner_op(buffer).attributes[gpu.STAGES] = build.integer_attribute(stages)
    return buffer, build.subview(buffer, [0] * len(shape), item.layout.buffer_shape)
