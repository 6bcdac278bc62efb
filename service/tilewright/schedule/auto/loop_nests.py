"""Time loops around stencils, and tiles of rows under a causal mask."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.ir.tags import tag_of
from tilewright.ir.types import element_bytes
from tilewright.schedule.auto.scope import Choice, Scope
from tilewright.schedule.steps.skew.wavefront import Wavefront, plan_wavefront
from tilewright.schedule.steps.skip_masked.plan import plan_skipping
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Skew, SkipMasked
from tilewright.targets import Target

# With this many trips in the cache, memory is no longer what a stencil waits for.
MOST_TRIPS = 8


@dataclass(frozen=True)
class Skewed:
    """The ops of the body are planned later."""

    sizes: tuple[int, ...]
    trips: int

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        yield Skew(match=anchor, sizes=list(self.sizes), trips=self.trips)


@dataclass(frozen=True)
class Skipped:
    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        yield SkipMasked(match=anchor)


def time_loops(scope: Scope) -> Iterator[Choice]:
    """A wavefront runs on one thread."""
    own = {view.op for view in (*scope.views(), *scope.helpers())}
    for loop, view in {it.op.parent: it for it in scope.views()}.items():
        if loop is None or loop.name != "scf.for" or tag_of(loop).loop_id is not None:
            continue
        bounds = Bounds()
        long = [n for n in view.parallel_loops if view.static_sizes()[n] not in (1, None)]
        try:
            front = plan_wavefront(loop, long[:1], bounds)
        except Refusal:
            continue
        is_ours = scope.threads_for(view.op) == 1 and all(it.op in own for it in front.views)
        if long and is_ours and (recipe := _plan(front, view, long[0], scope.target)):
            yield Choice(recipe, view.op)


def _plan(front: Wavefront, view: Structured, loop: int, target: Target) -> Skewed | None:
    bounds = Bounds()
    held = sum(
        element_bytes(base.type) * math.prod(bounds.most(size) or 1 for size in sizes)
        for base, sizes in {it.box.base: it.box.sizes for it in front.touches}.items()
    )
    if held <= target.l2_bytes or not front.slopes[loop]:
        return None
    row = max(held // (view.static_sizes()[loop] or 1), 1)
    size = 1 << max(target.l1_bytes // 2 // row, 1).bit_length() - 1
    return Skewed((*[0] * loop, size), MOST_TRIPS)


def masked_rows(scope: Scope) -> Iterator[Choice]:
    for block in dict.fromkeys(view.op.block for view in scope.views()):
        for view in (it for it in scope.views() if it.op.block == block):
            try:
                plan_skipping(view, Bounds())
            except Refusal:
                continue
            yield Choice(Skipped(), view.op)
            break
