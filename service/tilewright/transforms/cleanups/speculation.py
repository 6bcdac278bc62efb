"""Keeps what may fault from leaving a loop of the user's that may make no trip.

To MLIR a view is harmless and free to be hoisted. The back end checks it where it stands.
"""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.alias import VIEWS
from tilewright.ir.bounds import Bounds
from tilewright.ir.edit import add_block, before, body, create, inside, walk
from tilewright.ir.tags import retag, tag_of
from tilewright.transforms.cleanups.loops import initial_values

CHECKED = VIEWS | {"tensor.extract", "tensor.extract_slice", "tensor.cast"}
COUNTED_LOOPS = ("scf.for", "affine.for", "scf.parallel", "scf.forall")


def guard_idle_loops(function: ir.Operation) -> None:
    """Puts each such loop under an `scf.if`, where what is hoisted then stops."""
    for loop in walk(function):
        if loop.name not in COUNTED_LOOPS or tag_of(loop).loop_id is not None:
            continue
        if tag_of(loop).guarded or not _holds_invariant_check(loop):
            continue
        with before(loop):
            condition = _makes_a_trip(loop)
            if condition is not None:
                _guard(loop, condition)
        retag(loop, guarded=True)


def _holds_invariant_check(loop: ir.Operation) -> bool:
    varying: set[ir.Value] = set(body(loop).arguments)
    for op in walk(loop)[1:]:
        if not varying.isdisjoint(op.operands):
            varying.update(op.results)
        elif op.name in CHECKED:
            return True
    return False


def _makes_a_trip(loop: ir.Operation) -> ir.Value | None:
    """None if it surely does."""
    bounds = Bounds()
    spans = [bounds.progression(index) for index in body(loop).arguments]
    if loop.name == "scf.for" and spans[0] is None:
        below = "ult" if "unsignedCmp" in loop.attributes else "slt"
        return build.compare(below, loop.operands[0], loop.operands[1])
    condition = None
    for span in filter(None, spans):
        if not all(bounds.proves(span.start < stop) for stop in span.stops):
            runs = build.compare("slt", span.start, build.minimum(*span.stops))
            condition = runs if condition is None else build.binary("arith.andi", condition, runs)
    return condition


def _guard(loop: ir.Operation, condition: ir.Value) -> None:
    """At the insertion point. Without a trip, a loop's results are its initial values."""
    guard = create("scf.if", [condition], [result.type for result in loop.results], regions=2)
    for old, new in zip(loop.results, guard.results, strict=True):
        old.replace_all_uses_with(new)
    with inside(add_block(guard, [])):
        loop.move_before(create("scf.yield", list(loop.results)))
    with inside(add_block(guard, [], region=1)):
        create("scf.yield", initial_values(loop))
