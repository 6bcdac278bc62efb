"""Makes a structured op on one tile of its iteration space."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Loop, Map, Quotient, Remainder
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import after, before, body, erase, owner_op, terminator
from tilewright.ir.structured import (
    BodyBuilder,
    Structured,
    body_of,
    index_dimension,
    make_generic,
    require_structured,
)
from tilewright.ir.tags import set_tag, tag_of
from tilewright.ir.types import is_memref, shape_of


@dataclass(frozen=True)
class Window:
    """For each loop, where the tile starts and how many iterations it has."""

    offsets: list[Affine]
    sizes: list[Affine]

    def along(self, loop: int, offset: Affine, size: Affine) -> "Window":
        offsets, sizes = list(self.offsets), list(self.sizes)
        offsets[loop], sizes[loop] = offset, size
        return Window(offsets, sizes)


@dataclass(frozen=True)
class Cut:
    """One dimension of an operand's slice. A size of None reaches to the operand's end."""

    offset: Affine
    size: Affine | None
    index: Affine
    stride: int = 1


WHOLE_AND_UNUSED = Cut(Affine.of(0), None, Affine.of(0))


def slice_op(view: Structured, window: Window, bounds: Bounds) -> ir.Operation:
    """The same op on slices, at the insertion point. `view.op` stays as it is."""
    cuts = [
        [cut(result, window, bounds) or _backwards(result, window) for result in results]
        for results in view.maps
    ]
    known = [[found or WHOLE_AND_UNUSED for found in row] for row in cuts]
    operands = [_slice(value, row, bounds) for value, row in zip(view.operands, known, strict=True)]
    op = rebuild(view, operands, [tuple(found.index for found in row) for row in known])
    sliced = require_structured(op)
    for number, row in enumerate(cuts):
        if None in row:
            _load_in_body(sliced, number, view.operands[number], view.maps[number])
    for index_op in sliced.index_ops():
        shift_index(index_op, window.offsets[index_dimension(index_op)])
    return op


def clipped(
    window: Window, sizes: Sequence[Affine], loops: Sequence[int], bounds: Bounds
) -> Window:
    """Without what lies outside these loops. A size may then be 0 or less."""
    for loop in loops:
        start, end = window.offsets[loop], window.offsets[loop] + window.sizes[loop]
        if not bounds.proves(start >= 0):
            start = Affine.of(build.maximum(start, 0))
        if not bounds.proves(end <= sizes[loop]):
            end = Affine.of(build.minimum(end, sizes[loop]))
        window = window.along(loop, start, end - start)
    return window


def rebuild(view: Structured, operands: Sequence[ir.Value], maps: Sequence[Map]) -> ir.Operation:
    """A copy with other operands. With other maps it is a generic that answers to the old name.

    Inputs beyond the op's own are not read.
    """
    if list(maps) == view.maps:
        op = view.op.clone().operation
        for number, operand in enumerate(operands):
            op.operands[number] = operand
        return op
    first_output = len(operands) - len(view.outputs)

    def compute(arguments: list[ir.Value]) -> Sequence[ir.Value]:
        return body_of(view)(arguments[: len(view.inputs)] + arguments[first_output:])

    inputs, outputs = operands[:first_output], operands[first_output:]
    op = make_generic(inputs, outputs, maps, view.loop_count, view.reduction_loops, compute)
    inherit_name(op, view.op)
    return op


def inherit_name(generic: ir.Operation, original: ir.Operation) -> None:
    tag = tag_of(original)
    name = None if original.name == generic.name else original.name
    set_tag(generic, dataclasses.replace(tag, written_name=tag.written_name or name))


def with_body(op: ir.Operation, build_body: BodyBuilder) -> ir.Operation:
    """Replaces an op on buffers by a generic with another body, which answers to the old name."""
    view = require_structured(op)
    with before(op):
        generic = make_generic(
            view.inputs, view.outputs, view.maps, view.loop_count, view.reduction_loops, build_body
        )
    inherit_name(generic, op)
    erase(op)
    return generic


def cut(result: Affine, window: Window, bounds: Bounds) -> Cut | None:
    """The part of a dimension that a tile indexes. None if no map can describe that part."""
    last = [size - 1 for size in window.sizes]
    if result.is_linear:
        return _linear_cut(result, window, last)
    if all(window.sizes[loop] == 1 for loop in result.loops):
        return Cut(result.at(window.offsets), Affine.of(1), Affine.of(0))
    offset, index = Affine.of(0), Affine.of(result.offset)
    for atom, factor in result.terms.items():
        parts = _split(atom, window, bounds) if factor > 0 and result.offset >= 0 else None
        if parts is None:
            is_untiled = all(window.offsets[loop] == 0 for loop in result.loops)
            return Cut(Affine.of(0), None, result) if is_untiled else None
        offset, index = offset + parts[0] * factor, index + parts[1] * factor
    wraps = any(isinstance(atom, Remainder) for atom in index.terms)
    return Cut(offset, None if wraps else index.at(last) + 1, index)


def _linear_cut(result: Affine, window: Window, last: list[Affine]) -> Cut | None:
    """A falling index starts at the slice's end, which a map can name only if it is constant."""
    falling = {loop for loop in result.loops if result.factor(Loop(loop)) < 0}
    slope = result - result.offset
    start = -slope.at([last[loop] if loop in falling else 0 for loop in range(len(last))])
    if start.constant is None:
        return None
    end = slope.at([0 if loop in falling else last[loop] for loop in range(len(last))])
    return Cut(result.at(window.offsets) - start, start + end + 1, slope + start)


