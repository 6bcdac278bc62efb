"""Reductions along rows, which the threads of a block share, and the ops around them."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from tilewright.ir import gpu
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.body import combiner
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes
from tilewright.schedule.auto.gpu.plans import Marker, Steps, in_blocks, views_in
from tilewright.schedule.auto.gpu.products import roles_of
from tilewright.schedule.auto.neighbours import Neighbours
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.tile_sizes.gpu import by_stride, fit, most_sizes
from tilewright.strategy import Step
from tilewright.strategy.steps import Lower, SplitReduction, Tile, Vectorize

MOST_OPS = 24
# Each thread reads this many neighbours at once, and about this many elements of a row in all.
RUN, SHARE = 4, 16
MOST_ROW_THREADS, LEAST_BLOCK_THREADS = 512, 128
RUNS_AT_ONCE = 8
# A few rows this long are first cut into pieces, so that there are enough for all blocks.
LONG_ROW, PIECES = 1 << 14, 256
# A quarter of what a block can have leaves room for several blocks, and for the partial sums.
TEMPORARIES_SHARE = 4


def row_loop(view: Structured) -> int | None:
    """The one reduction loop, if an input is contiguous along it and it can occupy a warp."""
    sizes = most_sizes(view)
    carried = [loop for loop in view.carried_loops if sizes[loop] > 1]
    if len(carried) != 1 or len(view.outputs) != 1 or combiner(view, 0) is None:
        return None
    inputs = range(len(view.inputs))
    largest = max(
        inputs, key=lambda n: math.prod(sizes[it] for it in view.loops_of(n)), default=None
    )
    is_row = largest is not None and stride_along(view, largest, carried[0]) == 1
    return carried[0] if is_row and sizes[carried[0]] >= gpu.WARP else None


def _row_threads(length: int) -> int:
    return min(max(1 << max(length // SHARE, 1).bit_length() - 1, gpu.WARP), MOST_ROW_THREADS)


def block_of(view: Structured, loop: int | None = None) -> dict[str, Any]:
    """The keys of the step that gives whole rows, along `loop` or the reduction, to blocks."""
    sizes, loop = most_sizes(view), row_loop(view) if loop is None else loop
    threads = _row_threads(sizes[loop or 0])
    others = by_stride(view, (n for n in view.parallel_loops if n != loop))
    tiles = fit({n: sizes[n] for n in others}, max(LEAST_BLOCK_THREADS // threads, 1))
    return {
        "sizes": [tiles.get(n, 0) for n in view.loops],
        "threads": threads * math.prod(tiles.values()),
    }


def split_long_sums(scope: Scope) -> Iterator[Choice]:
    for view in views_in(scope, None):
        sizes = most_sizes(view)
        outputs = range(len(view.outputs))
        if not view.carried_loops or roles_of(view) or not all(combiner(view, n) for n in outputs):
            continue
        longest = max(view.carried_loops, key=sizes.__getitem__)
        count = math.prod(sizes[loop] for loop in view.parallel_loops)
        terms = math.prod(sizes[loop] for loop in view.carried_loops)
        # With no parallel loop at all, one thread would do the whole.
        if count <= PIECES // 16 and terms >= (LONG_ROW if view.parallel_loops else PIECES):
            pieces = min(PIECES, sizes[longest], 2 * math.isqrt(terms))
            step = SplitReduction(factor=pieces, loop=longest, inner=False)
            yield Choice(Steps(lambda _, step=step: [step]), view.op)  # type: ignore[misc]


def fused_rows(scope: Scope) -> Iterator[Choice]:
    """A softmax or a norm reads each row from the GPU's memory once, and then from a cache."""
    assert scope.target.gpu is not None
    free = {view.op: view for view in views_in(scope, None) if not roles_of(view)}
    neighbours = Neighbours()
    for last in reversed(list(free.values())):
        if last.op not in free or last.carried_loops or last.loop_count < 2:
            continue
        nearby = itertools.islice(neighbours.before(last.op), MOST_OPS)
        run = [free[op] for op in itertools.takewhile(free.__contains__, nearby)]
        row, sizes = last.loop_count - 1, most_sizes(last)
        reductions = [view for view in run if view.carried_loops]
        if not reductions or any(
            (row_loop(it), most_sizes(it)) != (row, sizes) for it in reductions
        ):
            continue
        keys = block_of(last, row)
        held = _temporary_bytes(run, last) * math.prod(filter(None, keys["sizes"])) * sizes[row]
        if held <= scope.target.gpu.shared_bytes // TEMPORARIES_SHARE:
            for view in run:
                del free[view.op]
            yield in_blocks(last.op, [view.op for view in run], **keys)


def _temporary_bytes(run: list[Structured], last: Structured) -> int:
    """For each element of a row."""
    count = math.prod(most_sizes(last))
    whole = (it for it in run if not it.carried_loops and math.prod(most_sizes(it)) >= count)
    buffers = {root(output) for view in whole for output in view.outputs}
    return sum(element_bytes(it.type) for it in buffers - set(map(root, last.outputs)))


def shared_sum(view: Structured) -> Steps:
    """Each thread sums every so many runs of a row, and a warp joins those sums."""
    loop, sizes, blocks = row_loop(view), most_sizes(view), gpu.block_loop_of(view.op)
    assert loop is not None and blocks is not None
    rows = math.prod(sizes[n] for n in view.parallel_loops)
    threads = max(gpu.threads_of(blocks, Bounds()) // rows, gpu.WARP)
    run = RUN if sizes[loop] >= RUN * threads else 1
    each = [int(n in view.parallel_loops) for n in view.loops]
    runs = fit({loop: max(sizes[loop] // (threads * run), 1)}, RUNS_AT_ONCE)
    own = [runs.get(n, size) for n, size in enumerate(each)]

    def steps(marker: Marker) -> list[Step]:
        merged = [1] * len(view.output_maps[0])
        return [
            SplitReduction(factor=threads * run, loop=loop, merge_mark=marker("merge")),
            Tile(sizes=[*own, run], loop="threads"),
            Vectorize(along=view.loop_count),
            Tile(match=marked(marker("merge")), sizes=merged, loop="warps"),
            Lower(to="warp"),
        ]

    return Steps(steps)
