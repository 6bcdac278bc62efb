"""Which loop runs across the lanes and which down the rows of the register tile.

One input, the wide one, is read in vectors along the lane loop. The other, the narrow one, is
broadcast: one element for each row.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tilewright.schedule.auto.product.microkernel import (
    MAX_ROWS,
    MAX_WINDOW_ROWS,
    Microkernel,
    Scratch,
    best_microkernel,
)
from tilewright.schedule.auto.product.shape import SHORTS_PER_DOT, Shape

# Cycles to move one vector through a transposition, or to add up its lanes.
SHUFFLE_CYCLES = 6
# A gather's share of a vector's time for each lane, against a contiguous load.
GATHER_SHARE = 0.25
# Where the width is known only at run time, the last panel costs as much as a whole one.
MOST_VECTORS_OF_OPEN_SIZE = 4


@dataclass(frozen=True)
class Roles:
    lane: int
    wide: int
    row: int | None
    # The parallel loops that the wide operand does not depend on, `row` among them.
    sharing: list[int]
    # The other parallel loops that it depends on.
    batches: list[int]
    kernel: Microkernel
    cycles: float


def best_roles(shape: Shape) -> Roles | None:
    """None where the lanes are better spent on a loop of both inputs, as in a dot product."""
    options = [roles for lane in shape.view.parallel_loops for roles in _options(shape, lane)]
    best = min(reversed(options), key=lambda roles: roles.cycles, default=None)
    return best if best and best.cycles <= _unshared_cycles(shape) else None


def _options(shape: Shape, lane: int) -> Iterator[Roles]:
    view = shape.view
    holders = [number for number in (0, 1) if lane in view.loops_of(number)]
    if len(holders) != 1 or shape.sizes[lane] == 1:
        return
    (wide,) = holders
    sharing = [loop for loop in view.parallel_loops if loop not in view.loops_of(wide)]
    batches = [loop for loop in view.parallel_loops if loop not in (lane, *sharing)]
    room = shape.lanes, shape.target.vector_registers, _scratch(shape, 1 - wide)
    most_rows = MAX_ROWS if shape.is_matmul else MAX_WINDOW_ROWS
    is_transposed = not shape.is_contiguous(len(view.inputs), lane)
    store_cycles = SHUFFLE_CYCLES * shape.lanes * is_transposed
    is_open = shape.bound[lane] is None and shape.count(sharing) > MAX_ROWS
    most_vectors = MOST_VECTORS_OF_OPEN_SIZE if is_open else None
    choices: list[int | None] = [*sharing] or [None]
    for row in choices:
        rows = 1 if row is None else shape.sizes[row]
        kernel = best_microkernel(
            rows, shape.sizes[lane], shape.depth, *room, most_rows, store_cycles, most_vectors
        )
        cycles = kernel.cycles * math.prod(shape.sizes) / (rows * shape.sizes[lane])
        cycles += _rearranging_cycles(shape, lane, wide)
        yield Roles(lane, wide, row, sharing, batches, kernel, cycles)


def _scratch(shape: Shape, narrow: int) -> Scratch:
    if shape.dot_loop is None:
        return Scratch(per_row=int(shape.is_read_by_lanes(narrow)))
    if shape.dot_size == SHORTS_PER_DOT:
        return Scratch(fixed=2)
    if not shape.target.has_vnni:
        # Even and odd bytes are widened into registers of their own.
        return Scratch(per_vector=2, fixed=3)
    # Inputs of one signedness need a correction for each row, unless a sign is flipped.
    is_mixed = len(shape.extensions) > 1 or shape.can_flip_sign
    return Scratch() if is_mixed else Scratch(per_row=1, fixed=2)


def _rearranging_cycles(shape: Shape, lane: int, wide: int) -> float:
    """For the operands that are not contiguous across the lanes."""
    moved = 0.0 if shape.is_contiguous(len(shape.view.inputs), lane) else shape.elements(-1)
    if not shape.is_contiguous(wide, lane):
        if shape.dimension(wide, lane) is None:  # A window cannot be packed, so each use gathers.
            moved += math.prod(shape.sizes) * GATHER_SHARE
        elif not shape.is_constant(wide):
            moved += shape.elements(wide)
    return SHUFFLE_CYCLES * moved / shape.lanes


def _unshared_cycles(shape: Shape) -> float:
    """With both inputs read in vectors, each multiply-add takes two loads."""
    view = shape.view
    dense = [n for n in view.loops if all(shape.is_contiguous(k, n) for k in (0, 1))]
    if not dense:
        return math.inf
    steps = math.prod(shape.sizes) / min(shape.sizes[dense[-1]], shape.lanes)
    sums = shape.count(view.parallel_loops) if dense[-1] in view.carried_loops else 0
    return 2 * steps + SHUFFLE_CYCLES * sums
