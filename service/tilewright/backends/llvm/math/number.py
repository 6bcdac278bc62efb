"""LLVM scalars and vectors with Python's operators, so that a formula reads as one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir as llvm

from tilewright.backends.llvm import instructions, registers


@dataclass(frozen=True)
class Format:
    """An IEEE 754 binary format."""

    name: str
    bits: int
    fraction_bits: int

    @property
    def bias(self) -> int:
        return (1 << (self.bits - self.fraction_bits - 2)) - 1

    @property
    def smallest_normal(self) -> float:
        return math.ldexp(1, 1 - self.bias)

    @property
    def rounder(self) -> float:
        """Adding this rounds a small number to a whole one, which the sum's low bits then hold."""
        return math.ldexp(1.5, self.fraction_bits)

    def split(self, constant: float, rest: float = 0) -> tuple[float, float]:
        """A head short enough that its product with any exponent is exact, and the remainder."""
        scale = 2.0 ** (self.fraction_bits - self.bias.bit_length() - 2)
        head = round(constant * scale) / scale
        return head, constant - head + rest


SINGLE = Format("f32", 32, 23)
DOUBLE = Format("f64", 64, 52)


@dataclass(frozen=True)
class Number:
    """Floats or signed integers, one or a vector of them. Python numbers mix in as constants."""

    builder: llvm.IRBuilder
    value: llvm.Value

    @property
    def is_float(self) -> bool:
        return not isinstance(instructions.lane_type(self.value.type), llvm.IntType)

    @property
    def format(self) -> Format:
        return DOUBLE if instructions.lane_type(self.value.type) == llvm.DoubleType() else SINGLE

    def like(self, other: Number | float) -> Number:
        if isinstance(other, Number):
            return other
        scalar = instructions.lane_type(self.value.type)(float(other) if self.is_float else other)
        return self._wrap(registers.splat(self.builder, scalar, registers.width(self.value)))

    def __add__(self, other: Number | float) -> Number:
        return self._binary("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Number | float) -> Number:
        return self._binary("fsub" if self.is_float else "sub", other)

    def __rsub__(self, other: float) -> Number:
        return self.like(other) - self

    def __mul__(self, other: Number | float) -> Number:
        return self._binary("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: Number | float) -> Number:
        return self._binary("fdiv", other)

    def __rtruediv__(self, other: float) -> Number:
        return self.like(other) / self

    def __and__(self, other: Number | int) -> Number:
        return self._binary("and_", other)

    def __or__(self, other: Number | int) -> Number:
        return self._binary("or_", other)

    def __xor__(self, other: Number | int) -> Number:
        return self._binary("xor", other)

    def __lshift__(self, other: int) -> Number:
        return self._binary("shl", other)

    def __rshift__(self, other: int) -> Number:
        return self._binary("ashr", other)

    def __invert__(self) -> Number:
        return self ^ -1

    def __neg__(self) -> Number:
        return self._wrap(self.builder.fneg(self.value)) if self.is_float else 0 - self

    def __abs__(self) -> Number:
        return self.intrinsic("fabs")

    def __lt__(self, other: Number | float) -> Number:
        return self._compare("<", other)

    def __gt__(self, other: Number | float) -> Number:
        return self._compare(">", other)

    def __ge__(self, other: Number | float) -> Number:
        return self._compare(">=", other)

    def equals(self, other: Number | float) -> Number:
        return self._compare("==", other)

    def is_nan(self) -> Number:
        return ~self.equals(self)

    def any(self) -> llvm.Value:
        return registers.any_lane(self.builder, self.value)

    def replace(self, condition: Number, other: Number | float) -> Number:
        """`other` where the condition holds, and this elsewhere."""
        return self._wrap(self.builder.select(condition.value, self.like(other).value, self.value))

    def at_most(self, limit: Number | float) -> Number:
        """Keeps NaN."""
        return self.replace(self > limit, limit)

    def at_least(self, limit: Number | float) -> Number:
        """Keeps NaN."""
        return self.replace(self < limit, limit)

    def with_sign_of(self, other: Number) -> Number:
        return self.intrinsic("copysign", other)

    def mul_add(self, factor: Number | float, term: Number | float) -> Number:
        """Fused where the CPU can, so no formula may depend on the single rounding."""
        return self.intrinsic("fmuladd", factor, term)

    def polynomial(self, coefficients: Sequence[float]) -> Number:
        """Horner's rule; the constant term comes first."""
        total = self.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total.mul_add(self, coefficient)
        return total

    def intrinsic(self, name: str, *others: Number | float) -> Number:
        operands = [self.value, *(self.like(other).value for other in others)]
        return self._wrap(instructions.intrinsic(self.builder, name, *operands))

    def bits(self) -> Number:
        return self.convert("bitcast", llvm.IntType(self.format.bits))

    def from_bits(self, bits: Number) -> Number:
        """The floats, of this one's type, that the integers encode."""
        return self._wrap(self.builder.bitcast(bits.value, self.value.type))

    def convert(self, instruction: str, element: llvm.Type) -> Number:
        target = registers.type_of(element, registers.width(self.value))
        return self._wrap(getattr(self.builder, instruction)(self.value, target))

    def to_double(self) -> Number:
        return self.convert("fpext", llvm.DoubleType())

    def to_single(self) -> Number:
        return self.convert("fptrunc", llvm.FloatType())

    def _wrap(self, value: Any) -> Number:
        return Number(self.builder, value)

    def _binary(self, instruction: str, other: Number | float) -> Number:
        return self._wrap(getattr(self.builder, instruction)(self.value, self.like(other).value))

    def _compare(self, relation: str, other: Number | float) -> Number:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self._wrap(compare(relation, self.value, self.like(other).value))
