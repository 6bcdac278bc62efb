"""Merges an op on buffers into the next op that touches its output, if no other needs it."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.alias import accesses, is_local, may_overlap
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import each_user, erase, ops_after, owner_op
from tilewright.ir.structured import Structured, is_structured, structured
from tilewright.schedule.steps.fuse_elementwise.merging import merge, reads_of
from tilewright.schedule.steps.fuse_elementwise.policy import USE_FUSE, require_consumer
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.producers import is_pointwise, require_same_inputs


def fuse_on_buffers(producer: Structured) -> list[ir.Operation]:
    buffer = producer.outputs[0]
    consumer = _consumer(producer)
    elements = {n: consumer.maps[n] for n, value in enumerate(consumer.operands) if value == buffer}
    require_consumer(producer, consumer, list(elements))
    bounds = Bounds()
    require_independent(producer, bounds)
    require_independent(consumer, bounds)
    touched = [a.buffer for a in accesses(consumer.op) if may_overlap(a.buffer, buffer, bounds)]
    is_overwritten = is_pointwise(consumer) and buffer in consumer.outputs
    if len(touched) != len(elements) or not (is_overwritten or _ends_in(buffer, consumer.op)):
        raise Refusal("other ops may need its output too", USE_FUSE)
    reads = [read for at in elements.values() for read in reads_of(producer, at).values()]
    releases = require_same_inputs(producer, consumer, reads)
    merged = merge(producer, consumer, elements)
    for release in releases:
        release.move_after(merged)
    erase(producer.op)
    return [merged]


def _consumer(producer: Structured) -> Structured:
    buffer, bounds = producer.outputs[0], Bounds()
    nearby = each_user(buffer)
    if any(op.block == producer.op.block and producer.op.is_before_in_block(op) for op in nearby):
        for op in ops_after(producer.op):
            if any(may_overlap(access.buffer, buffer, bounds) for access in accesses(op)):
                if (view := structured(op)) and buffer in view.operands:
                    return view
                break
    raise Refusal(
        "the next op to touch its output is no elementwise or reducing op on that buffer",
        "leave it out of `match`, or add `optional: true`",
    )


def _ends_in(buffer: ir.Value, reader: ir.Operation) -> bool:
    """Whether the buffer is a temporary that nothing reads after this op."""
    if not is_local(buffer) or owner_op(buffer).block != reader.block:
        return False
    return all(
        user.name in ("memref.dealloc", "memref.dim")
        or (
            is_structured(user)
            and user.block == reader.block
            and not reader.is_before_in_block(user)
        )
        for user in each_user(buffer)
    )
