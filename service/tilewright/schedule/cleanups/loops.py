"""Simplifies loops and tile sizes with what their bounds prove."""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, NotAffineError
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import (
    add_block,
    attributes_of,
    before,
    body,
    create,
    inside,
    operations,
    redirect,
    replace,
    segments,
    terminator,
)
from tilewright.ir.maps import read_map
from tilewright.ir.tags import set_tag, tag_of
from tilewright.ir.traits import AFFINE_EXTREMES, SERIAL_LOOPS


def fold_minima(ops: list[ir.Operation]) -> bool:
    """Replaces an `affine.min` or `affine.max` by the one result that always wins."""
    bounds = Bounds()
    winners = [
        (op, winner)
        for op in ops
        if op.name in AFFINE_EXTREMES and (winner := _winner(op, bounds)) is not None
    ]
    # Last first: a winner may mention the result of an earlier op, whose uses are then replaced.
    for op, winner in reversed(winners):
        with before(op):
            replace(op, [build.index(winner)])
    return bool(winners)


def _winner(op: ir.Operation, bounds: Bounds) -> Affine | None:
    if (values := bounds.values(Affine.of(op.result))) and len(values) == 1:
        return Affine.of(min(values))
    try:
        known = read_map(op.attributes["map"], [bounds.of(value) for value in op.operands])
    except NotAffineError:
        return None
    sign = 1 if op.name == "affine.min" else -1
    for candidate in known:
        if all(bounds.proves(candidate * sign <= other * sign) for other in known):
            return candidate if bounds.never_wraps(*known) else None
    return None


def runs_at_least_once(loop: ir.Operation, bounds: Bounds) -> bool:
    span = bounds.progression(body(loop).arguments[0])
    return span is not None and all(bounds.proves(span.start < stop) for stop in span.stops)


def inline_single_trips(ops: list[ir.Operation]) -> bool:
    bounds = Bounds()
    single = [
        (loop, start)
        for loop in ops
        if loop.name in SERIAL_LOOPS and (start := _only_index(loop, bounds)) is not None
    ]
    for loop, start in reversed(single):
        with before(loop):
            index = build.index(start)
        inline_trip(loop, index, loop)
    return bool(single)


def _only_index(loop: ir.Operation, bounds: Bounds) -> Affine | None:
    span = bounds.progression(body(loop).arguments[0])
    if span is None or span.step is None or not runs_at_least_once(loop, bounds):
        return None
    is_last = any(bounds.proves(stop <= span.start + span.step) for stop in span.stops)
    return span.start if is_last else None


def inline_trip(loop: ir.Operation, index: ir.Value, place: ir.Operation) -> None:
    """Replaces the loop by its first trip, at this index. That goes before `place`."""
    block = body(loop)
    redirect(block.arguments, [index, *initial_values(loop)])
    for op in operations(block)[:-1]:
        op.move_before(place)
    replace(loop, list(terminator(block).operands))


def initial_values(loop: ir.Operation) -> list[ir.Value]:
    operands = list(loop.operands)
    return operands[len(operands) - len(loop.results) :]


def carry(loop: ir.Operation, first: ir.Value, next_: ir.Value) -> tuple[ir.Operation, ir.Value]:
    """Rebuilds the loop with one more carried value, and returns it with that block argument."""
    attributes = attributes_of(loop)
    if loop.name == "affine.for":
        lower, upper, carried = ir.DenseI32ArrayAttr(attributes["operandSegmentSizes"])
        attributes["operandSegmentSizes"] = segments(lower, upper, carried + 1)
    types = [*(result.type for result in loop.results), first.type]
    with before(loop):
        wider = create(loop.name, [*loop.operands, first], types, 1, **attributes)
    set_tag(wider, tag_of(loop))
    block = add_block(wider, [body(loop).arguments[0].type, *types])
    last = terminator(body(loop))
    with inside(block):
        end = create(last.name, [*last.operands, next_])
    for op in operations(body(loop))[:-1]:
        op.move_before(end)
    redirect(body(loop).arguments, list(block.arguments)[:-1])
    replace(loop, list(wider.results)[:-1])
    return wider, block.arguments[len(types)]
