"""The loop of `scf.for` and `affine.for`, split into full tiles and a remainder where that pays."""

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.control import Body, Values
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.memory import sweeping
from tilewright.ir.traits import SERIAL_LOOPS


def emit_loop(
    emitter: Emitter,
    op: ir.Operation,
    index: ir.Value | None,
    span: tuple[Index, Index, Index],
    body: Body,
    initial: Values,
) -> Values:
    """Runs `body` from a start to a stop by a positive step. `index` takes those values."""
    math = emitter.math
    if op.name in SERIAL_LOOPS:
        body = _swept(emitter, op, body)
    source = None if index is None else (op, index)
    start, stop, step = span
    trips = control.trip_count(emitter, start, stop, step)
    sizes = emitter.module_builder.peeling.sizes(op)
    allow_all_sizes(emitter, op)
    ending = [size for size in sizes if size.ends_loop and op.name in SERIAL_LOOPS]
    if not ending:
        return control.stepping_loop(emitter, start, step, trips, body, initial, source)

    length = math.select(math.compare(start, "<", stop), math.sub(stop, start), 0)
    full_trips = math.unsigned_quotient(length, step)
    emitter.tile_sizes.update({size.value: [size.full] for size in ending})
    carried = control.stepping_loop(emitter, start, step, full_trips, body, initial, source)
    if not all(size.partial for size in ending):
        return carried

    def remainder() -> Values:
        emitter.tile_sizes.update({size.value: size.partial for size in ending})
        with control.within(emitter, None):
            return body(math.add(start, math.mul(full_trips, step)), carried)

    is_partial = math.compare(math.mul(full_trips, step), "!=", length)
    return control.choose(emitter, is_partial, remainder, lambda: carried)


def _swept(emitter: Emitter, loop: ir.Operation, body: Body) -> Body:
    since = sweeping.mark(emitter, loop)

    def trip(index: Index, carried: Values) -> Values:
        yielded = body(index, carried)
        sweeping.sweep(emitter, since, loop.results.types, yielded)
        return yielded

    return trip


def allow_all_sizes(emitter: Emitter, loop: ir.Operation) -> None:
    """Makes the loop's body branch on the sizes of its tiles."""
    for size in emitter.module_builder.peeling.sizes(loop):
        emitter.tile_sizes[size.value] = [size.full, *size.partial]
