"""Arithmetic on 64-bit indices and on conditions that folds whatever is known while emitting."""

import functools
import operator
from collections.abc import Iterable
from typing import TypeAlias

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import I1, I64, Builder, LLValue, intrinsic

Index: TypeAlias = int | LLValue
Condition: TypeAlias = bool | LLValue

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def wrapped(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def emitted(value: Index | Condition) -> LLValue:
    """The LLVM value of an index or a condition."""
    if isinstance(value, bool):
        return I1(int(value))
    return I64(wrapped(value)) if isinstance(value, int) else value


def known(value: Index | Condition) -> Index | Condition:
    """The Python int or bool of an integer constant; any other value as it is."""
    if isinstance(value, ll.Constant) and isinstance(value.constant, int):
        return bool(value.constant) if value.type == I1 else value.constant
    return value


def _is(value: Index, number: int) -> bool:
    return isinstance(value, int) and value == number


class IndexMath:
    """Wraps as i64 does. Divisors must be positive."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def add(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return wrapped(left + right)
        if _is(left, 0) or _is(right, 0):
            return right if _is(left, 0) else left
        return self.builder.add(emitted(left), emitted(right))

    def sub(self, left: Index, right: Index) -> Index:
        if isinstance(right, int):
            return self.add(left, wrapped(-right))
        return 0 if left is right else self.builder.sub(emitted(left), right)

    def mul(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return wrapped(left * right)
        if _is(left, 0) or _is(right, 0):
            return 0
        if _is(left, 1) or _is(right, 1):
            return right if _is(left, 1) else left
        return self.builder.mul(emitted(left), emitted(right))

    def product(self, factors: Iterable[Index]) -> Index:
        return functools.reduce(self.mul, factors, 1)

    def dot(self, lefts: Iterable[Index], rights: Iterable[Index]) -> Index:
        """The known part is added last, where it becomes a displacement in an address."""
        terms = [self.mul(left, right) for left, right in zip(lefts, rights, strict=True)]
        return functools.reduce(self.add, sorted(terms, key=lambda term: isinstance(term, int)), 0)

    def floordiv(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return left // right
        if isinstance(right, int) and right.bit_count() == 1:
            return left if right == 1 else self.builder.ashr(left, I64(right.bit_length() - 1))
        # Flipping the bits of a negative dividend and of its quotient rounds down.
        sign = self.builder.ashr(emitted(left), I64(63))
        quotient = self.builder.udiv(self.builder.xor(emitted(left), sign), emitted(right))
        return self.builder.xor(quotient, sign)

    def unsigned_quotient(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return left % (1 << 64) // right
        return self.builder.udiv(emitted(left), emitted(right))

    def ceildiv(self, left: Index, right: Index) -> Index:
        return self.sub(0, self.floordiv(self.sub(0, left), right))

    def mod(self, left: Index, right: Index) -> Index:
        return self.sub(left, self.mul(self.floordiv(left, right), right))

    def min(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return min(left, right)
        return intrinsic(self.builder, "smin", emitted(left), emitted(right))

    def max(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return max(left, right)
        return intrinsic(self.builder, "smax", emitted(left), emitted(right))

    def compare(self, left: Index, relation: str, right: Index) -> Condition:
        """A signed comparison."""
        if isinstance(left, int) and isinstance(right, int):
            return COMPARISONS[relation](left, right)
        if left is right:
            return COMPARISONS[relation](0, 0)
        return self.builder.icmp_signed(relation, emitted(left), emitted(right))

    def within(self, value: Index, most: Index) -> Condition:
        """Whether `0 <= value <= most`, for a `most` that is not negative."""
        if isinstance(value, int) and isinstance(most, int):
            return 0 <= value <= most
        return self.builder.icmp_unsigned("<=", emitted(value), emitted(most))

    def all(self, *conditions: Condition) -> Condition:
        if any(condition is False for condition in conditions):
            return False
        unknown = [condition for condition in conditions if condition is not True]
        return functools.reduce(self.builder.and_, unknown) if unknown else True

    def any(self, *conditions: Condition) -> Condition:
        if any(condition is True for condition in conditions):
            return True
        return self.negate(self.all(*map(self.negate, conditions)))

    def negate(self, condition: Condition) -> Condition:
        return not condition if isinstance(condition, bool) else self.builder.not_(condition)

    def select(self, condition: Condition, if_true: Index, if_false: Index) -> Index:
        if isinstance(condition, bool):
            return if_true if condition else if_false
        return self.builder.select(condition, emitted(if_true), emitted(if_false))

    def exact_product(self, factors: Iterable[Index]) -> tuple[Index, Condition]:
        total: Index = 1
        fits: Condition = True
        for factor in factors:
            total, step_fits = self.exact("mul", total, factor)
            fits = self.all(fits, step_fits)
        return total, fits

    def exact(self, operation: str, left: Index, right: Index) -> tuple[Index, Condition]:
        """The result of "add" or "mul", and whether it fits in 64 bits."""
        if isinstance(left, int) and isinstance(right, int):
            result = getattr(operator, operation)(left, right)
            return wrapped(result), wrapped(result) == result
        harmless = (0, 1) if operation == "mul" else (0,)
        if any(_is(side, number) for side in (left, right) for number in harmless):
            return getattr(self, operation)(left, right), True
        pair = getattr(self.builder, f"s{operation}_with_overflow")(emitted(left), emitted(right))
        return self.builder.extract_value(pair, 0), self.negate(self.builder.extract_value(pair, 1))
