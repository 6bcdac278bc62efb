"""LLVM values of any types, side by side in memory."""

import itertools
from collections.abc import Sequence

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import Builder, LLType, LLValue, lane_type, slot


class WordLayout:
    def __init__(self, types: Sequence[LLType]) -> None:
        self.types = types
        *self._positions, words = itertools.accumulate(map(_words, types), initial=0)
        self.byte_size = 8 * words

    def store(self, builder: Builder, memory: LLValue, values: Sequence[LLValue]) -> None:
        for position, value in zip(self._positions, values, strict=True):
            builder.store(value, slot(builder, memory, position), align=8)

    def load(self, builder: Builder, memory: LLValue) -> list[LLValue]:
        return [
            builder.load(slot(builder, memory, position), typ=type_, align=8)
            for position, type_ in zip(self._positions, self.types, strict=True)
        ]


def _words(type_: LLType) -> int:
    lanes = type_.count if isinstance(type_, ll.VectorType) else 1
    lane = lane_type(type_)
    bits = 32 if isinstance(lane, ll.FloatType) else getattr(lane, "width", 64)
    return int(-(-lanes * bits // 64))
