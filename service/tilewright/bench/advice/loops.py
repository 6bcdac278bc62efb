"""How often the loops around an op run, as far as the IR tells."""

import math

from iree.compiler import ir

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ancestors, body, walk
from tilewright.ir.traits import LOOPS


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
