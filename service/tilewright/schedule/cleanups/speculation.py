"""Keeps what may fault from leaving a loop that may make no trip.

To MLIR a view or a remainder is harmless and free to be hoisted. The back end checks it where it
stands.
"""

from collections.abc import Iterator

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import (
    add_block,
    arguments_of,
    before,
    body,
    create,
    inside,
    operations,
    redirect,
    walk,
)
from tilewright.ir.maps import is_affine
from tilewright.ir.tags import retag, tag_of
from tilewright.ir.traits import AFFINE_MAPS, ALLOCATIONS, SERIAL_LOOPS, VIEWS
from tilewright.ir.types import is_tensor, shape_of
from tilewright.schedule.cleanups.loops import initial_values

# MLIR knows that the other divisions may fault.
MOVABLE_DIVISIONS = frozenset({"arith.remsi", "arith.remui", "arith.floordivsi", "math.ipowi"})
CHECKED = VIEWS | {"tensor.extract", "tensor.extract_slice", "tensor.cast"}
COUNTED_LOOPS = SERIAL_LOOPS | {"scf.parallel", "scf.forall"}


def guard_idle_loops(function: ir.Operation) -> None:
    """Puts each such loop under an `scf.if`, where what is hoisted then stops."""
    for loop in walk(function):
        if loop.name not in COUNTED_LOOPS or tag_of(loop).guarded:
            continue
        if not _holds_invariant_check(loop):
            continue
        guard_if_idle(loop)
        retag(loop, guarded=True)


def guard_if_idle(loop: ir.Operation) -> None:
    """Puts the loop under an `scf.if` that it makes a trip, unless it surely does."""
    with before(loop):
        if (condition := _makes_a_trip(loop)) is not None:
            _guard(loop, condition)


def may_hoist(function: ir.Operation) -> bool:
    """False if a check would leave the body of an `scf.while`, for which there is no guard."""
    return not any(
        _is_checked(op) and not _is_static_view(op)
        for loop in walk(function)
        if loop.name == "scf.while"
        for op in _invariant_ops(body(loop, 1), inner_indices_vary=True)
    )


def _divides(op: ir.Operation) -> bool:
    return op.name in MOVABLE_DIVISIONS or (
        op.name in AFFINE_MAPS and not is_affine(op.attributes["map"])
    )


def _is_checked(op: ir.Operation) -> bool:
    """An op that makes a tensor is checked for sizes that do not fit together."""
    if op.name.startswith(("linalg.", "tensor.")) and any(map(is_tensor, op.results)):
        values = filter(is_tensor, (*op.operands, *op.results))
        if not all(ir.ShapedType(value.type).has_static_shape for value in values):
            return True
    return op.name in CHECKED or _divides(op)


def _is_static_view(op: ir.Operation) -> bool:
    """MLIR's verifier has checked it."""
    is_constant = op.name == "memref.subview" and len(op.operands) == 1
    return is_constant and None not in shape_of(op.operands[0].type)


def _holds_invariant_check(loop: ir.Operation) -> bool:
    """The slices in a loop that a step made are valid even without a trip."""
    if tag_of(loop).loop_id is not None:
        ops = _invariant_ops(body(loop), inner_indices_vary=True)
        return any(map(_divides, ops))
    return any(
        _is_checked(op) or (op.name in ALLOCATIONS and len(op.operands) > 0)
        for op in _invariant_ops(body(loop), inner_indices_vary=False)
    )


def _invariant_ops(block: ir.Block, *, inner_indices_vary: bool) -> Iterator[ir.Operation]:
    """The index of an inner loop becomes fixed if that turns out to make one trip."""
    varying: set[ir.Value] = set(block.arguments)
    for op in (nested for child in operations(block) for nested in walk(child)):
        if varying.isdisjoint(op.operands):
            yield op
        else:
            varying.update(op.results)
        if inner_indices_vary and len(op.regions):
            varying.update(arguments_of(op))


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
    redirect(loop.results, guard.results)
    with inside(add_block(guard, [])):
        loop.move_before(create("scf.yield", list(loop.results)))
    with inside(add_block(guard, [], region=1)):
        create("scf.yield", initial_values(loop))
