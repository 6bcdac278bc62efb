"""`tile` on an `scf.for`: an outer loop over blocks of its trips."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, create, inside, redirect, terminator
from tilewright.ir.tags import record_loops
from tilewright.strategy.steps import Tile

AS_IN = "write for example `sizes: [4]`; `skew` tiles the loop together with its ops"


def tile_loop(loop: ir.Operation, step: Tile) -> list[ir.Operation]:
    """The trips keep their order, so this is always right. Continues on the inner loop."""
    bounds = Bounds()
    span = bounds.progression(body(loop).arguments[0])
    sizes = step.sizes(loop) if callable(step.sizes) else step.sizes
    if len(sizes) != 1 or sizes[0] < 1 or step.loop != "for" or step.distribute or step.interchange:
        raise Refusal("a loop takes one size above 0, and no other key", AS_IN)
    if span is None or span.step is None:
        raise Refusal("it does not count an `index` up by a constant step", "give it such a step")
    start, stop, _, *initial = loop.operands
    stride = sizes[0] * span.step
    with before(loop):
        outer = build.carrying_loop(start, stop, stride, initial)
    first, *carried = body(outer).arguments
    redirect(loop.results, outer.results)
    with inside(body(outer)):
        length = Affine.of(stride)
        if bounds.multiple_of(span.stops[0] - span.start) % stride:
            length = Affine.of(build.minimum(stride, span.stops[0] - Affine.of(first)))
        end = build.index(Affine.of(first) + length)
        create("scf.yield", list(loop.results))
    loop.move_before(terminator(body(outer)))
    for number, value in enumerate([first, end, loop.operands[2], *carried]):
        loop.operands[number] = value
    record_loops(loop, [outer])
    return [loop]
