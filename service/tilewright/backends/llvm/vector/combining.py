"""MLIR's combining kinds, and trees that reduce registers with them."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.extrema import INTRINSICS, extremum
from tilewright.backends.llvm.instructions import Builder, LLValue
from tilewright.backends.llvm.vector.layout import Group
from tilewright.ir import body

INTEGER_INSTRUCTIONS = {"add": "add", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"}


@dataclass(frozen=True)
class Combiner:
    """f16 and bf16 are combined in f32; `finish` rounds them."""

    builder: Builder
    kind: str
    element: ir.Type

    @staticmethod
    def of(builder: Builder, op: ir.Operation, element: ir.Type) -> "Combiner":
        """The combiner that the op's `kind` names, by default the sum."""
        attribute = str(op.attributes["kind"]) if "kind" in op.attributes else "<add>"
        return Combiner(builder, attribute.partition("<")[2].removesuffix(">"), element)

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, ir.FloatType)

    def __call__(self, left: LLValue, right: LLValue) -> LLValue:
        if self.kind in INTRINSICS:
            return extremum(self.builder, INTRINSICS[self.kind], left, right)
        if self.is_float:
            return getattr(self.builder, f"f{self.kind}")(left, right, flags=["contract"])
        return getattr(self.builder, INTEGER_INSTRUCTIONS[self.kind])(left, right)

    def finish(self, value: LLValue) -> LLValue:
        return elements.rounded(self.builder, value, self.element)

    def identity(self, lanes: int) -> LLValue:
        number = body.identity(self.kind, self.element)
        return registers.constant(elements.register_type(self.element), [number] * lanes)

    def padded(self, value: LLValue, lanes: int) -> LLValue:
        """The value with further lanes that change no result."""
        present = registers.width(value)
        if present == lanes:
            return value
        order = [lane if lane < present else lanes for lane in range(lanes)]
        wide = registers.widen(self.builder, value, lanes)
        return registers.shuffle(self.builder, wide, self.identity(lanes), order)


def in_a_tree(combine: Combiner, values: Iterable[LLValue]) -> LLValue:
    """Combines registers as they come, in a balanced tree that keeps few of them alive."""
    pending: list[LLValue] = []
    for count, value in enumerate(values, 1):
        while count % 2 == 0:
            value, count = combine(pending.pop(), value), count // 2
        pending.append(value)
    return functools.reduce(lambda total, value: combine(value, total), reversed(pending))


def across_lanes(combine: Combiner, rows: Sequence[LLValue]) -> dict[Group, LLValue]:
    """Reduces each register, of one width that is a power of two. Row n's total is element n.

    Pairs of registers fold into one, so that many rows share each instruction.
    """
    lanes = registers.width(rows[0])
    totals = {}
    for first in range(0, len(rows), lanes):
        batch = list(rows[first : first + lanes])
        totals[tuple(range(first, first + len(batch)))] = _fold(combine, batch)
    return totals


def _fold(combine: Combiner, rows: list[LLValue]) -> LLValue:
    builder, count = combine.builder, len(rows)
    # Each register holds whole rows, of `length` lanes each.
    length = registers.width(rows[0])
    rows += [combine.identity(length)] * (registers.power_of_two_above(count) - count)
    while length > 1:
        pairs = list(zip(rows[::2], rows[1::2], strict=False)) or [(rows[0], None)]
        lanes = registers.width(rows[0]) * min(len(rows), 2)
        length //= 2
        halves = [[at for at in range(lanes) if at // length % 2 == half] for half in (0, 1)]
        rows = [combine(*(_lanes(builder, pair, half) for half in halves)) for pair in pairs]
    return registers.resize(builder, rows[0], count)


def _lanes(builder: Builder, pair: tuple[LLValue, LLValue | None], order: list[int]) -> LLValue:
    if len(order) == 1:
        return registers.lane(builder, pair[0], order[0])
    return registers.shuffle(builder, *pair, order)
