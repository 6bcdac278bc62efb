"""Tile sizes that fit an op, other than a matmul or a convolution, to the vector registers."""

import math
from dataclasses import dataclass

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.body import is_product, is_reorderable
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured
from tilewright.ir.traits import INTERLEAVED_MATH, LOOKUPS
from tilewright.ir.types import element_bytes, is_memref
from tilewright.targets import Target

# Independent chains that hide the latency of a reduction's combining op.
VECTORS_PER_TILE = 4
# Each vector repeats the body, so a long body gets one and compiles quickly.
LONG_BODY = 6
MOST_INTERLEAVED_FORMULAS = 3
LONG_ROW_VECTORS = 16
# When the output is updated in memory, this many rows share each update.
ROWS_PER_UPDATE = 4
# Dot products with one vector: so many rows share each load of it, and so many at a time.
DOT_ROWS, DOT_VECTORS = 4, 2
# Rows that are a multiple of this apart fall into a few sets of L1.
ALIASING_BYTES = 1024
UNKNOWN_STRIDE = 1 << 30


@dataclass(frozen=True)
class RegisterTile:
    sizes: list[int]
    # The tile loops, outermost first.
    order: list[int]
    along: int
    # A second loop along which some operand is contiguous, so that the tile is transposed.
    across: int | None


def register_tile(view: Structured, bounds: Bounds, target: Target) -> RegisterTile | None:
    """None if no loop can run across the lanes."""
    most = view.most_sizes(bounds)
    usable = view.loops if is_reorderable(view) else view.parallel_loops
    choices = [loop for loop in usable if most[loop] != 1] or list(usable)
    if not choices or not view.outputs:
        return None
    buffers = [n for n, value in enumerate(view.operands) if is_memref(value)]
    strides = [[_stride(view, number, loop) for number in buffers] for loop in view.loops]
    lanes = _lanes(view, buffers, target)

    def merit(loop: int) -> tuple[int, bool, int, bool]:
        fill = min(most[loop] or lanes, target.lanes // 2)
        is_dense = all(stride <= 1 for stride in strides[loop])
        return fill, is_dense, -min(filter(None, strides[loop]), default=0), strides[loop][-1] == 1

    along = max(reversed(choices), key=merit)
    moving = [n for n, stride in zip(buffers, strides[along], strict=True) if stride]
    # Results that wait for each other in order may take two registers, since that costs no time.
    in_order = [] if is_reorderable(view) else [n for n in moving if n < len(view.inputs)]
    lanes = _lanes(view, in_order or moving or buffers, target)
    crossing = [n for n, stride in enumerate(strides[along]) if stride > 1]
    others = [loop for loop in choices if loop != along]
    across = next((loop for loop in others if any(strides[loop][n] == 1 for n in crossing)), None)
    sizes = [1] * view.loop_count
    # A strided window's terms wait for each other, as any reduction's do.
    is_chained = bool(view.carried_loops) and not view.has_plain_indices
    if across is None:
        is_one_enough = crossing and not is_chained
        sizes[along] = lanes * (1 if is_one_enough else _vectors_per_tile(view))
    else:
        sizes[across] = min(lanes, target.lanes)
        sizes[along] = lanes if (most[across] or lanes) < target.lanes else sizes[across]
    if across is None and (row := _row_of_dot_products(view, most, along)) is not None:
        sizes[row], sizes[along] = DOT_ROWS, lanes * DOT_VECTORS
    streams = _sums_long_rows(view, most, along, lanes)
    if streams:
        sizes[view.carried_loops[-1]] = ROWS_PER_UPDATE
    sizes = [min(size, bound or size) for size, bound in zip(sizes, most, strict=True)]
    order = _order(view, strides, _leading_operand(view, strides, across))
    if streams or along in view.carried_loops:
        order.sort(key=lambda loop: loop == along)
    return RegisterTile(sizes, order, along, across)


def _lanes(view: Structured, operands: list[int], target: Target) -> int:
    lanes = target.vector_bytes // max(element_bytes(view.operands[n].type) for n in operands)
    return min(lanes, target.lanes) if has_long_body(view) else lanes


def _stride(view: Structured, operand: int, loop: int) -> int:
    stride = stride_along(view, operand, loop)
    return UNKNOWN_STRIDE if stride is None else abs(stride)


def _vectors_per_tile(view: Structured) -> int:
    names = [op.name for op in operations(view.body)]
    if 0 < sum(name in INTERLEAVED_MATH for name in names) <= MOST_INTERLEAVED_FORMULAS:
        return 1 if LOOKUPS.intersection(names) else VECTORS_PER_TILE
    return 1 if has_long_body(view) else VECTORS_PER_TILE


def has_long_body(view: Structured) -> bool:
    ops = operations(view.body)
    return len(ops) > LONG_BODY or any(
        op.name.startswith(("math.", "memref.", "tensor.")) for op in ops
    )


def _row_of_dot_products(view: Structured, most: list[int | None], along: int) -> int | None:
    """The loop along which one factor stays the same, as in a matrix times a vector."""
    if along not in view.carried_loops or has_long_body(view) or not is_product(view):
        return None
    unshared = view.loops_of(0) ^ view.loops_of(1)
    rows = [n for n in view.parallel_loops if n in unshared and (most[n] or math.inf) >= DOT_ROWS]
    return rows[-1] if rows else None


def _sums_long_rows(view: Structured, most: list[int | None], along: int, lanes: int) -> bool:
    """Whether it adds up rows that are too long to be read in strips, as a column sum does."""
    is_plain = view.has_plain_indices
    is_long = (most[along] or math.inf) > LONG_ROW_VECTORS * lanes
    is_across = bool(view.carried_loops) and along in view.parallel_loops
    return is_plain and is_long and is_across and is_reorderable(view) and not has_long_body(view)


def _leading_operand(view: Structured, strides: list[list[int]], across: int | None) -> int:
    """The loops follow the first operand through memory, since reads are what the CPU prefetches.

    But a transposition follows its output if half-written rows would evict each other.
    """
    if across is None:
        return 0
    return 0 if strides[across][-1] * element_bytes(view.outputs[-1].type) % ALIASING_BYTES else -1


def _order(view: Structured, strides: list[list[int]], leader: int) -> list[int]:
    """Reductions go innermost, where their accumulators stay in registers."""
    parallel = sorted(view.parallel_loops, key=lambda n: -(strides[n][leader] or strides[n][-1]))
    return parallel + [loop for loop in view.loops if loop not in parallel]
