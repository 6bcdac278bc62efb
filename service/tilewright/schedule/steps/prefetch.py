"""The `prefetch` step: during one trip of a loop, ask for what a later trip will read."""

import contextlib
import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import box
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.bufferization.boundary import to_buffer
from tilewright.ir.edit import ancestors, before, body, create, inside, is_defined_inside
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.traits import LOOPS
from tilewright.ir.types import element_bytes, is_memref, is_tensor, shape_of
from tilewright.schedule.steps.shared.loops import loop_at_depth
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.unroll.trips import Trips, trips_of
from tilewright.strategy.steps import Prefetch
from tilewright.targets import CACHE_LINE_BYTES

# As `memref.prefetch` counts locality.
LOCALITY = {1: 3, 2: 2, 3: 1}
# More requests than this in one place would only wait for each other.
MOST_LINES_AT_ONCE = 64


@dataclass(frozen=True)
class Part:
    """The block of a buffer that one trip of a loop reads."""

    buffer: ir.Value
    starts: list[Affine]
    sizes: list[int]

    @property
    def line(self) -> int:
        """In elements."""
        return CACHE_LINE_BYTES // element_bytes(self.buffer.type)

    def memory(self) -> ir.Value:
        return to_buffer(self.buffer) if is_tensor(self.buffer) else self.buffer

    @property
    def is_one_run(self) -> bool:
        type_ = ir.ShapedType(self.buffer.type)
        first = next((d for d, size in enumerate(self.sizes) if size > 1), 0)
        return (
            storage.is_dense(self.buffer.type)
            and type_.has_static_shape
            and self.sizes[first + 1 :] == type_.shape[first + 1 :]
        )


def prefetch(op: ir.Operation, step: Prefetch, context: StepContext) -> list[ir.Operation]:
    view = require_structured(op)
    around = [outer for outer in ancestors(op) if outer.name in LOOPS]
    planned = []
    for number in _operands(view, step):
        loop = _loop_for(op, view.operands[number], around, step.depth)
        inner = [(it, trips_of(it)) for it in reversed(around[: around.index(loop)])]
        part = _later_part(view.operands[number], loop, inner, step.ahead)
        planned.append((inner, part, number >= len(view.inputs)))
        _check_size(part, inner, number)
    for inner, part, is_written in planned:
        hints = {
            "isWrite": ir.BoolAttr.get(is_written),
            "isDataCache": ir.BoolAttr.get(True),
            "localityHint": build.integer_attribute(LOCALITY[step.cache], 32),
        }
        if inner and part.is_one_run:
            with before(op):
                _fetch_a_little(part, inner, hints)
        else:
            with before(inner[0][0] if inner else op):
                _fetch_whole(part, hints)
    return [op]


def _operands(view: Structured, step: Prefetch) -> list[int]:
    buffers = [number for number, value in enumerate(view.operands) if is_memref(value)]
    for number in step.operands:
        if number not in buffers:
            raise Refusal(
                f"operand {number} is no buffer",
                f"choose from {buffers}; operands count inputs, then outputs, from 0",
            )
    return step.operands


def _loop_for(
    op: ir.Operation, operand: ir.Value, around: list[ir.Operation], depth: int | None
) -> ir.Operation:
    used = {it for offset in box(operand, Bounds()).offsets for it in offset.variables()}
    moving = [loop for loop in around if used & set(body(loop).arguments)]
    if not moving:
        raise Refusal(
            "no loop around it moves on to another part of the operand",
            "`tile` a loop that indexes the operand first",
        )
    if depth is None:
        returning = [loop for loop in around[: around.index(moving[-1])] if loop not in moving]
        return around[around.index(returning[-1]) + 1] if returning else moving[0]
    if (loop := loop_at_depth(op, depth)) is None or loop not in moving:
        raise Refusal(
            f"each trip of the loop at depth {depth} reads the same part of the operand",
            "choose another `depth`, or leave it out",
        )
    return loop


