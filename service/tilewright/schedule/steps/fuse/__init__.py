"""The `fuse` step: tiles an op, and computes its producers tile by tile in the same loops."""

import contextlib
import dataclasses
import functools

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.tags import describe, names_of, unanswered
from tilewright.ir.types import is_memref
from tilewright.schedule.steps.fuse.buffers import last_writer, overwrites
from tilewright.schedule.steps.fuse.emission import emit
from tilewright.schedule.steps.fuse.group import REJECTED, Group, find_group
from tilewright.schedule.steps.fuse.nest import Nest, plan_nest
from tilewright.schedule.steps.fuse.repeats import note_repeats
from tilewright.schedule.steps.fuse.sliding import Sliding, plan_sliding
from tilewright.schedule.steps.shared.distribution import distribute_loops
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.tile import Tiling, plan_tiling
from tilewright.strategy.steps import Fuse, Tile
from tilewright.strategy.values import quote

MAX_STOPS = 3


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
    if tiling.overrides(step.interchange):
        context.remark("the reduction loops are tiled further inside, whatever `interchange` says")
    nest = plan_nest(view, tiling, len(step.distribute.grid) if step.distribute else 0, bounds)
    accepts = functools.partial(context.accepts, step.producers) if step.producers else None
    group = find_group(nest, operands, accepts, bounds)
    # Markers follow what earlier steps did, so it is no slip if no producer here has one.
    if not group.producers and not (step.producers and step.producers.marker):
        raise _nothing_fuses(nest, group, operands, bounds)
    sliding = Sliding() if step.store_at is None else plan_sliding(nest, group, step.store_at)
    _remark_on(nest, group, step, context)
    note_repeats(nest, group, sliding, bounds)

    tiled = emit(nest, group, sliding, step.producer_mark)
    if step.distribute:
        distribute_loops(tiled.loops, step.distribute)
    return [tiled.op]


def _remark_on(nest: Nest, group: Group, step: Fuse, context: StepContext) -> None:
    """Who lists the producers by name needs to hear only of those that were not fused."""
    is_listed = step.producers is not None and step.producers.name is not None
    for producer, reason in group.stops:
        if not (is_listed and step.producers and not context.accepts(step.producers, producer)):
            context.remark(f"fusion stops at {describe(producer)}: {reason}")
    reached = [*(it.view.op for it in group.producers), *(op for op, _ in group.stops)]
    for name in unanswered(step.producers.name or (), reached) if step.producers else ():
        context.remark(f"fusion reaches no producer named {quote(name)}")
    for member in () if is_listed else reversed(group.producers):
        loops = [loop for level in nest.levels[: member.depth] for loop in level]
        context.remark(f"{describe(member.view.op)} is fused into the loops {loops}")


def _nothing_fuses(nest: Nest, group: Group, operands: list[int], bounds: Bounds) -> Refusal:
    stops = [f"fusion stops at {describe(op)}: {reason}" for op, reason in group.stops]
    reason = "; ".join(["no producer can be fused", *stops[:MAX_STOPS]])
    if rejected := [names_of(op)[0] for op, why in group.stops if why == REJECTED and names_of(op)]:
        return Refusal(
            reason, f"write `producers: {{name: [{', '.join(rejected)}]}}`, or use `tile`"
        )
    view = nest.consumer.view
    for loop in view.parallel_loops:
        sizes = [0] * loop + [nest.tiling.tiles.get(loop, 1)]
        with contextlib.suppress(Refusal):
            other = plan_nest(view, plan_tiling(view, Tile(sizes=sizes), bounds), 0, bounds)
            if fused := find_group(other, operands, None, bounds).producers:
                return Refusal(reason, f"`sizes: {sizes}` would fuse {describe(fused[0].view.op)}")
    return Refusal(reason, "use `tile`, which leaves the producers where they are")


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
