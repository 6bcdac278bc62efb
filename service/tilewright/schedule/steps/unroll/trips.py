"""The trips of a loop that is to be unrolled."""

from dataclasses import dataclass
from typing import Literal

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import body, literal_of
from tilewright.ir.traits import SERIAL_LOOPS

Factor = int | Literal["full"]


@dataclass(frozen=True)
class Trips:
    start: Affine
    stops: list[Affine]
    step: int
    # A constant bound on their number.
    most: int | None

    def are_at_most(self, factor: Factor) -> bool:
        return self.most is not None and (factor == "full" or self.most <= factor)


def trips_of(loop: ir.Operation) -> Trips:
    if loop.name not in SERIAL_LOOPS:
        raise Refusal(
            f"the loop is an {loop.name}, and only scf.for and affine.for are unrolled",
            "choose another `depth`, or tile again with `loop: for`",
        )
    bounds = Bounds()
    span = bounds.progression(body(loop).arguments[0])
    if span is not None and span.step is not None:
        start, stops, step = span.start, span.stops, span.step
    elif numbers := _constant_bounds(loop):
        start, stops, step = Affine.of(numbers[0]), [Affine.of(numbers[1])], numbers[2]
    else:
        raise Refusal(
            "the loop neither has constant bounds, nor counts an `index` by a constant step",
            "write it as `scf.for %i = %start to %stop step %constant`",
        )
    lengths = [length for stop in stops if (length := bounds.most(stop - start)) is not None]
    most = max(0, -(-min(lengths) // step)) if lengths else None
    return Trips(start, stops, step, most)


def copy_count(trips: Trips, factor: Factor) -> int:
    """How often the body will stand in the IR, the remainder included."""
    if trips.are_at_most(factor):
        return trips.most or 0
    if factor == "full":
        raise Refusal(
            "the loop's number of trips has no constant bound",
            "give a number, for example `factor: 4`, or tile once more",
        )
    return factor + 1


def _constant_bounds(loop: ir.Operation) -> list[int] | None:
    """Start, stop and step of an `scf.for` that counts in another type than `index`."""
    literals = map(literal_of, list(loop.operands)[:3]) if loop.name == "scf.for" else ()
    numbers = [ir.IntegerAttr(it).value for it in literals if it is not None]
    if len(numbers) < 3 or numbers[2] <= 0:
        return None
    return None if "unsignedCmp" in loop.attributes and min(numbers) < 0 else numbers
