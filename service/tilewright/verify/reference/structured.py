"""Any structured op, from its maps and its body, a block of its iteration space at a time."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir
from numpy.lib.stride_tricks import sliding_window_view

from tilewright.verify.reference import spaces
from tilewright.verify.reference.interpreter import (
    POINTWISE,
    STRUCTURED,
    Instruction,
    Interpreter,
    evaluates,
    points,
)
from tilewright.verify.reference.reading import Array, element_name
from tilewright.verify.reference.reductions import (
    COMBINERS,
    PRODUCTS,
    PartialSums,
    Total,
    record_reduction,
)
from tilewright.verify.reference.rounding import is_float
from tilewright.verify.reference.spaces import Block, Operand
from tilewright.verify.reference.unknowns import NOT_SAMPLED, Marks, combined

# What setting up an op, and one block of it, cost the interpreter.
STEPS_PER_OP = 30
STEPS_PER_BLOCK = 10
# How many points of a matrix product cost as much as one element of any other op.
POINTS_PER_ELEMENT = 100
# Smaller reductions are worked out whole, even in a sample.
SAMPLED_POINTS = 1 << 22
# How far apart two pixels of one tile can be.
TILE_REACH = 5


@dataclass(frozen=True)
class Update:
    """An output becomes `combiner(output, product of the factors)`, and has no other use."""

    combiner: str
    factors: list[ir.Value]
    # The ops that the reduction stands in for.
    replaced: list[Instruction]


@evaluates(STRUCTURED)
def evaluate(interpreter: Interpreter, op: Instruction, *arrays: Array) -> list[Array]:
    interpreter.work.steps += STEPS_PER_OP
    nest = Nest(interpreter, op, arrays)
    if all(nest.whole):
        nest.run()
    return [nest.operands[n].array for n in nest.outputs] if op.results else []


class Nest:
    def __init__(self, interpreter: Interpreter, op: Instruction, arrays: Iterable[Array]) -> None:
        self.interpreter = interpreter
        self.unknowns = interpreter.unknowns
        self.op = op
        self.arguments: list[ir.Value] = list(op.op.regions[0].blocks[0].arguments)
        *self.body, terminator = interpreter.decode(op.op.regions[0])
        self.outputs = range(len(op.operands) - len(terminator.operands), len(op.operands))
        self.yielded = dict(zip(self.outputs, terminator.operands, strict=True))
        maps, loop_count = spaces.maps_of(op)
        self.operands = [
            Operand(array, indices, self.unknowns)
            for array, indices in zip(arrays, maps, strict=True)
        ]
        self.whole = [range(size) for size in spaces.loop_sizes(op, self.operands, loop_count)]
        self.loops = set(range(loop_count))
        for n in self.outputs if op.results else ():
            self.operands[n] = self.operands[n].like(self._new_tensor(n))

    def _new_tensor(self, output: int) -> Array:
        old = self.operands[output]
        loops = [index.loop for index in old.indices]
        is_covered = None not in loops and len(set(loops)) == len(loops) and all(self.whole)
        if is_covered and not _uses(self.arguments[output]):
            return np.empty(old.array.shape, old.array.dtype)
        return self.unknowns.copy(old.array)

    def run(self) -> None:
        for operand in self.operands:
            operand.check(self.op, self.whole)
        self.interpreter.count(self._arithmetic(), math.prod(map(len, self.whole)))
        # The loops along which one element of an output may be written again.
        repeating = {loop for output in self.outputs for loop in self._reduced(output)}
        is_pointwise = all(inner.name in POINTWISE or _is_index(inner) for inner in self.body)
        if self._has_hazard(bool(repeating)):
            self._run_in_order([self.whole], self.loops, {})
        elif not is_pointwise:
            self._run_in_order([self.whole], self.loops, self._free_sums())
        elif repeating and all(updates := [self._update(output) for output in self.outputs]):
            self._reduce(self._sample(repeating), repeating, [each for each in updates if each])
        else:
            self._run_in_order(self._sample(repeating), repeating, self._free_sums())
        for output in self.outputs:
            self.unknowns.tidy(self.operands[output].array)

    def _sample(self, repeating: set[int]) -> list[Block]:
        """The blocks to work out. What the others would write is marked as unknown."""
        sample, free = self.interpreter.sample, sorted(self.loops - repeating)
        is_large = math.prod(map(len, self.whole)) > SAMPLED_POINTS
        if sample.share == 1 or not (repeating and free and is_large):
            return [self.whole]
        taken, left_out = spaces.sampled(self.whole, free, sample)
        for block in left_out:
            for output in self.outputs:
                self.operands[output].mark(block, NOT_SAMPLED)
        return taken

    def _free_sums(self) -> dict[int, PartialSums]:
        """The outputs that are added up in order here, but by a kernel in any order."""
        updates = {n: self._update(n, any_map=True) for n in self.outputs if self._reduced(n)}
        for n, update in updates.items():
            self._record(n, update.combiner if update else "")
        if not self.interpreter.rounding.is_noisy or not all(updates.values()):
            return {}
        sums = [n for n, update in updates.items() if update and update.combiner == "arith.addf"]
        return {n: PartialSums(self.operands[n].array) for n in sums}

    def _run_in_order(
        self, parts: list[Block], ordered: set[int], sums: dict[int, PartialSums]
    ) -> None:
        """The `ordered` loops advance one index at a time; the others all at once."""
        values, footprints = self.interpreter.values, [self.loops - ordered]
        for block in self._blocks(parts, footprints, ordered, spaces.CACHED_ELEMENTS):
            self._run_body(block, self.body)
            # Copies, because a yielded argument is a view of an output that may be written first.
            results = {n: self.unknowns.copy(values[value]) for n, value in self.yielded.items()}
            for n, result in results.items():
                self.operands[n].write(block, result)
                self.interpreter.charge(result.size)
                if n in sums:
                    magnitudes = self.operands[n].like(sums[n].magnitudes)
                    magnitudes.write(block, magnitudes.read(block) + sums[n].of(result))
        for n, partial in sums.items():
            array = self.operands[n].array
            array[...] = partial.blur(array, self.interpreter.rounding)

    def _reduce(self, parts: list[Block], repeating: set[int], updates: list[Update]) -> None:
        replaced = [inner for update in updates for inner in update.replaced]
        body = [inner for inner in self.body if inner not in replaced]
        by_output = dict(zip(self.outputs, updates, strict=True))
        for n, update in by_output.items():
            self._record(n, update.combiner)
        kept = [self.loops - repeating]
        for part in self._blocks(parts, kept, set(), spaces.MOST_BLOCK_ELEMENTS):
            self._reduce_part(part, body, by_output)

    def _reduce_part(
        self, part: Block, body: list[Instruction], updates: dict[int, Update]
    ) -> None:
        """`part` holds all the terms of the elements that it reaches."""
        rounding = self.interpreter.rounding
        starts = {n: self.operands[n].read(part) for n in updates}
        totals = {
            n: Total(update.combiner, starts[n], self._terms(n), rounding)
            for n, update in updates.items()
        }
        marks: dict[int, Marks] = {n: self.unknowns.of(start) for n, start in starts.items()}
        for block in self._blocks(
            [part], self._footprints(body), set(), spaces.MOST_BLOCK_ELEMENTS
        ):
            self._run_body(block, body)
            for n, update in updates.items():
                reduced = {loop: len(block[loop]) for loop in self._reduced(n)}
                place = _within(part, block, reduced)
                factors = [self.interpreter.values[factor] for factor in update.factors]
                totals[n].add(place, factors, reduced)
                if rounding.in_tiles and self._tile_peaks and len(factors) == 2:
                    neighbours = [self._tile_peaks.read(block), self.operands[1].read(block)]
                    totals[n].spill(place, neighbours, reduced)
                if (tainted := self._reduced_marks(factors, reduced)) is not None:
                    so_far = np.zeros(starts[n].shape, np.uint8)
                    so_far[place] = tainted
                    marks[n] = combined([marks[n], so_far])
                size = math.prod(map(len, block))
                self.interpreter.charge(size / (POINTS_PER_ELEMENT if len(factors) > 1 else 1))
        for n, total in totals.items():
            self.operands[n].write(part, self.unknowns.marked(total.result(), marks[n]))

    @functools.cached_property
    def _tile_peaks(self) -> Operand | None:
        """For a 3 x 3 convolution: the largest magnitude that may share a tile with each pixel."""
        image, taps = self.operands[0], set(self._reduced(self.outputs[0]))
        sliding = [axis for axis, index in enumerate(image.indices) if len(index.loops) == 2]
        window = [len(self.whole[n]) for d in sliding for n in taps & {*image.indices[d].loops}]
        if window != [3, 3] or len(self.operands) != 3 or not is_float(image.array.dtype):
            return None
        peaks = np.nan_to_num(np.abs(image.array), posinf=0)
        for axis in sliding:
            margins = [(TILE_REACH * (d == axis),) * 2 for d in range(peaks.ndim)]
            runs = sliding_window_view(np.pad(peaks, margins), peaks.shape[axis], axis)
            peaks = np.moveaxis(functools.reduce(np.maximum, np.moveaxis(runs, axis, 0)), -1, axis)
        return image.like(peaks)

    def _reduced_marks(self, factors: list[Array], reduced: Iterable[int]) -> Marks:
        found = (marks for marks in map(self.unknowns.of, factors) if marks is not None)
        axes = tuple(reduced)
        return combined(each.max(axes, keepdims=True) if each.ndim else each for each in found)

    def _terms(self, output: int) -> int:
        return math.prod(len(self.whole[loop]) for loop in self._reduced(output))

    def _record(self, output: int, combiner: str) -> None:
        array = self.operands[output].array
        record_reduction(self.interpreter.work, combiner, array, self._terms(output))

    def _blocks(
        self, parts: list[Block], footprints: list[set[int]], ordered: set[int], most: int
    ) -> Iterator[Block]:
        steps = [spaces.block_sizes(part, footprints, ordered, most) for part in parts]
        corners = [
            [span[::step] for span, step in zip(part, each, strict=True)]
            for part, each in zip(parts, steps, strict=True)
        ]
        blocks = (
            [range(n, min(n + span.step, span.stop)) for n, span in zip(corner, spans, strict=True)]
            for spans in corners
            for corner in points(spans)
        )
        trips = sum(math.prod(map(len, spans)) for spans in corners)
        for block in self.interpreter.repeat(blocks, trips):
            self.interpreter.work.steps += STEPS_PER_BLOCK
            yield block

    def _run_body(self, block: Block, body: list[Instruction]) -> None:
        values = self.interpreter.values
        is_point = all(len(span) == 1 for span in block)
        for argument, operand in zip(self.arguments, self.operands, strict=True):
            array = operand.read(block)
            values[argument] = self.unknowns.copy(array.reshape(())) if is_point else array
        for inner in body:
            if _is_index(inner):
                indices = spaces.loop_indices(block, inner.number("dim"))
                values[inner.results[0]] = indices.reshape(()) if is_point else indices
            else:
                self.interpreter.execute(inner)

    def _reduced(self, output: int) -> list[int]:
        return sorted(self.loops - {index.loop for index in self.operands[output].indices})

    def _has_hazard(self, repeats: bool) -> bool:
        """Whether one point may read or write, by another name, what another point writes."""
        loaded = [inner.operands[0] for inner in self.body if inner.name == "memref.load"]
        buffers = [self.interpreter.values[value] for value in loaded]
        for written in (self.operands[n] for n in self.outputs if not self.op.results):
            if any(np.shares_memory(written.array, buffer) for buffer in buffers):
                return True
            for other in self.operands:
                if other is written or not np.shares_memory(written.array, other.array):
                    continue
                same_place = written.array.__array_interface__ == other.array.__array_interface__
                if repeats or not same_place or other.indices != written.indices:
                    return True
        return False

    def _update(self, output: int, *, any_map: bool = False) -> Update | None:
        accumulator, combiner = self.arguments[output], self._maker(self.yielded[output])
        kept = [index.loop for index in self.operands[output].indices if index.loops]
        if not combiner or combiner.name not in COMBINERS or (None in kept and not any_map):
            return None
        if combiner.dtype.itemsize == 1 and is_float(combiner.dtype):  # Each rounding counts.
            return None
        terms = [operand for operand in combiner.operands if operand != accumulator]
        if len(terms) != 1 or _uses(accumulator) != 1 or _uses(combiner.results[0]) != 1:
            return None
        product = self._maker(terms[0])
        if product and product.name == PRODUCTS.get(combiner.name) and _uses(terms[0]) == 1:
            return Update(combiner.name, product.operands, [product, combiner])
        return Update(combiner.name, terms, [combiner])

    def _maker(self, value: ir.Value) -> Instruction | None:
        return next((inner for inner in self.body if value in inner.results), None)

    def _footprints(self, body: list[Instruction]) -> list[set[int]]:
        """For each value, the loops on which it depends."""
        loops = dict(zip(self.arguments, (each.loops for each in self.operands), strict=True))
        for inner in body:
            used = {inner.number("dim")} if _is_index(inner) else set()
            used = used.union(*(loops.get(operand, ()) for operand in inner.operands))
            loops.update(dict.fromkeys(inner.results, used))
        return list(loops.values())

    def _arithmetic(self) -> Counter[str]:
        """The operations of one point."""
        counts = sum((inner.arithmetic for inner in self.body), Counter[str]())
        inputs = {element_name(value.type) for value in self.op.operands[: self.outputs.start][:2]}
        return Counter(i8=counts.total()) if inputs == {"i8"} and set(counts) == {"i32"} else counts


def _within(part: Block, block: Block, reduced: Iterable[int]) -> tuple[slice, ...]:
    """Where a block's elements lie among those of the part that holds it."""
    places = [
        slice(inner.start - outer.start, inner.stop - outer.start)
        for outer, inner in zip(part, block, strict=True)
    ]
    return tuple(slice(None) if loop in reduced else each for loop, each in enumerate(places))


def _is_index(instruction: Instruction) -> bool:
    return instruction.name == "linalg.index"


def _uses(value: ir.Value) -> int:
    return sum(1 for _ in value.uses)
