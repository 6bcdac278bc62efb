"""The innermost part of a contraction: registers of products, added to accumulators."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from llvmlite import ir as ll

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.instructions import (
    F32,
    F64,
    I32,
    VOID,
    Builder,
    LLValue,
    intrinsic,
    lane_type,
    resize,
    shaped_like,
    target_of,
)
from tilewright.backends.llvm.vector.combining import Combiner
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.shuffles import Register
from tilewright.backends.llvm.vector.values import Vector

# Fewer leave enough registers for whatever LLVM does.
MANY_ACCUMULATORS = 6

# An accumulator's number, and the positions in the loop space whose products go into its lanes.
Step: TypeAlias = tuple[int, Group]


class Products:
    # The products that go into one lane at a time.
    depth = 1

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
        for turn in in_turn(self.builder, lefts, rights, totals):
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


def in_turn(
    builder: Builder, lefts: Sequence[Register], rights: Sequence[Register], totals: list[LLValue]
) -> Iterator[int]:
    """The steps' numbers, in an order that needs few registers. The caller updates `totals`."""
    before = list(totals)
    for first in range(0, len(lefts), len(totals)):
        _finish_round(
            builder, [new for new, old in zip(totals, before, strict=True) if new is not old]
        )
        before = list(totals)
        turns = range(first, first + len(totals))
        # Only the operand with fewer registers stays alive through the round.
        passing = max(lefts, rights, key=lambda side: len({side[turn] for turn in turns}))
        first_use: dict[Register, int] = {}
        for turn in turns:
            first_use.setdefault(passing[turn], turn)
        yield from sorted(turns, key=lambda turn: first_use[passing[turn]])


def _finish_round(builder: Builder, updated: list[LLValue]) -> None:
    """Empty assembly that reads the accumulators, and that no later load may pass.

    Without it LLVM's scheduler starts the loads of many rounds early, and then spills them.
    """
    cpu = target_of(builder)
    whole = [value for value in updated if _bytes(value) == cpu.vector_bytes]
    if not cpu.gpu and MANY_ACCUMULATORS <= len(whole) <= cpu.vector_registers:
        signature = ll.FunctionType(VOID, [value.type for value in whole])
        constraints = ",".join(("w" if cpu.has("neon") else "v") * len(whole))
        builder.asm(signature, "", constraints, whole, side_effect=True)


def _bytes(value: LLValue) -> int:
    """Of floats and of 32-bit integers; other accumulators count as 0."""
    return registers.width(value) * {F32: 4, I32: 4, F64: 8}.get(lane_type(value.type), 0)
