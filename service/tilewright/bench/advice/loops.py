"""How often an op and the loops around it run, as far as the IR tells."""

import math

from iree.compiler import ir

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ancestors, body, walk
from tilewright.ir.structured import structured
from tilewright.ir.traits import LOOPS, READ, WRITE
from tilewright.ir.types import is_memref


def trips_around(op: ir.Operation, bounds: Bounds) -> dict[ir.Value, float]:
    """The most trips of each loop index around the op, innermost first; infinite if unknown."""
    trips: dict[ir.Value, float] = {}
    for loop in ancestors(op):
        for index in reversed(list(body(loop).arguments)) if loop.name in LOOPS else ():
            if span := bounds.progression(index):
                lengths = [bounds.most(stop - span.start) for stop in span.stops]
                known = [math.ceil(n / (span.step or 1)) for n in lengths if n is not None]
                trips[index] = min(known, default=math.inf)
    return trips


def is_innermost_loop(op: ir.Operation) -> bool:
    return op.name in LOOPS and not any(inner.name in LOOPS for inner in walk(op)[1:])


def iterations_of(op: ir.Operation, bounds: Bounds) -> float:
    if view := structured(op):
        return math.prod(bounds.most(size) or 0 for size in view.sizes(bounds))
    vector = op.result if op.name == READ else op.operands[0]
    return math.prod(ir.VectorType(vector.type).shape)


def accesses_of(op: ir.Operation, bounds: Bounds) -> float:
    """A loop whose trips are unknown counts once."""
    if (view := structured(op)) is None and op.name not in (READ, WRITE):
        return 0
    trips = (n for n in trips_around(op, bounds).values() if math.isfinite(n))
    each = sum(map(is_memref, view.operands)) if view else 1
    return each * iterations_of(op, bounds) * math.prod(trips)