def _later_part(
    operand: ir.Value, loop: ir.Operation, inner: list[tuple[ir.Operation, Trips]], ahead: int
) -> Part:
    bounds = Bounds()
    tile = box(operand, bounds)
    starts = tile.offsets
    for nested, trips in reversed(inner):
        starts = [_with(start, body(nested).arguments[0], trips.start) for start in starts]
    ends = zip(tile.offsets, tile.sizes, starts, strict=True)
    sizes = [bounds.most(offset + size - start) for offset, size, start in ends]
    if is_defined_inside(tile.base, loop):
        raise Refusal(
            "the operand's buffer is made anew in each trip of the loop",
            "choose a smaller `depth`, or prefetch before `promote`",
        )
    values = [it for start in starts for it in start.variables() if isinstance(it, ir.Value)]
    is_known = not inner or not any(is_defined_inside(it, inner[0][0]) for it in values)
    if None in sizes or not is_known or any(trips.most is None for _, trips in inner):
        raise Refusal(
            "the part that one trip of the loop reads has no constant bound",
            "`tile` all loops of the op first, or choose a smaller `depth`",
        )
    index, step = _index_and_step(loop, starts, bounds)
    later = [_with(start, index, Affine.of(index) + ahead * step) for start in starts]
    limits = zip(sizes, shape_of(tile.base.type), strict=True)
    return Part(tile.base, later, [min(size or 1, most or size or 1) for size, most in limits])


def _index_and_step(
    loop: ir.Operation, starts: list[Affine], bounds: Bounds
) -> tuple[ir.Value, int]:
    """Of a parallel loop's indices, the last that moves the part."""
    used = {it for start in starts for it in start.variables()}
    for index in reversed(list(body(loop).arguments)):
        if index in used and (span := bounds.progression(index)) and span.step:
            return index, span.step
    raise Refusal("the loop has no constant step", "choose another `depth`")


def _with(expression: Affine, index: ir.Value, value: Affine) -> Affine:
    return expression.substitute(lambda it: value if it == index else Affine.of(it))


def _check_size(part: Part, inner: list[tuple[ir.Operation, Trips]], number: int) -> None:
    lines = math.prod(part.sizes[:-1]) * math.ceil(part.sizes[-1] / part.line)
    if inner and part.is_one_run:
        visits = math.prod(trips.most or 1 for _, trips in inner)
        lines = math.ceil(math.prod(part.sizes) / part.line / visits)
    if lines > MOST_LINES_AT_ONCE:
        raise Refusal(
            f"{lines} cache lines of operand {number} would be asked for at once, "
            f"and more than {MOST_LINES_AT_ONCE} only wait for each other",
            "choose a smaller `depth`, or `promote` it into panels, which are fetched bit by bit",
        )


def _fetch_a_little(
    part: Part, inner: list[tuple[ir.Operation, Trips]], hints: dict[str, ir.Attribute]
) -> None:
    """Each iteration of the inner loops asks for its share, so that none has to wait."""
    shape = ir.ShapedType(part.buffer.type).shape
    strides = [math.prod(shape[d + 1 :]) for d in range(len(shape))]
    place = sum((start * n for start, n in zip(part.starts, strides, strict=True)), Affine.of(0))
    share = math.prod(part.sizes)
    for loop, trips in inner:
        share = math.ceil(share / (trips.most or 1))
        place += (Affine.of(body(loop).arguments[0]) - trips.start) // trips.step * share
    flat = storage.collapse(part.memory(), [len(shape)]) if len(shape) > 1 else part.memory()
    for offset in range(0, share, part.line):
        create("memref.prefetch", [flat, build.index(place + offset)], [], 0, **hints)


def _fetch_whole(part: Part, hints: dict[str, ir.Attribute]) -> None:
    steps = [1] * (len(part.sizes) - 1) + [part.line]
    with contextlib.ExitStack() as nest:
        indices = []
        for start, size, step in zip(part.starts, part.sizes, steps, strict=True):
            if size > step:
                loop = build.for_loop(0, size, step)
                nest.enter_context(inside(body(loop)))
                start += Affine.of(body(loop).arguments[0])
            indices.append(start)
        create("memref.prefetch", [part.memory(), *map(build.index, indices)], [], 0, **hints)
