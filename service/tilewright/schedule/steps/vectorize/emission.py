"""Writes a structured op as reads, vector arithmetic and writes."""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Map
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import Combiner, combiner, identity
from tilewright.ir.edit import operations, owner_op
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type, is_memref
from tilewright.ir.vectors import reduce
from tilewright.schedule.steps.vectorize.body import Body
from tilewright.schedule.steps.vectorize.contract import contraction_space, emit_contraction
from tilewright.schedule.steps.vectorize.space import Lanes, Space


def emit(view: Structured, along: int | None, bounds: Bounds) -> ir.Operation:
    """Returns the op that stays inside the reduction loops, or else the first write."""
    space = _space(view, along, bounds)
    if (wider := contraction_space(view, space)) is not None:
        return emit_contraction(view, wider)
    body = Body(space)
    for number, (operand, results) in enumerate(zip(view.operands, view.maps, strict=True)):
        if view.is_read(number):
            is_output = number >= len(view.inputs)
            body.values[view.arguments[number]] = _read(space, operand, results, is_output)
    reduced = {
        output: found
        for output, results in enumerate(view.output_maps)
        if space.loops_of(results) != space.loops and (found := combiner(view, output))
    }
    combiners = [found.op for found in reduced.values()]
    for op in operations(view.body)[:-1]:
        if op not in combiners:
            body.add(op)
    finals = [
        _reduce(view, output, reduced[output], body) if output in reduced else body.lanes(value)
        for output, value in enumerate(view.yielded)
    ]
    writes = list(map(space.write, finals, view.outputs, view.output_maps))
    is_accumulated = view.carried_loops and combiner(view, 0) is not None
    return owner_op(finals[0].value) if is_accumulated else writes[0]


def _space(view: Structured, along: int | None, bounds: Bounds) -> Space:
    """A loop of one iteration is no vector dimension, unless the lanes have no other."""
    sizes = view.sizes(bounds)
    widths = [max(bounds.most(size) or 1, 1) for size in sizes]
    loops = [loop for loop in view.loops if widths[loop] > 1 and loop != along]
    if along is not None and (widths[along] > 1 or _is_plain(view, along)):
        loops.append(along)
    return Space(tuple(loops), sizes, widths, bounds)


def _is_plain(view: Structured, loop: int) -> bool:
    uses = [[result for result in results if loop in result.loops] for results in view.maps]
    is_simple = all(len(found) <= 1 and all(r.loop == loop for r in found) for found in uses)
    return is_simple and loop not in view.carried_loops


def _read(space: Space, operand: ir.Value, results: Map, is_output: bool) -> Lanes:
    if not is_memref(operand):
        return Lanes(operand)
    # An output is read by a transfer even so, which lets it leave the loop with its write.
    if space.loops_of(results) or is_output:
        return space.read(operand, results)
    return Lanes(build.load(operand, [result.at([0] * len(space.sizes)) for result in results]))


def _reduce(view: Structured, output: int, found: Combiner, body: Body) -> Lanes:
    space = body.space
    accumulator = body.lanes(view.arguments[len(view.inputs) + output])
    summed = [loop for loop in space.loops if loop not in accumulator.loops]
    term = body.lanes(found.term)
    if space.is_partial(summed):
        neutral = identity(found.kind, element_type(term.value.type))
        terms = space.padded(term, space.loops, neutral)
    else:
        terms = space.spread(term, space.loops)
    dimensions = [space.loops.index(loop) for loop in summed]
    return Lanes(reduce(found.kind, terms, accumulator.value, dimensions), accumulator.loops)
