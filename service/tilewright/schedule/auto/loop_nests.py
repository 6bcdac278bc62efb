"""Time loops around stencils, and tiles of rows under a causal mask."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import walk
from tilewright.ir.structured import Structured, is_structured
from tilewright.ir.tags import tag_of
from tilewright.ir.types import element_bytes
from tilewright.schedule.auto.scope import Choice, Scope
from tilewright.schedule.steps.double_buffer import plan_alternation
from tilewright.schedule.steps.skew.wavefront import plan_wavefront
from tilewright.schedule.steps.skip_masked.plan import plan_skipping
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import DoubleBuffer, Skew, SkipMasked
from tilewright.targets import Target

# With this many trips in the cache, memory is no longer what a stencil waits for.
TRIPS = 4
# Fewer rows than this would spend more on a strip's edges than they save.
LEAST_ROWS = 8


@dataclass(frozen=True)
class OneStep:
    kind: type[DoubleBuffer | SkipMasked]

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        yield self.kind(match=anchor)


@dataclass(frozen=True)
class Skewed:
    """The ops of the body are planned later."""

    sizes: tuple[int, ...]
    order: tuple[int, ...] | None

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        order = self.order and list(self.order)
        yield Skew(match=anchor, sizes=list(self.sizes), interchange=order, trips=TRIPS)


def _in_time_loops(scope: Scope) -> Iterator[Structured]:
    """The last op in each of the user's loops, all of whose linalg ops are ours to plan."""
    own = {view.op for view in (*scope.views(), *scope.helpers())}
    for loop, view in {it.op.parent: it for it in scope.views()}.items():
        is_users = loop is not None and loop.name == "scf.for" and tag_of(loop).loop_id is None
        if loop and is_users and all(op in own for op in walk(loop) if is_structured(op)):
            yield view


def copies_in_time(scope: Scope) -> Iterator[Choice]:
    for view in _in_time_loops(scope):
        with contextlib.suppress(Refusal):
            plan_alternation(view.op, Bounds())
            yield Choice(OneStep(DoubleBuffer), view.op)


def time_tiles(scope: Scope) -> Iterator[Choice]:
    """A wavefront runs on one thread."""
    for view in (it for it in _in_time_loops(scope) if scope.threads_for(it.op) == 1):
        long = [n for n in view.parallel_loops if view.static_sizes()[n] not in (1, None)]
        with contextlib.suppress(Refusal):
            if long and (recipe := _plan(view, long[:-1][:2] or long, scope.target)):
                yield Choice(recipe, view.op)


def _plan(view: Structured, loops: list[int], target: Target) -> Skewed | None:
    """Streams along the first loop. Strips of the second keep the wavefront in L2."""
    bounds, sizes = Bounds(), [size or 1 for size in view.static_sizes()]
    front = plan_wavefront(view.op, loops, bounds)
    held = sum(
        element_bytes(base.type) * math.prod(bounds.most(size) or 1 for size in extents)
        for base, extents in {it.box.base: it.box.sizes for it in front.touches}.items()
    )
    first, last = loops[0], loops[-1]
    if held <= target.l2_bytes or not front.slopes[first]:
        return None
    tile, slab = [0] * (last + 1), max(held // sizes[first], 1)
    tile[first] = 1 << max(target.l1_bytes // 2 // slab, 1).bit_length() - 1
    live = slab * (front.slopes[first] * TRIPS + tile[first])
    if first == last or live <= target.l2_bytes // 2:
        return Skewed(tuple(tile[: first + 1]), None)
    rows = sizes[last] * (target.l2_bytes // 2) // live - front.slopes[last] * TRIPS
    tile[last] = max(rows, LEAST_ROWS)
    return Skewed(tuple(tile), tuple(sorted(range(last + 1), key=lambda n: n != last)))


def masked_rows(scope: Scope) -> Iterator[Choice]:
    for block in dict.fromkeys(view.op.block for view in scope.views()):
        for view in (it for it in scope.views() if it.op.block == block):
            try:
                plan_skipping(view, Bounds())
            except Refusal:
                continue
            yield Choice(OneStep(SkipMasked), view.op)
            break
