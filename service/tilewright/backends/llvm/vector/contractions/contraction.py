"""Sums of products over a space of loops, of which one runs across the lanes.

If that loop is one of the result's, each step is an outer product: a register of one operand times
a broadcast of the other. If it is a reduction, the steps are dot products, folded at the end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.instructions import LLValue
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.combining import Combiner, across_lanes
from tilewright.backends.llvm.vector.contractions.bf16_products import bf16_products
from tilewright.backends.llvm.vector.contractions.byte_products import byte_products
from tilewright.backends.llvm.vector.contractions.products import Products, Step
from tilewright.backends.llvm.vector.layout import Group, Numbers
from tilewright.backends.llvm.vector.reductions import onto
from tilewright.backends.llvm.vector.values import Held, Vector

MAX_PRODUCTS = 1 << 20
# In instructions: for each register that is transposed, and for each row that is folded.
TRANSPOSE_COST, FOLD_COST = 4, 3


@dataclass(frozen=True)
class Contraction:
    """`left`, `right` and `mask` have a dimension for each loop; `start` has the `kept` ones."""

    combine: Combiner
    left: Vector
    right: Vector
    start: Vector
    kept: list[int]
    mask: Vector | None = None
    may_flush: bool = False

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.left.shape

    @property
    def reduced(self) -> list[int]:
        return [loop for loop in range(len(self.sizes)) if loop not in self.kept]


def over_loops(vector: Vector, loops: Sequence[int], sizes: Sequence[int]) -> Vector:
    """A vector whose dimensions are these loops, broadcast to all of them."""
    if math.prod(sizes) > MAX_PRODUCTS:
        raise Unsupported(f"it has more than {MAX_PRODUCTS:,} products\nuse smaller tiles")
    absent = tuple(loop for loop in range(len(sizes)) if loop not in loops)
    ids = np.expand_dims(vector.ids.transpose(np.argsort(loops)), absent)
    return vector.view(np.broadcast_to(ids, sizes))


def contract(work: Contraction) -> Vector:
    products = Products(work.combine, work.left, work.right, work.mask)
    packed = byte_products(products) or (bf16_products(products) if work.may_flush else None)
    if packed and (quads := [n for n in work.reduced if work.sizes[n] % packed.depth == 0]):
        runs = [loop for loop in quads if all(v.runs_along(loop) for v in packed.operands)]
        return _contract(work, packed, (runs or quads)[-1])
    return _contract(work, products, None)


def _contract(work: Contraction, products: Products, quad_loop: int | None) -> Vector:
    """Each lane takes several neighbours along `quad_loop` at once."""
    positions = _quads(layout.positions(work.sizes), quad_loop, products.depth)
    lanes = work.start.lanes
    candidates = [loop for loop in reversed(range(len(work.sizes))) if positions.shape[loop] > 1]
    lane_loop = min(
        candidates, key=lambda loop: _cost(work, positions, loop, quad_loop), default=None
    )
    if lane_loop in work.reduced:
        return _dot_products(work, products, positions, lane_loop, lanes)
    return _outer_products(work, products, positions, lane_loop)


def _quads(positions: Numbers, quad_loop: int | None, depth: int) -> Numbers:
    """Adds a last dimension, with the products that go into one lane."""
    if quad_loop is None:
        return positions[..., np.newaxis]
    shape = list(positions.shape)
    shape[quad_loop : quad_loop + 1] = [-1, depth]
    return np.moveaxis(positions.reshape(shape), quad_loop + 1, -1)


def _cost(work: Contraction, positions: Numbers, loop: int, quad_loop: int | None) -> float:
    """About how many instructions it takes with this loop across the lanes."""
    lanes, size = work.start.lanes, positions.shape[loop]
    cost: float = math.prod(positions.shape[:-1]) / size * math.ceil(size / lanes)
    depth = positions.shape[-1]
    for vector in (work.left, work.right):
        if not vector.runs_along(loop) and not _is_packed(vector, loop, quad_loop, depth):
            varying = zip(vector.shape, vector.ids.strides, strict=True)
            elements = math.prod(size for size, stride in varying if stride)
            cost += TRANSPOSE_COST * elements / depth / min(size, lanes)
    results = work.start.ids.size
    if loop not in work.kept:
        return cost + FOLD_COST * results
    if work.start.runs_along(work.kept.index(loop)):
        return cost
    return cost + 2 * TRANSPOSE_COST * results / min(size, lanes)


def _is_packed(vector: Vector, loop: int, quad_loop: int | None, depth: int) -> bool:
    """Whether one quad ends where the next one along the loop starts."""
    if quad_loop is None:
        return False
    quad_step, step = (math.prod(vector.shape[axis + 1 :]) for axis in (quad_loop, loop))
    return vector.follows((depth - 1) * quad_step, step)


def _outer_products(
    work: Contraction, products: Products, positions: Numbers, lane_loop: int | None
) -> Vector:
    order = sorted(work.kept, key=lambda loop: loop == lane_loop)
    length = 1 if lane_loop is None else positions.shape[lane_loop]
    own = layout.positions(work.start.shape).transpose([work.kept.index(loop) for loop in order])
    slots = layout.packed_chunks(
        layout.positions(own.shape), length, work.start.element, work.start.target
    )
    results = [tuple(own.ravel()[list(slot)].tolist()) for slot in slots]
    rounds = positions.transpose([*work.reduced, *order, -1])
    rounds = rounds.reshape(-1, own.size, positions.shape[-1])
    columns = [rounds[:, list(slot)].reshape(len(rounds), -1).tolist() for slot in slots]
    steps = [
        (number, tuple(group))
        for round_ in zip(*columns, strict=True)
        for number, group in enumerate(round_)
    ]
    starts = [register.get() for register in work.start.at(results)]
    totals = map(work.combine.finish, products.accumulate(starts, steps))
    values = dict(zip(results, totals, strict=True))
    return Held(work.start.builder, work.start.element, work.start.shape, values).vector()


def _dot_products(
    work: Contraction, products: Products, positions: Numbers, lane_loop: int, lanes: int
) -> Vector:
    others = [loop for loop in work.reduced if loop != lane_loop]
    length, depth, results = positions.shape[lane_loop], positions.shape[-1], work.start.ids.size
    rows = positions.transpose([*others, *work.kept, lane_loop, -1])
    rows = rows.reshape(-1, results, length * depth)
    steps: list[Step] = [
        (number, tuple(row[first : first + lanes * depth]))
        for slab in rows.tolist()
        for first in range(0, length * depth, lanes * depth)
        for number, row in enumerate(slab)
    ]
    width = registers.power_of_two_above(min(length, lanes))
    sums = products.accumulate([work.combine.identity(width)] * results, steps)
    totals: dict[Group, LLValue] = across_lanes(work.combine, sums)
    held = Held(work.start.builder, work.start.element, work.start.shape, totals)
    return onto(work.combine, work.start, held.vector())
