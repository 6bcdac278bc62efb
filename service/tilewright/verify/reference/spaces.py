"""A structured op's iteration space, and its operands as arrays over a block of that space.

Such an array has one axis for each loop, of size 1 where it does not depend on that loop.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir
from iree.compiler.dialects import linalg
from numpy.lib.stride_tricks import as_strided

from tilewright.verify.reference.expressions import Expression, expression_of
from tilewright.verify.reference.interpreter import Instruction, Sample
from tilewright.verify.reference.reading import Array
from tilewright.verify.reference.unknowns import Marks, Unknowns

# Matrix products are fastest in large blocks, and other work in blocks that stay in the cache.
MOST_BLOCK_ELEMENTS = 1 << 21
CACHED_ELEMENTS = 1 << 16
# A sample is three runs of indices: the first, the last, and one that starts here.
MIDDLE = 0.382
Block = Sequence[range]


class Operand:
    """An array, with the map through which an op reaches it."""

    def __init__(self, array: Array, indices: Sequence[Expression], unknowns: Unknowns) -> None:
        self.array = array
        self.indices = indices
        self.loops = {loop for index in indices for loop in index.loops}
        self.is_linear = all(index.factors is not None for index in indices)
        self._unknowns = unknowns

    def like(self, array: Array) -> "Operand":
        return Operand(array, self.indices, self._unknowns)

    def check(self, op: Instruction, block: Block) -> None:
        for index, size in zip(self.indices, self.array.shape, strict=True):
            lowest, highest = _reach(index, block)
            if lowest < 0 or highest >= size:
                raise op.fault(f"an indexing map reaches out of bounds for the size {size}")

    def read(self, block: Block) -> Array:
        if not self.is_linear:
            places = self._places(block)
            return self._unknowns.moved(lambda array: array[places], self.array)
        strides = [0] * len(block)
        onwards: list[Any] = []
        for index, stride in zip(self.indices, self.array.strides, strict=True):
            onwards.append(slice(index.at([span.start for span in block]), None))
            for loop, factor in (index.factors or {}).items():
                strides[loop] += factor * stride
        shape = [len(span) if loop in self.loops else 1 for loop, span in enumerate(block)]
        # The ellipsis keeps an array of rank 0 a view.
        corner = self.array[(*onwards, ...)]
        # As unsigned integers, because `as_strided` does not know bf16.
        return as_strided(corner.view(f"u{corner.itemsize}"), shape, strides).view(corner.dtype)

    def write(self, block: Block, values: Array) -> None:
        if self.is_linear:
            self._unknowns.assign(self.read(block), values)
        else:
            self._unknowns.assign(self.array, values, self._places(block))

    def mark(self, block: Block, marks: Marks | int) -> None:
        if self.is_linear:
            self._unknowns.mark(self.read(block), marks)
        else:
            self._unknowns.mark(self.array, marks, self._places(block))

    def _places(self, block: Block) -> tuple[Array, ...]:
        return tuple(_over(index, block) for index in self.indices)


def maps_of(op: Instruction) -> tuple[list[list[Expression]], int]:
    """For each operand, its indices in terms of the loops; and the number of loops."""
    maps = [ir.AffineMapAttr(each).value for each in linalg.get_indexing_maps(op.op)]
    indices = [[expression_of(result) for result in each.results] for each in maps]
    return indices, maps[0].n_dims if maps else 0


def loop_sizes(op: Instruction, operands: Sequence[Operand], loop_count: int) -> list[int]:
    found: list[set[int]] = [set() for _ in range(loop_count)]
    for operand in operands:
        for index, size in zip(operand.indices, operand.array.shape, strict=True):
            if index.loop is not None:
                found[index.loop].add(size)
    for loop, sizes in enumerate(found):
        if len(sizes) != 1:
            raise op.fault(f"the operands disagree on loop {loop}: sizes {sorted(sizes)}")
    return [sizes.pop() for sizes in found]


def block_sizes(
    block: Block, footprints: Collection[Collection[int]], ordered: Collection[int], most: int
) -> list[int]:
    """Steps for the loops, such that an array over any of the footprints has `most` elements."""
    steps = [1 if loop in ordered else len(span) for loop, span in enumerate(block)]
    for loops in footprints:
        while math.prod(steps[loop] for loop in loops) > most:
            # Rows stay whole where they can, but a product's blocks are best square.
            divisible = [loop for loop in sorted(loops) if steps[loop] > 1]
            loop = divisible[0] if len(footprints) == 1 else max(divisible, key=steps.__getitem__)
            steps[loop] = (steps[loop] + 1) // 2
    return steps


def sampled(whole: Block, loops: Sequence[int], sample: Sample) -> tuple[list[Block], list[Block]]:
    """Cuts one of `loops` into the blocks that are worked out, and those that are not.

    The runs lie at the same fractions of any loop, so that one op's sample feeds the next one's.
    """
    long = [loop for loop in loops if len(whole[loop]) * sample.share >= 3]
    loop = long[-sample.is_inner] if long else max(loops, key=lambda loop: len(whole[loop]))
    size = len(whole[loop])
    length = math.ceil(size * sample.share / 3)
    middle = max(int(size * MIDDLE), length)
    if middle + 2 * length >= size:
        return [whole], []
    ends = [0, length, middle, middle + length, size - length, size]
    runs = [range(*ends[n : n + 2]) for n in range(5)]
    blocks: list[Block] = [[*whole[:loop], run, *whole[loop + 1 :]] for run in runs]
    return blocks[::2], [block for block in blocks[1::2] if block[loop]]


def loop_indices(block: Block, loop: int) -> Array:
    shape = [-1 if axis == loop else 1 for axis in range(len(block))]
    return np.arange(block[loop].start, block[loop].stop).reshape(shape)


def _over(index: Expression, block: Block) -> Array:
    loops = [loop_indices(block, loop) for loop in range(len(block))]
    return np.asarray(np.zeros([1] * len(block), np.int64) + index.at(loops))


def _reach(index: Expression, block: Block) -> tuple[int, int]:
    if index.factors is None:
        values = _over(index, block)
        return int(values.min()), int(values.max())
    first = index.at([span.start for span in block])
    moves = [factor * (len(block[loop]) - 1) for loop, factor in index.factors.items()]
    return first + sum(min(n, 0) for n in moves), first + sum(max(n, 0) for n in moves)
