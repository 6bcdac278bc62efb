"""Runs of ops such as a softmax or a layer norm, which go over each row several times."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.body import is_product
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes
from tilewright.schedule.auto.neighbours import Neighbours
from tilewright.schedule.auto.product import share
from tilewright.schedule.auto.product.shape import ASSUMED_SIZE
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.auto.single import chain
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse
from tilewright.targets import Target

MAX_RUN = 16
# The input, a temporary and the output share L1, with room to spare.
BUFFERS_IN_L1 = 8


@dataclass(frozen=True)
class Rows:
    """Fuses the run by rows, so that only the first pass leaves L1. Its ops are planned later."""

    thread_tile: tuple[int, ...]
    tile: tuple[int, ...]

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        producers = marked(marker("row"))
        steps = [Fuse(sizes=list(self.tile), producers=producers)]
        if self.thread_tile:
            steps.insert(
                0, Fuse(sizes=list(self.thread_tile), producers=producers, loop="parallel")
            )
        return chain(anchor, steps)


def row_groups(scope: Scope) -> Iterator[Choice]:
    free = {view.op: view for view in scope.views() if not is_product(view)}
    neighbours = Neighbours()
    for last in reversed(list(free.values())):
        if last.op not in free or not _is_large_and_elementwise(last, scope.target):
            continue
        nearby = itertools.islice(neighbours.before(last.op), MAX_RUN)
        run = list(itertools.takewhile(free.__contains__, nearby))
        reductions = [free[op] for op in run if free[op].carried_loops]
        if reductions and all(_reduces_rows_of(view, last) for view in reductions):
            for op in run:
                del free[op]
            yield Choice(
                _plan(last, scope.target, scope.threads_for(last.op)), last.op, {"row": run}
            )


def _sizes(view: Structured) -> list[int]:
    return [ASSUMED_SIZE if size is None else size for size in view.static_sizes()]


def _is_large_and_elementwise(view: Structured, target: Target) -> bool:
    if not view.outputs:
        return False
    size = math.prod(_sizes(view)) * element_bytes(view.outputs[0].type)
    return view.loop_count > 1 and not view.carried_loops and size > target.l2_bytes // 4


def _reduces_rows_of(view: Structured, last: Structured) -> bool:
    row = last.loop_count - 1
    is_alike = view.static_sizes() == last.static_sizes() and view.carried_loops == [row]
    return is_alike and stride_along(view, 0, row) == 1


def _plan(last: Structured, target: Target, threads: int) -> Rows:
    *leading, length = _sizes(last)
    row_bytes = length * element_bytes(last.outputs[0].type)
    # A power of two divides more sizes, which saves an edge tile and its code.
    rows = 1 << max(target.l1_bytes // BUFFERS_IN_L1 // row_bytes, 1).bit_length() - 1
    tile = (*[1] * (len(leading) - 1), rows)
    if threads == 1:
        return Rows((), tile)
    widest = max(range(len(leading)), key=leading.__getitem__)
    return Rows((*[0] * widest, share(leading[widest], threads, tile[widest])), tile)
