"""The `double_buffer` step: two buffers take turns, so that a time loop copies nothing back."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import (
    Box,
    accesses,
    all_users,
    box,
    is_exclusive,
    is_local,
    may_share_root,
)
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds, Progression
from tilewright.ir.body import is_passthrough
from tilewright.ir.edit import (
    after,
    before,
    body,
    clone,
    inside,
    is_defined_inside,
    operations,
    owner_op,
    walk,
)
from tilewright.ir.structured import Structured, make_copy, structured
from tilewright.ir.tags import describe, name_part, names_of
from tilewright.ir.types import element_type, is_memref, shape_of
from tilewright.schedule.steps.fuse.buffers import overwrites
from tilewright.schedule.steps.shared.loops import time_loop
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import DoubleBuffer

AS_A_STENCIL = "it takes a loop that computes a temporary from a buffer, and then copies it back"


@dataclass(frozen=True)
class Alternation:
    loop: ir.Operation
    time: Progression
    # It copies a temporary into `part` of the state.
    copy: Structured
    part: Box


def double_buffer(op: ir.Operation, step: DoubleBuffer, context: StepContext) -> list[ir.Operation]:
    """Continues on the new loop. The old one is left with the last trip, if that is an odd one."""
    plan = plan_alternation(op, Bounds())
    loop, time, state = plan.loop, plan.time, plan.part.base
    stride = time.step or 1
    with before(loop):
        twin = build.alloc(storage.sizes_of(state), element_type(state.type))
        _copy_around(plan.part, twin)
        trips = (time.stops[0] - time.start).ceildiv(stride)
        pairs = Affine.of(build.maximum(trips // 2, 0))
        end = build.index(time.start + pairs * 2 * stride)
        paired = build.for_loop(time.start, end, 2 * stride)
    with after(paired):
        build.dealloc(twin)
    first = Affine.of(body(paired).arguments[0])
    with inside(body(paired)):
        _trip(plan, build.index(first), reads=state, writes=twin)
        _trip(plan, build.index(first + stride), reads=twin, writes=state)
    paired.location = loop.location
    loop.operands[0] = end
    for old in (it for it in walk(loop) if names_of(it)):
        name_part(old, "last", of_whole=old != loop)
    return [paired]


def plan_alternation(op: ir.Operation, bounds: Bounds) -> Alternation:
    """Makes every check, and changes nothing."""
    loop, time = time_loop(op, bounds)
    views = [it for each in operations(body(loop)) if (it := structured(each))]
    copy = views[-1] if views else None
    if not (copy and is_passthrough(copy) and len(copy.inputs) == 1 and _is_temporary(copy, views)):
        raise Refusal("the loop does not end by copying a temporary of its own", AS_A_STENCIL)
    part = box(copy.outputs[0], bounds)
    state = part.base
    is_fixed = all(it.constant is not None for it in (*part.offsets, *part.sizes))
    is_plain = is_exclusive(state) and state.type == storage.dense_type(state.type)
    if (
        not (is_fixed and is_plain)
        or None in shape_of(state.type)
        or is_defined_inside(state, loop)
    ):
        raise Refusal(
            f"{describe(copy.op)} does not write a constant block of a dense buffer", AS_A_STENCIL
        )
    ops = operations(body(loop))
    for position, each in enumerate(ops):
        for access in (it for it in accesses(each) if it.op != copy.op and it.buffer):
            assert access.buffer is not None
            is_early_read = not access.writes and position < ops.index(copy.op)
            is_harmless = is_early_read and root(access.buffer) == state
            if may_share_root(access.buffer, state) and not is_harmless:
                raise Refusal(f"{describe(access.op)} touches the buffer too", AS_A_STENCIL)
    return Alternation(loop, time, copy, part)


def _is_temporary(copy: Structured, views: list[Structured]) -> bool:
    """Whether each trip overwrites the copy's source first, and only linalg ops see it."""
    source, ops = copy.inputs[0], {view.op for view in views}
    if not (is_memref(source) and is_local(source)) or copy.maps[0] != copy.maps[1]:
        return False
    first, number = next((v, n) for v in views for n, it in enumerate(v.operands) if it == source)
    others = (op for op in all_users(source) if op not in ops)
    is_private = all(op.name == "memref.dealloc" for op in others)
    return is_private and overwrites(first, number) and overwrites(copy, 1)


def _copy_around(part: Box, twin: ir.Value) -> None:
    """What lies outside the part never changes, and both buffers need it."""
    offsets, sizes = [Affine.of(0)] * len(part.sizes), storage.sizes_of(twin)
    for d, (start, size) in enumerate(zip(part.offsets, part.sizes, strict=True)):
        end, whole = start + size, sizes[d]
        for slab in ((Affine.of(0), start), (end, whole - end)):
            offsets[d], sizes[d] = slab
            if all(it != 0 for it in sizes):
                source, target = (build.subview(it, offsets, sizes) for it in (part.base, twin))
                storage.helper(make_copy(source, target))
        offsets[d], sizes[d] = start, size


def _trip(plan: Alternation, index: ir.Value, *, reads: ir.Value, writes: ir.Value) -> None:
    state, temporary = plan.part.base, plan.copy.inputs[0]
    mapping = {body(plan.loop).arguments[0]: index, state: reads}

    def map_view(value: ir.Value) -> None:
        """One that a clean-up has moved out of the loop."""
        if value not in mapping and not is_defined_inside(value, plan.loop):
            map_view(owner_op(value).operands[0])
            clone(owner_op(value), mapping)

    for value in (it for op in walk(plan.loop)[1:] for it in op.operands):
        if is_memref(value) and root(value) == state:
            map_view(value)
    mapping[temporary] = build.subview(writes, plan.part.offsets, plan.part.sizes)
    for op in operations(body(plan.loop))[:-1]:
        is_of_temporary = temporary in (*op.results, *op.operands) and not structured(op)
        if op != plan.copy.op and not is_of_temporary:
            clone(op, mapping)
