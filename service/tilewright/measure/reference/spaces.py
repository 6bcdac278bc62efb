"""A structured op's iteration space, and its operands as arrays over a block of that space.

Such an array has one axis for each loop, of size 1 where it does not depend on that loop.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tilewright.ir.affine import Affine, Loop, Map, Quotient, Remainder
from tilewright.ir.structured import Structured
from tilewright.ir.tags import error_at
from tilewright.measure.reference.rounding import Array

MOST_BLOCK_ELEMENTS = 1 << 21
Block = Sequence[range]


def loop_sizes(view: Structured, operands: Sequence[Array]) -> list[int]:
    sizes = []
    for loop in view.loops:
        found = {operands[n].shape[dimension] for n, dimension in view.dimensions_of(loop)}
        if len(found) != 1:
            raise error_at(view.op, f"the operands disagree on loop {loop}: sizes {sorted(found)}")
        sizes.append(found.pop())
    return sizes


def loops_of(results: Map) -> set[int]:
    return {loop for result in results for loop in result.loops}


def block_sizes(
    sizes: Sequence[int], footprints: Collection[Collection[int]], ordered: Collection[int]
) -> list[int]:
    """Steps for the loops, such that an array over any of the footprints stays small."""
    steps = [1 if loop in ordered else size for loop, size in enumerate(sizes)]
    for loops in footprints:
        while math.prod(steps[loop] for loop in loops) > MOST_BLOCK_ELEMENTS:
            longest = max(sorted(loops), key=steps.__getitem__)
            steps[longest] = (steps[longest] + 1) // 2
    return steps


def loop_indices(block: Block, loop: int) -> Array:
    shape = [-1 if axis == loop else 1 for axis in range(len(block))]
    return np.arange(block[loop].start, block[loop].stop).reshape(shape)


def read(view: Structured, array: Array, results: Map, block: Block) -> Array:
    if not all(result.is_linear for result in results):
        return array[_indices(view, array, results, block)]
    first = _indices(view, array, results, [span[:1] for span in block], block)
    used = loops_of(results)
    shape = [len(span) if loop in used else 1 for loop, span in enumerate(block)]
    strides = [
        sum(r.factor(Loop(loop)) * stride for r, stride in zip(results, array.strides, strict=True))
        for loop in range(len(block))
    ]
    # The ellipsis keeps an array of rank 0 a view.
    onwards: list[Any] = [slice(index.item(), None) for index in first]
    corner = array[(*onwards, ...)]
    # As unsigned integers, because `as_strided` does not know bf16.
    return as_strided(corner.view(f"u{array.itemsize}"), shape, strides).view(array.dtype)


def write(view: Structured, array: Array, results: Map, block: Block, values: Array) -> None:
    if all(result.is_linear for result in results):
        read(view, array, results, block)[...] = values
    else:
        array[_indices(view, array, results, block)] = values


def _indices(
    view: Structured, array: Array, results: Map, block: Block, whole: Block | None = None
) -> tuple[Array, ...]:
    """The indices at `block`. For linear maps, `whole` is a larger block to check instead."""
    indices = tuple(_evaluate(result, block) for result in results)
    for index, result, size in zip(indices, results, array.shape, strict=True):
        reach = [result.factor(Loop(n)) * (len(span) - 1) for n, span in enumerate(whole or ())]
        lowest = index.min() + sum(step for step in reach if step < 0)
        highest = index.max() + sum(step for step in reach if step > 0)
        if lowest < 0 or highest >= size:
            raise error_at(view.op, f"an indexing map reaches out of bounds for the size {size}")
    return indices


def _evaluate(expression: Affine, block: Block) -> Array:
    total = np.full([1] * len(block), expression.offset)
    for atom, factor in expression.terms.items():
        if isinstance(atom, Quotient):
            total = total + _evaluate(atom.dividend, block) // atom.divisor * factor
        elif isinstance(atom, Remainder):
            total = total + _evaluate(atom.dividend, block) % atom.divisor * factor
        else:
            assert isinstance(atom, Loop)
            total = total + loop_indices(block, atom.number) * factor
    return total
