"""The `fuse` step: tiles an op, and computes its producers tile by tile in the same loops."""

import dataclasses
import functools

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.tags import describe
from tilewright.ir.types import is_memref
from tilewright.schedule.steps.distribute import distribute_loops
from tilewright.schedule.steps.fuse.buffers import last_writer, overwrites
from tilewright.schedule.steps.fuse.emission import emit
from tilewright.schedule.steps.fuse.group import find_group
from tilewright.schedule.steps.fuse.nest import plan_nest
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.tile import Tiling, plan_tiling
from tilewright.strategy.steps import Fuse


def fuse(op: ir.Operation, step: Fuse, context: StepContext) -> list[ir.Operation]:
    view, bounds = require_structured(op), Bounds()
    tiling = plan_tiling(view, step, bounds)
    if not tiling.tiles:
        raise Refusal(
            "no size is above 0, so there is no loop to fuse into",
            "give one of its parallel loops a size, for example `sizes: [8]`",
        )
    operands = _produced_operands(view, step, context, bounds)
    if max(operands) >= len(view.inputs):
        tiling = _reductions_inside(view, tiling)
    if step.interchange and list(tiling.tiles) != [
        n for n in step.interchange if n in tiling.tiles
    ]:
        context.remark("the reduction loops are tiled further inside, whatever `interchange` says")
    nest = plan_nest(view, tiling, len(step.distribute.grid) if step.distribute else 0, bounds)
    accepts = functools.partial(context.accepts, step.producers) if step.producers else None
    group = find_group(nest, operands, accepts, bounds)
    for producer, reason in group.stops:
        context.remark(f"fusion stops at {describe(producer)}: {reason}")
    for member in reversed(group.producers):
        loops = [loop for level in nest.levels[: member.depth] for loop in level]
        context.remark(f"{describe(member.view.op)} is fused into the loops {loops}")

    tiled = emit(nest, group, step.producer_mark)
    if step.distribute:
        distribute_loops(tiled.loops, step.distribute)
    return [tiled.op]


def _produced_operands(
    view: Structured, step: Fuse, context: StepContext, bounds: Bounds
) -> list[int]:
    count = len(view.operands)
    if step.operands and max(step.operands) >= count:
        raise Refusal(
            f"there is no operand {max(step.operands)}: it has {count}",
            f"count inputs, then outputs, from 0 to {count - 1}",
        )
    produced = [
        number
        for number, operand in enumerate(view.operands)
        if is_memref(operand)
        and not overwrites(view, number)
        and last_writer(operand, view.op, bounds)
    ]
    chosen = [number for number in step.operands or produced if number in produced]
    if not produced:
        raise Refusal(
            "no op before it in its block writes what it reads, so there is nothing to fuse",
            "use `tile`, or put `fuse` before the step that made loops around it",
        )
    if not chosen:
        raise Refusal(
            f"the operands {step.operands} have no producer in its block",
            f"use `operands: {produced}`",
        )
    for number in sorted(set(step.operands or ()) - set(chosen)):
        context.remark(f"operand {number} has no producer in its block")
    return chosen


def _reductions_inside(view: Structured, tiling: Tiling) -> Tiling:
    """What initialises an output must stay outside its reduction loops, so those go last."""
    order = sorted(tiling.tiles, key=lambda loop: loop in view.carried_loops)
    return dataclasses.replace(tiling, tiles={loop: tiling.tiles[loop] for loop in order})
