"""A cost model for the register tile of a matmul, in cycles per step of its reduction."""

import functools
import math
from dataclasses import dataclass

# Recent cores start two multiply-adds and two vector loads per cycle.
PORTS = 2
# Four on most cores. But with no accumulator to spare, each late load is a lost cycle.
FMA_LATENCY = 5
# The wide operand streams from L2, at about one vector in this many cycles.
L2_CYCLES_PER_VECTOR = 2
# Entering and leaving a tile's loop, besides moving its accumulators.
TILE_OVERHEAD = 20
# Each row of the other operand is an address in a general register.
MAX_ROWS = 12
# But those of a convolution are neighbours.
MAX_WINDOW_ROWS = 16
# Between equal tiles, the one with fewer loads wins.
LOAD_WEIGHT = 0.05


@dataclass(frozen=True)
class Microkernel:
    rows: int
    columns: int
    # For the whole rows x columns plane.
    cycles: float


@dataclass(frozen=True)
class Scratch:
    """The registers that a tile needs besides its accumulators."""

    per_vector: int = 1
    per_row: int = 0
    fixed: int = 1

    def needed(self, rows: int, vectors: int) -> int:
        # A single row uses each loaded vector once, so it keeps none.
        kept = vectors if rows > 1 else 1
        return self.per_vector * kept + self.per_row * rows + self.fixed


@functools.cache
def best_microkernel(
    m: int,
    n: int,
    k: int,
    lanes: int,
    registers: int,
    scratch: Scratch,
    most_rows: int = MAX_ROWS,
    store_cycles: int = 0,
    most_vectors: int | None = None,
) -> Microkernel:
    """Edge tiles are costed too, so that 25 rows become 5 x 5 and not 4 x 6 + 1.

    `store_cycles` are for each column of vectors, where it is transposed on its way out.
    """
    all_vectors = math.ceil(n / lanes)
    candidates = [
        Microkernel(
            rows,
            min(vectors * lanes, n),
            _plane(m, rows, all_vectors, vectors, k)
            + math.ceil(m / rows) * all_vectors * store_cycles / k,
        )
        for vectors in range(1, min(all_vectors, most_vectors or registers) + 1)
        for rows in range(1, min(m, most_rows) + 1)
        if rows * vectors + scratch.needed(rows, vectors) <= registers
    ]
    return min(candidates, key=lambda kernel: kernel.cycles)


def _plane(m: int, rows: int, all_vectors: int, vectors: int, k: int) -> float:
    return sum(
        row_tiles * column_tiles * _tile(height, width, k)
        for row_tiles, height in _cut(m, rows)
        for column_tiles, width in _cut(all_vectors, vectors)
    )


def _cut(size: int, tile: int) -> list[tuple[int, int]]:
    """How many tiles there are of each size."""
    return [(size // tile, tile)] + ([(1, size % tile)] if size % tile else [])


def _tile(rows: int, vectors: int, k: int) -> float:
    loads = rows + vectors
    step = max(rows * vectors / PORTS, loads / PORTS, FMA_LATENCY, vectors * L2_CYCLES_PER_VECTOR)
    return step + LOAD_WEIGHT * loads + TILE_OVERHEAD / k
