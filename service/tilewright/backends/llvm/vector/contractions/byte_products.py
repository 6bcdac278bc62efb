"""Sums of products of bytes on the CPU's dot-product instructions, exact for any signedness.

Each 32-bit lane of an operand holds a quad: four bytes, whose products are summed. On x86 it may
also hold two signed numbers of 16 bits.
"""

from dataclasses import dataclass
from functools import cache, partial

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import (
    I8,
    I16,
    Builder,
    LLValue,
    call,
    constant,
    mangled,
    target_of,
)
from tilewright.backends.llvm.vector.contractions.packed_products import PackedProducts
from tilewright.backends.llvm.vector.contractions.products import Products, in_turn
from tilewright.backends.llvm.vector.elementwise import Extended
from tilewright.backends.llvm.vector.shuffles import Register
from tilewright.backends.llvm.vector.values import POSITION, Vector

QUAD = 4
NARROW = ("i8", "i16")
SIGN_BITS = -0x7F7F7F80  # 0x80 in each byte


@dataclass(frozen=True)
class Bytes:
    vector: Vector
    signed: bool


def byte_products(products: Products) -> Products | None:
    """The same products on dot-product instructions, if they are of bytes and the CPU has any."""
    combine, cpu = products.combine, target_of(products.builder)
    left, right = map(_bytes, products.operands)
    is_plain_sum = combine.kind == "add" and str(combine.element) == "i32" and not products.mask
    if not (left and right and is_plain_sum):
        return None
    elements = {str(it.vector.element) for it in (left, right)}
    if elements == {"i8"} and cpu.has_byte_dot:
        return QuadProducts(products, left, right)
    if elements == {"i8"} and cpu.has_pair_dot:
        return PairProducts(products, left, right)
    if elements == {"i16"} and left.signed and right.signed and cpu.has_pair_dot:
        return ShortProducts(products, left, right)
    return None


def _bytes(vector: Vector) -> Bytes | None:
    source = vector.source
    if isinstance(source, Extended) and str(source.narrow.element) in NARROW:
        # Indexing only what is not broadcast keeps the broadcasts visible in the strides.
        compact = vector.ids[tuple(slice(None if step else 1) for step in vector.ids.strides)]
        narrow = source.narrow.view(source.narrow.ids.ravel()[compact & POSITION])
        return Bytes(narrow.broadcast(vector.shape), source.signed)
    return Bytes(vector, signed=True) if str(vector.element) in NARROW else None


class ByteProducts(PackedProducts):
    depth = QUAD

    def __init__(self, products: Products, left: Bytes, right: Bytes) -> None:
        super().__init__(products.combine, left.vector, right.vector)
        self.signed = (left.signed, right.signed)


class QuadProducts(ByteProducts):
    """x86's VNNI multiplies unsigned by signed bytes; Arm's dot products, bytes of one kind.

    Other pairs flip the sign bits of one operand. That adds or subtracts 128, which is the byte
    0x80 as the flipped operand is then read, so the products of 0x80 are subtracted in the end.
    """

    def add_words(
        self,
        totals: list[LLValue],
        numbers: list[int],
        lefts: list[Register],
        rights: list[Register],
    ) -> None:
        signed, cpu = list(self.signed), target_of(self.builder)
        # LLVM 22 never finishes with an xor of a broadcast quad, so the other operand is flipped.
        if self.broadcasts.intersection(rights):
            lefts, rights, signed = rights, lefts, signed[::-1]
        if cpu.has("dotprod"):
            flips = signed[0] != signed[1] and not cpu.has_byte_matrix
        else:
            flips = signed[0] == signed[1]
        signed[1] ^= flips
        dot = partial(self._dot, (signed[0], signed[1]))
        flipped = cache(lambda right: self.builder.xor(right, constant(right.type, SIGN_BITS)))

        @cache
        def with_excess(excess: LLValue, left: LLValue) -> LLValue:
            return dot(excess or left.type(None), left, constant(left.type, SIGN_BITS))

        excesses: dict[int, LLValue] = {}
        for turn in in_turn(self.builder, lefts, rights, totals):
            number, left, right = numbers[turn], lefts[turn].get(), rights[turn].get()
            if self.adds_nothing(left, right):
                continue
            totals[number] = dot(totals[number], left, flipped(right) if flips else right)
            if flips:
                excesses[number] = with_excess(excesses.get(number), left)
        for number, excess in excesses.items():
            totals[number] = self.builder.sub(totals[number], excess)

    def _dot(self, signed: tuple[bool, bool], total: LLValue, *quads: LLValue) -> LLValue:
        bytes_ = ll.VectorType(I8, QUAD * total.type.count)
        unsigned_first = quads[::-1] if signed[0] else quads
        operands = [self.builder.bitcast(words, bytes_) for words in unsigned_first]
        if target_of(self.builder).has("dotprod"):
            kind = ("udot", "usdot", "sdot")[sum(signed)]
            name = f"llvm.aarch64.neon.{kind}.{mangled(total.type)}.{mangled(bytes_)}"
        else:
            name = f"llvm.x86.avx512.vpdpbusd.{32 * total.type.count}"
        return call(self.builder, name, total.type, total, *operands)


class PairProducts(ByteProducts):
    """Widens the even and then the odd bytes to 16 bits for `pmaddwd`, which cannot saturate."""

    def add_words(
        self,
        totals: list[LLValue],
        numbers: list[int],
        lefts: list[Register],
        rights: list[Register],
    ) -> None:
        pairs = cache(self._pairs)
        for turn in in_turn(self.builder, lefts, rights, totals):
            number, quads = numbers[turn], (lefts[turn].get(), rights[turn].get())
            for odd in () if self.adds_nothing(*quads) else (False, True):
                operands = map(pairs, quads, self.signed, (odd, odd))
                totals[number] = _add_pairs(self.builder, totals[number], *operands)

    def _pairs(self, words: LLValue, signed: bool, odd: bool) -> LLValue:
        builder, halves = self.builder, ll.VectorType(I16, 2 * words.type.count)
        value, eight = builder.bitcast(words, halves), constant(halves, 8)
        high = value if odd else builder.shl(value, eight)
        return builder.ashr(high, eight) if signed else builder.lshr(high, eight)


class ShortProducts(ByteProducts):
    depth = 2

    def add_word(self, total: LLValue, *words: LLValue) -> LLValue:
        halves = ll.VectorType(I16, 2 * total.type.count)
        pairs = (self.builder.bitcast(each, halves) for each in words)
        return _add_pairs(self.builder, total, *pairs)


def _add_pairs(builder: Builder, total: LLValue, *pairs: LLValue) -> LLValue:
    name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[total.type.count]
    return builder.add(total, call(builder, f"llvm.x86.{name}", total.type, *pairs))
