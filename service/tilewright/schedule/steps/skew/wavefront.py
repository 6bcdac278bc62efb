"""How far each op of a time loop must stay behind, for tiles to run several trips in one go.

Along a tiled loop, iteration `i` of an op in trip `t` runs at `i + lag + slope * t`. Lags and slope
are the least for which nothing runs before what it depends on. That holds along each loop by
itself, so the tiles are right in any number of dimensions.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import Affine, Extent, Loop
from tilewright.ir.analysis.alias import Box, accesses, box, is_local, may_share_root
from tilewright.ir.analysis.bounds import Bounds, Progression
from tilewright.ir.edit import body, is_defined_inside, operations, owner_op
from tilewright.ir.structured import Structured, structured
from tilewright.ir.tags import describe
from tilewright.ir.types import is_memref
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.loops import time_loop

AS_A_STENCIL = "each op must touch what the loop writes at its own index plus a constant"
ONLY_LINALG = "put `skew` before the steps that make loops, on a loop that holds only linalg ops"


@dataclass(frozen=True)
class Reach:
    """Iteration `i` of a loop touches `i + low` to `i + high` along this dimension."""

    dimension: int
    low: int
    high: int


@dataclass(frozen=True)
class Touch:
    """An operand whose memory some op of the loop writes."""

    op: int
    operand: int
    writes: bool
    box: Box
    # By tiled loop.
    reaches: dict[int, Reach]


@dataclass(frozen=True)
class Wavefront:
    loop: ir.Operation
    time: Progression
    views: list[Structured]
    touches: list[Touch]
    # By tiled loop; and for the lags then by op.
    lags: dict[int, list[int]]
    slopes: dict[int, int]


def plan_wavefront(op: ir.Operation, tiled: Sequence[int], bounds: Bounds) -> Wavefront:
    """Makes every check, and changes nothing."""
    loop, time = time_loop(op, bounds)
    views = [it for it in map(structured, operations(body(loop))) if it and not it.is_empty]
    if not views:
        raise Refusal("the loop's body has no linalg op", ONLY_LINALG)
    written = [output for view in views for output in view.outputs]
    _require_plain_body(loop, written)
    for view in views:
        _require_tileable(view, tiled, loop, bounds)
    touches = [
        _touch(views, position, number, tiled, bounds)
        for position, view in enumerate(views)
        for number, operand in enumerate(view.operands)
        if is_memref(operand) and (number >= len(view.inputs) or view.is_read(number))
        if any(may_share_root(operand, output) for output in written)
    ]
    pairs = [
        (first, second)
        for first, second in itertools.product(touches, repeat=2)
        if (first.writes or second.writes) and may_share_root(first.box.base, second.box.base)
    ]
    for first, second in pairs:
        _require_aligned(first, second, loop, views)
    lags = {n: _lags(pairs, n, len(views)) for n in tiled}
    slopes = {
        n: max(0, *(_distance(a, b, n) + lags[n][a.op] - lags[n][b.op] for a, b in pairs))
        for n in tiled
    }
    return Wavefront(loop, time, views, touches, lags, slopes)


def _require_plain_body(loop: ir.Operation, written: list[ir.Value]) -> None:
    for op in operations(body(loop))[:-1]:
        view = structured(op)
        if op.name == "memref.dealloc" and _is_scratch(op.operands[0], loop):
            continue
        if not view and (len(op.regions) or not (len(op.results) or op.name == "cf.assert")):
            raise Refusal(f"the loop holds {describe(op)}", ONLY_LINALG)
        if len(op.results) == 1 and is_local(op.result) and not _is_scratch(op.result, loop):
            raise Refusal(f"the size of {describe(op)} changes from trip to trip", AS_A_STENCIL)
        for access in (it for it in accesses(op) if not view or it.op != op):
            buffer = access.buffer
            if access.writes or not buffer or any(may_share_root(buffer, it) for it in written):
                raise Refusal(f"{describe(access.op)} may touch what the loop writes", AS_A_STENCIL)


def _is_scratch(buffer: ir.Value, loop: ir.Operation) -> bool:
    """Whether each trip allocates it anew, with the same sizes."""
    if not (is_local(buffer) and is_defined_inside(buffer, loop)):
        return False
    return not any(is_defined_inside(size, loop) for size in owner_op(buffer).operands)


def _require_tileable(
    view: Structured, tiled: Sequence[int], loop: ir.Operation, bounds: Bounds
) -> None:
    for n in tiled:
        if n not in view.parallel_loops:
            raise Refusal(
                f"{describe(view.op)} has no parallel loop {n}",
                f"size only loops that all ops of the body have; its are {view.parallel_loops}",
            )
        if _varies(view.sizes(bounds)[n], loop):
            raise Refusal(f"loop {n} of {describe(view.op)} changes its size", AS_A_STENCIL)
    if not all(index.is_linear for results in view.maps for index in results):
        raise Refusal(f"an index of {describe(view.op)} has `floordiv` or `mod`", AS_A_STENCIL)
    try:
        require_independent(view, bounds)
    except Refusal as refusal:
        raise Refusal(f"in {describe(view.op)}, {refusal.reason}", AS_A_STENCIL) from None


def _varies(size: Affine, loop: ir.Operation) -> bool:
    values = (it.shaped if isinstance(it, Extent) else it for it in size.variables())
    return any(isinstance(it, ir.Value) and is_defined_inside(it, loop) for it in values)


def _touch(
    views: list[Structured], position: int, number: int, tiled: Sequence[int], bounds: Bounds
) -> Touch:
    view = views[position]
    found, sizes, reaches = box(view.operands[number], bounds), view.sizes(bounds), {}
    for dimension, (index, offset) in enumerate(zip(view.maps[number], found.offsets, strict=True)):
        own = [n for n in tiled if n in index.loops]
        if len(own) != 1 or min(index.terms.values()) < 0 or index.factor(Loop(own[0])) != 1:
            continue
        last = index.at([0 if n in own else size - 1 for n, size in enumerate(sizes)]) + offset
        if offset.constant is not None and last.constant is not None:
            reaches[own[0]] = Reach(dimension, index.offset + offset.constant, last.constant)
    for n in set(tiled) - reaches.keys():
        raise Refusal(
            f"operand {number} of {describe(view.op)} does not follow loop {n} step by step",
            f"{AS_A_STENCIL}; leave loop {n} untiled",
        )
    return Touch(position, number, number >= len(view.inputs), found, reaches)


def _require_aligned(
    first: Touch, second: Touch, loop: ir.Operation, views: list[Structured]
) -> None:
    base = first.box.base
    is_fixed = not is_defined_inside(base, loop) or _is_scratch(base, loop)
    dimensions = [{n: it.dimension for n, it in t.reaches.items()} for t in (first, second)]
    if base != second.box.base or not is_fixed or dimensions[0] != dimensions[1]:
        names = " and ".join(dict.fromkeys(describe(views[it.op].op) for it in (first, second)))
        raise Refusal(
            f"a buffer of {names} is transposed, reshaped, strided or chosen anew in each trip",
            AS_A_STENCIL,
        )


def _distance(earlier: Touch, later: Touch, loop: int) -> int:
    """By how much an iteration of `later` may be below one of `earlier` at the same element."""
    return later.reaches[loop].high - earlier.reaches[loop].low


def _lags(pairs: list[tuple[Touch, Touch]], loop: int, count: int) -> list[int]:
    lags = [0] * count
    for first, second in sorted(pairs, key=lambda pair: pair[1].op):
        if first.op < second.op:
            lags[second.op] = max(lags[second.op], lags[first.op] + _distance(first, second, loop))
    return lags
