"""Replaces a loop by copies of its body, with loops around them or without."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import applied, before, body, create, inside, ops_between, owner_op, replace
from tilewright.ir.tags import set_tag, tag_of
from tilewright.schedule.cleanups.loops import initial_values
from tilewright.schedule.steps.unroll.trips import Factor, Trips, trips_of

ALWAYS_UNROLL = "unroll_loop"

Values = list[ir.Value]


def unroll_loop(loop: ir.Operation, factor: Factor) -> list[ir.Operation]:
    """Returns the ops that now stand in the loop's place."""
    unroller = Unroller(loop, trips_of(loop), Bounds())
    trips = unroller.trips
    with before(loop):
        landmark = owner_op(build.index(0))
        if trips.are_at_most(factor):
            values = unroller.copies(
                trips.start, trips.most or 0, initial_values(loop), trips.stops
            )
        else:
            values = unroller.loops(int(factor), initial_values(loop))
    made = ops_between(landmark, loop)
    replace(loop, values)
    return made


@dataclass(frozen=True)
class Unroller:
    """Builds at the insertion point. Each method takes and returns the carried values."""

    loop: ir.Operation
    trips: Trips
    bounds: Bounds

    def loops(self, factor: int, values: Values) -> Values:
        start, stops, step = self.trips.start, self.trips.stops, self.trips.step
        if len(stops) > 1:
            # A remainder would start at the least of several values, which affine.for cannot say.
            return self.new_loop([start], stops, factor, values, guards=stops)
        stride = step * factor
        end = start + (stops[0] - start + (step - 1)) // stride * stride
        values = self.new_loop([start], [end], factor, values)
        if self.bounds.proves(end >= stops[0]):
            return values
        starts = [end] if self.bounds.proves(stops[0] >= start) else [end, start]
        return self.new_loop(starts, stops, 1, values)

    def copies(self, start: Affine, count: int, values: Values, stops: Sequence[Affine]) -> Values:
        """A copy that may lie past one of the `stops` is put under an `scf.if`."""
        for number in range(count):
            index = start + number * self.trips.step
            doubtful = [stop for stop in stops if not self.bounds.proves(index < stop)]
            values = (
                self._guarded(index, doubtful, values) if doubtful else self._trip(index, values)
            )
        return values

    def _trip(self, index: Affine, values: Values) -> Values:
        position = build.index_cast(build.index(index), body(self.loop).arguments[0].type)
        return applied(body(self.loop), position, *values)

    def _guarded(self, index: Affine, stops: list[Affine], values: Values) -> Values:
        condition = build.compare("slt", index, build.minimum(*stops))
        types = [value.type for value in values]
        guard = build.if_else(condition, types, lambda: self._trip(index, values), lambda: values)
        return list(guard.results)

    def new_loop(
        self,
        starts: list[Affine],
        stops: list[Affine],
        count: int,
        values: Values,
        guards: Sequence[Affine] = (),
    ) -> Values:
        is_affine = self.loop.name == "affine.for"
        make = build.affine_loop if is_affine else _scf_for
        loop = make(starts, stops, count * self.trips.step, values)
        set_tag(loop, tag_of(self.loop))
        if ALWAYS_UNROLL in self.loop.attributes:
            loop.attributes[ALWAYS_UNROLL] = ir.UnitAttr.get()
        index, *carried = body(loop).arguments
        with inside(body(loop)):
            results = self.copies(Affine.of(index), count, list(carried), guards)
            create("affine.yield" if is_affine else "scf.yield", results)
        return list(loop.results)


def _scf_for(starts: list[Affine], stops: list[Affine], step: int, values: Values) -> ir.Operation:
    start = build.maximum(*starts) if len(starts) > 1 else build.index(starts[0])
    return build.carrying_loop(start, stops[0], step, values)
