"""The `peel` step: a loop's partial last trip, or its first, stands apart from the others."""

from iree.compiler import ir

from tilewright.errors import LimitRefusal, Refusal
from tilewright.ir import build
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, ops_between, owner_op, replace, walk
from tilewright.ir.tags import name_part, names_of, origin_of, retag, tag_of
from tilewright.ir.traits import SERIAL_LOOPS
from tilewright.schedule.cleanups.loops import initial_values
from tilewright.schedule.steps.shared.loops import loop_at_depth, selected_inside
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.unroll.copies import Unroller
from tilewright.schedule.steps.unroll.trips import Trips, trips_of
from tilewright.settings import passed_limit
from tilewright.strategy.steps import Peel

# What the ops of the peeled trip add to their names.
REST, FIRST = "rest", "first"


def peel(op: ir.Operation, step: Peel, context: StepContext) -> list[ir.Operation]:
    """A loop is peeled once for all the selected ops in it. Their copies go on in the chain."""
    loop = loop_at_depth(op, step.depth)
    if loop is None or not _has_a_trip_to_peel(loop, step):
        context.remark(f"its loop at depth {step.depth} has only one trip, or only whole ones")
        return [op]
    selected, loops = selected_inside(loop, step.depth, context)
    loops = [inner for inner in loops if _has_a_trip_to_peel(inner, step)]
    if limit := passed_limit("max_ops", len(walk(loop)) << len(loops)):
        raise LimitRefusal(f"it would make more ops than {limit}", "peel fewer loops")
    for part in selected:
        retag(part, chain=True)
    for inner in reversed(loops):
        made = _peel_loop(inner, step.front)
    return [part for top in made for part in walk(top) if tag_of(part).chain]


def _has_a_trip_to_peel(loop: ir.Operation, step: Peel) -> bool:
    trips = _trips(loop)
    is_even = Bounds().multiple_of(trips.stops[0] - trips.start) % trips.step == 0
    return not trips.are_at_most(1) and (step.front or not is_even)


def _trips(loop: ir.Operation) -> Trips:
    if loop.name not in SERIAL_LOOPS:
        raise Refusal(
            f"the loop is an {loop.name}, and only scf.for and affine.for are peeled",
            "choose another `depth`, or tile again with `loop: for`",
        )
    if len((trips := trips_of(loop)).stops) > 1:
        raise Refusal("the loop ends at the least of several bounds", "tile with `loop: for`")
    return trips


def _peel_loop(loop: ir.Operation, front: bool) -> list[ir.Operation]:
    """Returns the ops that now stand in the loop's place."""
    trips, bounds, values = _trips(loop), Bounds(), initial_values(loop)
    copier, start, stops = Unroller(loop, trips, bounds), trips.start, trips.stops
    with before(loop):
        beginning = owner_op(build.index(0))
        if front:
            values = copier.copies(start, 1, values, stops)
            _name(ops_between(beginning, loop), FIRST)
            values = copier.new_loop([start + trips.step], stops, 1, values)
        else:
            end = start + (stops[0] - start) // trips.step * trips.step
            values = copier.new_loop([start], [end], 1, values)
            middle = owner_op(build.index(0))
            starts = [end] if bounds.proves(stops[0] >= start) else [end, start]
            values = copier.new_loop(starts, stops, 1, values)
            _name(ops_between(middle, loop), REST)
    made = ops_between(beginning, loop)
    replace(loop, values)
    return made


def _name(tops: list[ir.Operation], suffix: str) -> None:
    for op in (op for top in tops for op in walk(top)):
        if names_of(op) and (origin := origin_of(op)):
            name_part(op, suffix, of_whole=True, becomes=origin.op_name)
