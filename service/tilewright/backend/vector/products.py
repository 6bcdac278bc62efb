"""The innermost part of a contraction: registers of products, added to accumulators."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from tilewright.backend import elements, registers
from tilewright.backend.instructions import F64, LLValue, intrinsic, lane_type, resize, shaped_like
from tilewright.backend.vector.combining import Combiner
from tilewright.backend.vector.layout import Group
from tilewright.backend.vector.shuffles import Register
from tilewright.backend.vector.values import Vector

# An accumulator's number, and the positions in the loop space whose products go into its lanes.
Step: TypeAlias = tuple[int, Group]


class Products:
    def __init__(
        self, combine: Combiner, left: Vector, right: Vector, mask: Vector | None = None
    ) -> None:
        self.combine, self.operands, self.mask = combine, (left, right), mask
        self.builder = combine.builder
        self._lane = elements.register_type(combine.element)
        self._is_fused = combine.kind == "add" and combine.is_float

    def accumulate(self, starts: Sequence[LLValue], steps: Sequence[Step]) -> list[LLValue]:
        """The steps come in rounds, each of which has one for each accumulator."""
        totals, groups = list(starts), [group for _, group in steps]
        lefts, rights = (vector.at(groups) for vector in self.operands)
        flags = self.mask.at(groups) if self.mask else None
        for turn in in_turn(lefts, rights, len(starts)):
            number = steps[turn][0]
            left, right = lefts[turn].get(), rights[turn].get()
            if not self.adds_nothing(left, right):
                mask = flags[turn].get() if flags else None
                totals[number] = self._step(totals[number], left, right, mask)
        return totals

    def adds_nothing(self, left: LLValue, right: LLValue) -> bool:
        if isinstance(left, registers.Unspecified) or isinstance(right, registers.Unspecified):
            return True
        return self.combine.kind == "add" and registers.is_zero(left) and registers.is_zero(right)

    def _step(self, total: LLValue, left: LLValue, right: LLValue, mask: LLValue | None) -> LLValue:
        builder, combine = self.builder, self.combine
        left, right = self._promoted(left), self._promoted(right)
        if self._is_fused and mask is None and left.type == total.type:
            return intrinsic(builder, "fmuladd", left, right, total)
        if combine.is_float:
            product = builder.fmul(left, right, flags=["contract"])
        else:
            product = builder.mul(left, right)
        if mask is not None:
            product = builder.select(mask, product, combine.identity(registers.width(product)))
        return combine(total, combine.padded(product, registers.width(total)))

    def _promoted(self, value: LLValue) -> LLValue:
        """An operand in the accumulator's type. Integers are taken as signed, as in MLIR."""
        if lane_type(value.type) == self._lane:
            return value
        if not self.combine.is_float:
            return resize(self.builder, value, self._lane, signed=True)
        convert = self.builder.fpext if self._lane == F64 else self.builder.fptrunc
        return convert(value, shaped_like(self._lane, value.type))


def in_turn(lefts: Sequence[Register], rights: Sequence[Register], each: int) -> Iterator[int]:
    """Orders each round so that only the operand with fewer registers stays alive through it."""
    for first in range(0, len(lefts), each):
        turns = range(first, first + each)
        passing = max(lefts, rights, key=lambda side: len({side[turn] for turn in turns}))
        first_use: dict[Register, int] = {}
        for turn in turns:
            first_use.setdefault(passing[turn], turn)
        yield from sorted(turns, key=lambda turn: first_use[passing[turn]])