def _backwards(result: Affine, window: Window) -> Cut | None:
    """For an index that falls with one loop: a slice that runs the way the loop does."""
    if not result.is_linear or len(result.loops) != 1:
        return None
    (loop,) = result.loops
    step = result.factor(Loop(loop))
    return Cut(result.at(window.offsets), window.sizes[loop], Affine.of(Loop(loop)), step)


def _split(atom: object, window: Window, bounds: Bounds) -> tuple[Affine, Affine] | None:
    """`base` and `local` such that atom(offset + i) = base + local(i)."""
    if isinstance(atom, Loop):
        return window.offsets[atom.number], Affine.of(atom)
    assert isinstance(atom, Quotient | Remainder)
    dividend, panel = atom.dividend, atom.divisor
    if not dividend.is_linear or min(dividend.terms.values()) < 0:
        return None
    start, step = dividend.at(window.offsets), dividend - dividend.offset
    grain = math.gcd(bounds.multiple_of(start), panel)
    if bounds.proves(step.at([size - 1 for size in window.sizes]) < grain):
        if isinstance(atom, Quotient):
            return start // panel, Affine.of(0)
        return Affine.of(0) if grain == panel else start % panel, step
    shift = start - dividend.offset
    if bounds.multiple_of(shift) % panel:
        return None
    return shift // panel if isinstance(atom, Quotient) else Affine.of(0), Affine.of(atom)


def _slice(operand: ir.Value, cuts: list[Cut], bounds: Bounds) -> ir.Value:
    if not is_memref(operand):
        return operand
    extents = bounds.sizes(operand)
    offsets = [found.offset for found in cuts]
    sizes = [
        extent - found.offset if found.size is None else found.size
        for found, extent in zip(cuts, extents, strict=True)
    ]
    strides = [found.stride for found in cuts]
    is_whole = sizes == extents and all(offset == 0 for offset in offsets) and set(strides) <= {1}
    # Some ops want a size to be static in all their operands or in none.
    if is_whole and [size.constant for size in sizes] == list(shape_of(operand.type)):
        return operand
    return build.subview(operand, offsets, sizes, strides)


def _load_in_body(view: Structured, number: int, source: ir.Value, results: Map) -> None:
    """Reads an input by the loops' indices instead of through its map."""
    with ir.InsertionPoint.at_block_begin(view.body):
        indices = [loop_value(loop) for loop in view.loops]
        element = build.load(source, [result.at(indices) for result in results])
    view.arguments[number].replace_all_uses_with(element)


def loop_value(loop: int) -> Affine:
    """A new `linalg.index`."""
    return Affine.of(build.linalg_index(loop))


def shift_index(index_op: ir.Operation, offset: Affine) -> None:
    if offset == 0:
        return
    with after(index_op):
        shifted = build.binary("arith.addi", index_op.result, build.index(offset))
    index_op.result.replace_all_uses_except(shifted, owner_op(shifted))


def guard_against_empty(op: ir.Operation, sizes: Sequence[Affine], bounds: Bounds) -> None:
    """Puts the op under an `scf.if`, unless each of these sizes is surely above 0."""
    doubtful = [size for size in sizes if not bounds.proves(size > 0)]
    if doubtful:
        with before(op):
            guard = build.if_then(build.compare("sgt", build.minimum(*doubtful), 0))
        op.move_before(terminator(body(guard)))
