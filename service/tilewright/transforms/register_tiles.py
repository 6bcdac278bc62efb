"""Tile sizes that fit an op, other than a matmul or a convolution, to the vector registers."""

from dataclasses import dataclass

from tilewright.ir.body import is_reorderable
from tilewright.ir.bounds import Bounds
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes, is_memref
from tilewright.machine import host
from tilewright.transforms.vectorize.plan import stride_along

# Independent chains that hide the latency of a reduction's combining op.
VECTORS_PER_TILE = 4
# Each vector repeats the body, so a long body gets one and compiles quickly.
LONG_BODY = 6
UNKNOWN_STRIDE = 1 << 30


@dataclass(frozen=True)
class RegisterTile:
    sizes: list[int]
    # The tile loops, outermost first.
    order: list[int]
    along: int
    # A second loop along which some operand is contiguous, so that the tile is transposed.
    across: int | None


def register_tile(view: Structured, bounds: Bounds) -> RegisterTile | None:
    """None if no loop can run across the lanes."""
    most = [bounds.most(size) for size in view.sizes(bounds)]
    usable = view.loops if is_reorderable(view) else view.parallel_loops
    choices = [loop for loop in usable if most[loop] != 1] or list(usable)
    if not choices:
        return None
    buffers = [n for n, value in enumerate(view.operands) if is_memref(value)]
    strides = [[_stride(view, number, loop) for number in buffers] for loop in view.loops]
    lanes = host().vector_bytes // max(element_bytes(view.operands[n].type) for n in buffers)
    lanes = min(lanes, host().vector_bytes // 4) if has_long_body(view) else lanes

    def merit(loop: int) -> tuple[int, bool, int, bool]:
        fill = min(most[loop] or lanes, host().lanes // 2)
        is_dense = all(stride <= 1 for stride in strides[loop])
        return fill, is_dense, -min(filter(None, strides[loop]), default=0), strides[loop][-1] == 1

    along = max(reversed(choices), key=merit)
    crossing = [n for n, stride in enumerate(strides[along]) if stride > 1]
    others = [loop for loop in choices if loop != along]
    across = next((loop for loop in others if any(strides[loop][n] == 1 for n in crossing)), None)
    sizes = [1] * view.loop_count
    if across is None:
        sizes[along] = lanes * (1 if has_long_body(view) or crossing else VECTORS_PER_TILE)
    else:
        sizes[across] = min(lanes, host().lanes)
        sizes[along] = lanes if (most[across] or lanes) < host().lanes else sizes[across]
    sizes = [min(size, bound or size) for size, bound in zip(sizes, most, strict=True)]
    return RegisterTile(sizes, _order(view, strides, along), along, across)


def _stride(view: Structured, operand: int, loop: int) -> int:
    stride = stride_along(view, operand, loop)
    return UNKNOWN_STRIDE if stride is None else abs(stride)


def has_long_body(view: Structured) -> bool:
    ops = operations(view.body)
    return len(ops) > LONG_BODY or any(
        op.name.startswith(("math.", "memref.", "tensor.")) for op in ops
    )


def _order(view: Structured, strides: list[list[int]], along: int) -> list[int]:
    """Reductions go innermost, where their accumulators stay in registers.

    The rest follow the first operand through memory: reads are what the CPU prefetches.
    """
    parallel = sorted(
        view.parallel_loops, key=lambda loop: -(strides[loop][0] or strides[loop][-1])
    )
    serial = [loop for loop in view.loops if loop not in parallel]
    if is_reorderable(view):
        serial.sort(key=lambda loop: loop == along)
    return parallel + serial
