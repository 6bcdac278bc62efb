"""Any structured op, from its maps and its body, a block of its iteration space at a time."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from tilewright.ir.body import is_reorderable
from tilewright.ir.structured import Structured, structured
from tilewright.ir.types import element_type, is_memref
from tilewright.measure.reference import spaces
from tilewright.measure.reference.interpreter import (
    POINTWISE,
    STRUCTURED,
    Instruction,
    Interpreter,
    evaluates,
)
from tilewright.measure.reference.reductions import COMBINERS, PRODUCTS, PartialSums, Total
from tilewright.measure.reference.rounding import Array

# What setting up an op, and one block of it, cost the interpreter.
STEPS_PER_OP = 30
STEPS_PER_BLOCK = 10
# How many points of a matrix product cost as much as one element of any other op.
POINTS_PER_ELEMENT = 100


@dataclass(frozen=True)
class Update:
    """An output becomes `combiner(output, product of the factors)`, and has no other use."""

    combiner: str
    factors: list[ir.Value]
    # The ops that the reduction stands in for.
    replaced: list[Instruction]


@evaluates(STRUCTURED)
def evaluate(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    view = structured(op.op)
    assert view is not None
    inputs, outputs = operands[: len(view.inputs)], operands[len(view.inputs) :]
    if op.results:
        outputs = tuple(output.copy() for output in outputs)
    interpreter.steps += STEPS_PER_OP
    Nest(interpreter, view, [*inputs, *outputs]).run()
    return list(outputs) if op.results else []


class Nest:
    def __init__(self, interpreter: Interpreter, view: Structured, operands: list[Array]) -> None:
        self.interpreter = interpreter
        self.view = view
        self.operands = operands
        self.outputs = range(len(view.inputs), len(operands))
        self.sizes = spaces.loop_sizes(view, operands)
        self.arguments = view.arguments
        *self.body, terminator = interpreter.decode(view.op.regions[0])
        self.yielded = terminator.operands

    def run(self) -> None:
        if 0 in self.sizes:
            return
        repeating = self._repeating_loops()
        is_pointwise = all(inner.name in POINTWISE or _is_index(inner) for inner in self.body)
        if self._has_hazard(bool(repeating)):
            self._run_in_order(set(self.view.loops), {})
        elif not is_pointwise:
            self._run_in_order(set(self.view.loops), self._free_sums())
        elif repeating and all(updates := [self._update(output) for output in self.outputs]):
            self._reduce([update for update in updates if update])
        else:
            self._run_in_order(repeating, self._free_sums())

    def _free_sums(self) -> dict[int, PartialSums]:
        """The outputs that are added up in order here, but by a kernel in any order."""
        if not self.interpreter.rounding.is_noisy or not is_reorderable(self.view):
            return {}
        return {
            n: PartialSums(self.operands[n])
            for output, n in enumerate(self.outputs)
            if (last := self._maker(self.yielded[output])) and last.name == "arith.addf"
            if not self.view.writes_once(output)
        }

    def _run_in_order(self, ordered: set[int], sums: dict[int, PartialSums]) -> None:
        """The `ordered` loops advance one index at a time; the others all at once."""
        footprint = set(self.view.loops) - ordered
        for block in self._blocks([footprint], ordered):
            self._run_body(block, self.body)
            # Copies, because a yielded argument is a view of an output that may be written first.
            results = [self.interpreter.values[value].copy() for value in self.yielded]
            for n, result in zip(self.outputs, results, strict=True):
                spaces.write(self.view, self.operands[n], self.view.maps[n], block, result)
                self.interpreter.charge(result.size)
                if n in sums:
                    place = self.view.maps[n], block
                    so_far = spaces.read(self.view, sums[n].magnitudes, *place)
                    spaces.write(self.view, sums[n].magnitudes, *place, so_far + sums[n].of(result))
        for n, partial in sums.items():
            self.operands[n][...] = partial.blur(self.operands[n], self.interpreter.rounding)

    def _reduce(self, updates: list[Update]) -> None:
        replaced = [inner for update in updates for inner in update.replaced]
        body = [inner for inner in self.body if inner not in replaced]
        totals = [self._total(n, update) for n, update in zip(self.outputs, updates, strict=True)]
        for block in self._blocks(self._footprints(body), ordered=set()):
            self._run_body(block, body)
            for n, update, total in zip(self.outputs, updates, totals, strict=True):
                results = self.view.maps[n]
                parts = [spaces.read(self.view, part, results, block) for part in total.parts]
                factors = [self.interpreter.values[factor] for factor in update.factors]
                total.add(parts, factors, {loop: len(block[loop]) for loop in self._reduced(n)})
                points = math.prod(map(len, block))
                self.interpreter.charge(points / (POINTS_PER_ELEMENT if len(factors) > 1 else 1))
        for n, total in zip(self.outputs, totals, strict=True):
            self.operands[n][...] = total.result()

    def _total(self, output: int, update: Update) -> Total:
        initial = self.operands[output]
        terms = math.prod(self.sizes[loop] for loop in self._reduced(output))
        if update.combiner == "arith.addf":
            self.interpreter.work.longest_sum |= Counter({initial.dtype: terms})
        return Total(update.combiner, initial, terms, self.interpreter.rounding)

    def _blocks(self, footprints: list[set[int]], ordered: set[int]) -> Iterator[spaces.Block]:
        steps = spaces.block_sizes(self.sizes, footprints, ordered)
        loops = list(zip(self.sizes, steps, strict=True))
        arithmetic = self._arithmetic()
        for corner in self.interpreter.grid([range(0, size, step) for size, step in loops]):
            block = [
                range(start, min(start + step, size))
                for start, (size, step) in zip(corner, loops, strict=True)
            ]
            self.interpreter.steps += STEPS_PER_BLOCK
            self.interpreter.count(arithmetic, math.prod(map(len, block)))
            yield block

    def _run_body(self, block: spaces.Block, body: list[Instruction]) -> None:
        values = self.interpreter.values
        is_point = all(len(span) == 1 for span in block)
        for argument, operand, results in zip(
            self.arguments, self.operands, self.view.maps, strict=True
        ):
            array = spaces.read(self.view, operand, results, block)
            values[argument] = array.reshape(()).copy() if is_point else array
        for inner in body:
            if _is_index(inner):
                indices = spaces.loop_indices(block, inner.number("dim"))
                values[inner.results[0]] = indices.reshape(()) if is_point else indices
            else:
                self.interpreter.execute(inner)

    def _reduced(self, output: int) -> list[int]:
        kept = {result.loop for result in self.view.maps[output]}
        return [loop for loop in self.view.loops if loop not in kept]

    def _repeating_loops(self) -> set[int]:
        """The loops along which one element of an output may be written again."""
        return {loop for output in self.outputs for loop in self._reduced(output)}

    def _has_hazard(self, repeats: bool) -> bool:
        """Whether one point may read or write, by another name, what another point writes."""
        loaded = [inner.operands[0] for inner in self.body if inner.name == "memref.load"]
        buffers = [self.interpreter.values[value] for value in loaded]
        for output in (n for n in self.outputs if is_memref(self.view.operands[n])):
            written = self.operands[output]
            if any(np.shares_memory(written, buffer) for buffer in buffers):
                return True
            for n, operand in enumerate(self.operands):
                if n == output or not np.shares_memory(written, operand):
                    continue
                same_place = written.__array_interface__ == operand.__array_interface__
                if repeats or not same_place or self.view.maps[n] != self.view.maps[output]:
                    return True
        return False

    def _update(self, output: int) -> Update | None:
        accumulator = self.arguments[output]
        combiner = self._maker(self.yielded[output - self.outputs.start])
        kept = [result.loop for result in self.view.maps[output] if result.constant is None]
        if not combiner or combiner.name not in COMBINERS or None in kept:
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
        loops = dict(zip(self.arguments, map(spaces.loops_of, self.view.maps), strict=True))
        for inner in body:
            used = {inner.number("dim")} if _is_index(inner) else set()
            used = used.union(*(loops.get(operand, ()) for operand in inner.operands))
            loops.update(dict.fromkeys(inner.results, used))
        return list(loops.values())

    def _arithmetic(self) -> Counter[str]:
        """The operations of one point."""
        counts = sum((inner.arithmetic for inner in self.body), Counter[str]())
        inputs = {str(element_type(value.type)) for value in self.view.inputs[:2]}
        return Counter(i8=counts.total()) if inputs == {"i8"} and set(counts) == {"i32"} else counts


def _is_index(instruction: Instruction) -> bool:
    return instruction.name == "linalg.index"


def _uses(value: ir.Value) -> int:
    return sum(1 for _ in value.uses)
