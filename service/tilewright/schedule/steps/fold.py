"""The `fold` step: an op reads through a transpose or broadcast instead of from its result."""

import contextlib
import dataclasses
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.alias import accesses, is_local, may_overlap
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import is_passthrough
from tilewright.ir.edit import before, clone, defining_op, each_user, erase, ops_between, replace
from tilewright.ir.maps import write_map
from tilewright.ir.structured import Structured, require_structured, structured
from tilewright.ir.tags import set_tag, tag_of, written_name
from tilewright.ir.types import is_memref, is_tensor
from tilewright.schedule.steps.generalize import replace_by_generic
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.producers import (
    before_unit_reshapes,
    compose,
    erase_if_unused,
    indices_for,
    is_pointwise,
    require_same_inputs,
    sizeless_loops,
)
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Fold

TAKE_MAPS = ("linalg.generic", "linalg.matmul", "linalg.batch_matmul", "linalg.contract")


@dataclass(frozen=True)
class Folded:
    """The op as it is to become, and what is to be tidied up afterwards."""

    view: Structured
    producers: list[ir.Operation] = field(default_factory=list)
    releases: list[ir.Operation] = field(default_factory=list)


def fold(op: ir.Operation, step: Fold, context: StepContext) -> list[ir.Operation]:
    folded = _plan(require_structured(op), step.operands, context)
    result = _rebuild(folded.view)
    for release in folded.releases:
        release.move_after(result)
    for producer in _consumers_first(folded.producers):
        _erase_if_unread(producer)
    return [result]


def _plan(view: Structured, operands: list[int] | None, context: StepContext) -> Folded:
    inputs = range(len(view.inputs))
    if wrong := [number for number in operands or [] if number not in inputs]:
        raise Refusal(f"operand {wrong[0]} is none of its inputs", f"choose from {list(inputs)}")
    folded = Folded(view)
    obstacles = []
    for number in operands or inputs:
        try:
            further = _fold_operand(folded, number, context)
        except Refusal as refusal:
            if operands:
                raise
            obstacles.append(refusal)
            continue
        if further is None and operands:
            raise Refusal(
                f"no transpose or broadcast makes operand {number}", "leave it out of `operands`"
            )
        folded = further or folded
    if not folded.producers:
        hint = "match an op that reads the result of one"
        raise [*obstacles, Refusal("no transpose or broadcast makes any of its inputs", hint)][0]
    for obstacle in obstacles:
        context.remark(f"one operand was not folded: {obstacle.reason}")
    return folded


def _fold_operand(folded: Folded, number: int, context: StepContext) -> Folded | None:
    """Through all the producers in a row that can be folded. None if there is no such producer."""
    result = _fold_once(folded, number, context)
    with contextlib.suppress(Refusal):
        while result and (further := _fold_once(result, number, context)):
            result = further
    return result


def _fold_once(folded: Folded, number: int, context: StepContext) -> Folded | None:
    view = folded.view
    value, element = before_unit_reshapes(view.inputs[number], view.maps[number])
    producer = _producer(value, view.op, context)
    if producer is None:
        return None
    inputs, maps = list(view.inputs), list(view.maps)
    inputs[number] = producer.inputs[0]
    maps[number] = compose(producer.maps[0], indices_for(producer, element))
    if lost := sizeless_loops(maps, view.loop_count):
        raise Refusal(
            f"only the broadcast in operand {number} gives the size of loop {lost[0]}",
            "leave that operand out of `operands`",
        )
    releases = []
    if is_memref(value):
        require_independent(view, Bounds())
        require_independent(producer, Bounds())
        releases = require_same_inputs(producer, view, [(inputs[number], maps[number])])
    return Folded(
        dataclasses.replace(view, inputs=inputs, maps=maps),
        [*folded.producers, producer.op],
        folded.releases + releases,
    )


def _producer(value: ir.Value, reader: ir.Operation, context: StepContext) -> Structured | None:
    if is_tensor(value):
        op = defining_op(value)
        return _as_rearrangement(op) if op else None
    if not is_memref(value):
        return None
    for op in _possible_writers(value, context):
        if op.block == reader.block and op.is_before_in_block(reader):
            view = _as_rearrangement(op)
            if view and _lasts_until(op, value, reader):
                return view
    return None


def _possible_writers(buffer: ir.Value, context: StepContext) -> list[ir.Operation]:
    """The ops of two operands that have it as the second. Folding makes no new ones."""
    if buffer in context.ruled_out:
        return []
    as_second = (use.owner.operation for use in buffer.uses if use.operand_number == 1)
    writers = [op for op in as_second if len(op.operands) == 2]
    if not writers:
        context.ruled_out.add(buffer)
    return writers


def _as_rearrangement(op: ir.Operation) -> Structured | None:
    view = structured(op)
    if view is None or (len(view.inputs), len(view.outputs)) != (1, 1):
        return None
    source, target = view.operands
    if (is_tensor(source), is_memref(source)) != (is_tensor(target), is_memref(target)):
        return None
    is_plain = all(result.loop is not None or result == 0 for result in view.maps[0])
    moves = is_plain and view.maps[0] != view.maps[1]
    return view if moves and is_pointwise(view) and is_passthrough(view) else None


def _lasts_until(writer: ir.Operation, buffer: ir.Value, reader: ir.Operation) -> bool:
    bounds = Bounds()
    between = (access for op in ops_between(writer, reader) for access in accesses(op))
    return not any(a.writes and may_overlap(a.buffer, buffer, bounds) for a in between)


def _rebuild(view: Structured) -> ir.Operation:
    """The named op itself if it can say such maps; else a generic that answers to its name."""
    op = view.op
    if op.name in TAKE_MAPS:
        with before(op):
            named = clone(op, {})
        for number, value in enumerate(view.inputs):
            named.operands[number] = value
        maps = [write_map(results, view.loop_count) for results in view.maps]
        named.attributes["indexing_maps"] = ir.ArrayAttr.get(maps)
        if _is_valid(named):
            replace(op, list(named.results))
            return named
        erase(named)
    tag = dataclasses.replace(tag_of(op), written_name=written_name(op))
    generic = replace_by_generic(view, view.loops)
    set_tag(generic, tag)
    return generic


def _is_valid(op: ir.Operation) -> bool:
    try:
        return op.verify()
    except ir.MLIRError:
        return False


def _consumers_first(producers: list[ir.Operation]) -> list[ir.Operation]:
    """Each once. One that serves two operands is listed after all that read it."""
    return list(reversed(dict.fromkeys(reversed(producers))))


def _erase_if_unread(producer: ir.Operation) -> None:
    if len(producer.results):
        erase_if_unused(producer)
        return
    buffer = producer.operands[1]
    others = (user for user in each_user(buffer) if user != producer)
    if is_local(buffer) and all(user.name == "memref.dealloc" for user in others):
        erase(producer)
