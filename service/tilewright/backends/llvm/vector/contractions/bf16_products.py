"""Sums of products of bf16 on `vdpbf16ps`, which takes a pair in each lane."""

from llvmlite import ir as ll

from tilewright.backends.llvm.half_floats import bits_of_bf16
from tilewright.backends.llvm.instructions import LLValue, call, target_of
from tilewright.backends.llvm.vector.contractions.packed_products import PackedProducts
from tilewright.backends.llvm.vector.contractions.products import Products


class _BFloat(ll.Type):  # type: ignore[misc]
    """llvmlite has no such type."""

    def _to_string(self) -> str:
        return "bfloat"


BF16 = _BFloat()


def bf16_products(products: Products) -> PackedProducts | None:
    """The same products on the dot-product instruction, if they are of bf16 and the CPU has it."""
    combine = products.combine
    types = [str(each.element) for each in (*products.operands, combine)]
    is_plain_sum = combine.kind == "add" and not products.mask
    if types == ["bf16", "bf16", "f32"] and is_plain_sum:
        has_it = target_of(products.builder).has_bf16_dot
        return Bf16Products(combine, *products.operands) if has_it else None
    return None


class Bf16Products(PackedProducts):
    depth = 2

    def stored(self, value: LLValue) -> LLValue:
        return bits_of_bf16(self.builder, value)

    def add_word(self, total: LLValue, *words: LLValue) -> LLValue:
        halves = ll.VectorType(BF16, 2 * total.type.count)
        pairs = (self.builder.bitcast(each, halves) for each in words)
        name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * total.type.count}"
        return call(self.builder, name, total.type, total, *pairs)
