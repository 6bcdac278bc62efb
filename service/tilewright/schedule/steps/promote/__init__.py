"""The `promote` step: operands are copied into dense local buffers, and outputs back."""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Map
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.constant_buffers import outside_of_loops
from tilewright.ir.edit import after, before, erase
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured, make_fill, require_structured
from tilewright.ir.tags import Tag, retag, set_tag
from tilewright.schedule.steps.promote import widening, workgroup
from tilewright.schedule.steps.promote.operands import Promoted, check_buffer, plan_operands
from tilewright.schedule.steps.promote.padding import padding_for
from tilewright.schedule.steps.promote.sign import flip_bits, flip_sign, signed_operand
from tilewright.schedule.steps.shared.slicing import rebuild
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Promote


def promote(op: ir.Operation, step: Promote, context: StepContext) -> list[ir.Operation]:
    view, bounds = require_structured(op), Bounds()
    chosen = plan_operands(view, step, bounds)
    chosen = widening.widened(view, chosen, step) if step.widen else chosen
    for item in chosen:
        check_buffer(item, step)
    flipped = signed_operand(view, chosen) if step.flip_sign else None
    is_shared = step.memory_space == "workgroup"
    stages = workgroup.stages_of(view, chosen, step, context) if is_shared else 1
    paddings, runs_on_full = padding_for(view, chosen, bounds, context)
    assert_sizes_agree(op)
    operands, maps = view.operands, list(view.maps)
    is_plain = step.allocation == "heap" and step.memory_space is None and not step.allocate
    is_weight = is_plain and all(item.is_copied_in and not item.is_output for item in chosen)
    outermost = outside_of_loops(op, [item.source for item in chosen]) if is_weight else op
    with before(outermost):
        allocations, buffers = zip(*(_allocate(item, step, stages) for item in chosen), strict=True)
        for item, buffer in zip(chosen, buffers, strict=True):
            if item.number in paddings:
                _helper(make_fill(build.constant(paddings[item.number], item.scalar), buffer), None)
            if item.is_copied_in:
                _copy_in(item, buffer, step, flips=item.number == flipped)
            operands[item.number] = buffer if runs_on_full else item.layout.real_part(buffer)
            maps[item.number] = item.layout.index(view.maps[item.number])
    with before(op):
        promoted = _rebuild(view, operands, maps, context)
        promoted = widening.read_widened(promoted, view) if step.widen else promoted
        for item, buffer in zip(chosen, buffers, strict=True):
            if item.is_output:
                _copy_out(item, buffer, step)
    with after(outermost):
        for allocation in allocations:
            _release(allocation, step)
    erase(op)
    if any(item.layout.has_panels for item in chosen):
        retag(promoted, panels=True)
    return [promoted if flipped is None else flip_sign(promoted, flipped)]


def _allocate(item: Promoted, step: Promote, stages: int) -> tuple[ir.Value, ir.Value]:
    """What is allocated, and the buffer in it."""
    if step.memory_space == "workgroup":
        return workgroup.allocate(item, stages)
    shape = item.layout.buffer_shape
    if step.allocate:
        sizes = [build.index(size) if size.constant is None else size.constant for size in shape]
        buffer: ir.Value = step.allocate(sizes, item.scalar)
        return buffer, buffer
    space = None if step.memory_space is None else build.integer_attribute(step.memory_space)
    buffer = build.alloc(
        shape,
        item.scalar,
        stack=step.allocation == "stack",
        alignment=step.alignment or 64,
        memory_space=space,
    )
    return buffer, buffer


def _release(buffer: ir.Value, step: Promote) -> None:
    if step.deallocate:
        step.deallocate(buffer)
    elif step.allocation == "heap" and not step.allocate:
        build.dealloc(buffer)


def _copy_in(item: Promoted, buffer: ir.Value, step: Promote, *, flips: bool) -> None:
    if step.copy_in:
        step.copy_in(item.source, item.layout.real_part(buffer))
        return
    for copy in item.layout.copy_in(item.source, buffer):
        copy = widening.extend(copy, item) if item.extension else copy
        _helper(flip_bits(copy) if flips else copy, item.copy_in_mark)


def _copy_out(item: Promoted, buffer: ir.Value, step: Promote) -> None:
    if step.copy_out:
        step.copy_out(item.layout.real_part(buffer), item.source)
    else:
        _helper(item.layout.copy_out(buffer, item.source), item.copy_out_mark)


def _helper(op: ir.Operation, marker: str | None) -> None:
    set_tag(op, Tag(marker=marker, helper=True, promotes=True))


def _rebuild(
    view: Structured, operands: list[ir.Value], maps: list[Map], context: StepContext
) -> ir.Operation:
    """linalg takes a loop's size from a dimension that only this loop indexes; a panel has none."""
    sized = {result.loop for results in maps for result in results}
    for loop in view.loops:
        if loop not in sized:
            number = view.dimensions_of(loop)[0][0]
            place = len(operands) - len(view.outputs)
            operands.insert(place, view.operands[number])
            maps.insert(place, view.maps[number])
            sized |= {result.loop for result in view.maps[number]}
            context.remark(f"a new, unread input {place} gives loop {loop} its size")
    return rebuild(view, operands, maps)
