"""What the dot-product instructions share: each lane is a word of several narrow factors."""

from collections.abc import Sequence
from functools import cache, partial

from llvmlite import ir as ll

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.instructions import I32, LLValue, target_of
from tilewright.backends.llvm.vector.combining import Combiner
from tilewright.backends.llvm.vector.contractions.products import Products, Step, in_turn
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.shuffles import Register
from tilewright.backends.llvm.vector.values import Vector

SMALLEST_REGISTER_LANES = 4


class PackedProducts(Products):
    def __init__(self, combine: Combiner, left: Vector, right: Vector) -> None:
        super().__init__(combine, left, right)
        self.broadcasts: set[Register] = set()

    def stored(self, value: LLValue) -> LLValue:
        """A register's elements as memory holds them."""
        return value

    def accumulate(self, starts: Sequence[LLValue], steps: Sequence[Step]) -> list[LLValue]:
        widths = [_register_lanes(registers.width(start)) for start in starts]
        totals = list(map(partial(registers.resize, self.builder), starts, widths))
        lefts, rights = (self._fetched(vector, steps, widths) for vector in self.operands)
        self.add_words(totals, [number for number, _ in steps], lefts, rights)
        originals = map(registers.width, starts)
        return list(map(partial(registers.resize, self.builder), totals, originals))

    def add_words(
        self,
        totals: list[LLValue],
        numbers: list[int],
        lefts: list[Register],
        rights: list[Register],
    ) -> None:
        for turn in in_turn(self.builder, lefts, rights, totals):
            number, words = numbers[turn], (lefts[turn].get(), rights[turn].get())
            if not self.adds_nothing(*words):
                totals[number] = self.add_word(totals[number], *words)

    def add_word(self, total: LLValue, *words: LLValue) -> LLValue:
        """For a subclass whose turns share nothing."""
        raise NotImplementedError

    def _fetched(self, vector: Vector, steps: Sequence[Step], widths: list[int]) -> list[Register]:
        """A word that all lanes share is fetched alone, and broadcast as one 32-bit number."""
        groups = [vector.ids_at(group) for _, group in steps]
        depth = self.depth
        fetched: list[Group] = [
            group[:depth] if group == group[:depth] * (len(group) // depth) else group
            for group in groups
        ]
        made = cache(lambda *key: Register(partial(self._words, *key)))
        words = []
        for turn, register in enumerate(vector.take(fetched)):
            words.append(made(register, len(groups[turn]) // depth, widths[steps[turn][0]]))
            if fetched[turn] != groups[turn]:
                self.broadcasts.add(words[-1])
        return words

    def _words(self, register: Register, used: int, lanes: int) -> LLValue:
        value = register.get()
        if isinstance(value, registers.Unspecified):
            return registers.Unspecified(ll.VectorType(I32, lanes))
        if registers.is_zero(value):
            return ll.VectorType(I32, lanes)(None)
        count = registers.width(value) // self.depth
        words = self.builder.bitcast(self.stored(value), registers.type_of(I32, count))
        if count == 1 and used == lanes and target_of(self.builder).has("dotprod"):
            return self._from_one_lane(words, lanes)
        if count == 1:
            words = registers.splat(self.builder, words, used)
        return registers.resize(self.builder, words, lanes)

    def _from_one_lane(self, word: LLValue, lanes: int) -> LLValue:
        """Arm's dot products can read one lane. Empty assembly hides where that came from.

        Otherwise LLVM broadcasts while it loads, which takes a turn of the units that multiply.
        """
        builder, type_ = self.builder, ll.VectorType(I32, lanes)
        single = builder.insert_element(type_(ll.Undefined), word, I32(0))
        hidden = builder.asm(ll.FunctionType(type_, [type_]), "", "=w,0", [single], False)
        return builder.shuffle_vector(hidden, hidden, type_(None))


def _register_lanes(lanes: int) -> int:
    return max(SMALLEST_REGISTER_LANES, registers.power_of_two_above(lanes))
