"""exp and what is built on it. exp(x) = 2^n exp(r), with n whole and |r| <= ln(2) / 2."""

import math

from llvmlite import ir as llvm

from tilewright.backends.llvm import instructions, registers
from tilewright.backends.llvm.math.number import DOUBLE, Number
from tilewright.backends.llvm.math.polynomials import fitted

LN2 = math.log(2)
LN2_ROUNDING_ERROR = 2.3190468138462996e-17
# From here on exp(-x) is lost beside 1, even in f64.
NEGLIGIBLE_EXPONENT = 40
CURRENT_ROUNDING_MODE = 4


def exp(x: Number) -> Number:
    """Where all lanes give normal numbers, a shorter way gives the same."""
    builder, target = x.builder, instructions.target_of(x.builder)
    if target.gpu or target.has("avx512f") or registers.width(x.value) <= target.lanes:
        return _any_exp(x)
    is_extreme = ~(abs(x) < (x.format.bias - 2) * LN2)
    arms = []
    with builder.if_else(is_extreme.any(), likely=False) as branches:
        for branch, formula in zip(branches, (_any_exp, _normal_exp), strict=True):
            with branch:
                arms.append(([formula(x).value], builder.block))
    return Number(builder, *instructions.merge(builder, arms))


def _normal_exp(x: Number) -> Number:
    exponent = x.mul_add(1 / LN2, x.format.rounder).bits() << x.format.fraction_bits
    return x.from_bits(_exp_near_zero(_reduce(x)[1]).bits() + exponent)


def _any_exp(x: Number) -> Number:
    n, r = _reduce(_clamp(x, LN2))
    return _scale(_exp_near_zero(r), n)


def exp2(x: Number) -> Number:
    x = _clamp(x, 1)
    n = x + x.format.rounder - x.format.rounder
    return _scale(_exp_near_zero((x - n) * LN2), n)


def expm1(x: Number) -> Number:
    largest = (x.format.bias + 1.25) * LN2
    return _expm1(x.at_least(-NEGLIGIBLE_EXPONENT).at_most(largest)).with_sign_of(x)


def tanh(x: Number) -> Number:
    grown = _expm1((abs(x) * 2).at_most(NEGLIGIBLE_EXPONENT))
    return (grown / (grown + 2)).with_sign_of(x)


def sinh(x: Number) -> Number:
    size = abs(x)
    grown = _expm1(size.at_most(NEGLIGIBLE_EXPONENT))
    moderate = (grown + grown / (grown + 1)) * 0.5
    return moderate.replace(size > NEGLIGIBLE_EXPONENT, _half_exp(size)).with_sign_of(x)


def cosh(x: Number) -> Number:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def erf(x: Number) -> Number:
    size = abs(x).at_most(6 if x.format is DOUBLE else 4)  # Beyond, erf rounds to 1.
    head = size.mul_add(fitted("erf_head", size * size), size)
    n, r = _reduce(fitted("erf_tail", size - 1))
    tail = (-_exp_near_zero(r)).mul_add(_power_of_two(n), 1)
    return head.replace(size > 1, tail).with_sign_of(x)


def erfc_single(x: Number) -> Number:
    """Works in f64, because exp magnifies the rounding of x^2."""
    size = abs(x).at_most(10.5).to_double()  # Beyond, erfc underflows.
    u = 2 / (size + 2)
    tail = exp(fitted("erfc", u) - size * size) * u
    return tail.replace(x < 0, 2 - tail).to_single()


def _clamp(x: Number, doubling: float) -> Number:
    """Limits x to just past underflow and overflow; the result doubles every `doubling`."""
    bias, fraction_bits = x.format.bias, x.format.fraction_bits
    return x.at_least(-(bias + fraction_bits + 2) * doubling).at_most((bias + 3) * doubling)


def _reduce(x: Number) -> tuple[Number, Number]:
    n = x.mul_add(1 / LN2, x.format.rounder) - x.format.rounder
    head, tail = x.format.split(LN2, LN2_ROUNDING_ERROR)
    return n, n.mul_add(-tail, n.mul_add(-head, x))


def _exp_near_zero(r: Number) -> Number:
    return fitted("exp", r).mul_add(r, 1).mul_add(r, 1)


def _half_exp(x: Number) -> Number:
    """exp(x) / 2, which is still finite where exp(x) has just overflowed."""
    n, r = _reduce(_clamp(x, LN2))
    return _scale(_exp_near_zero(r), n - 1)


def _expm1(x: Number) -> Number:
    n, r = _reduce(x)
    near_zero = (r * r).mul_add(fitted("exp", r), r)
    half = _power_of_two(n - 1)  # 2^n itself may overflow although the result does not.
    return (half.mul_add(near_zero, half - 0.5) * 2).replace(n.equals(0), near_zero)


def _power_of_two(n: Number) -> Number:
    """2^n for a whole n in the normal range."""
    biased = n + (n.format.rounder + n.format.bias)
    return n.from_bits(biased.bits() << n.format.fraction_bits)


def _scale(x: Number, n: Number) -> Number:
    """x 2^n, rounded once, through the denormal range and into overflow."""
    count, rest = divmod(registers.width(x.value) * x.format.bits, 512)
    if instructions.target_of(x.builder).has("avx512f") and count.bit_count() == 1 and not rest:
        parts = [_scale_register(x, n, number) for number in range(count)]
        return Number(x.builder, registers.join(x.builder, parts))
    half = n.mul_add(0.5, n.format.rounder) - n.format.rounder
    return x * _power_of_two(half) * _power_of_two(n - half)


def _scale_register(x: Number, n: Number, number: int) -> llvm.Value:
    """AVX-512 has an instruction for it."""
    builder, lanes = x.builder, 512 // x.format.bits
    value, power = (registers.part(builder, it.value, number, lanes) for it in (x, n))
    name = f"llvm.x86.avx512.mask.scalef.{'pd' if x.format is DOUBLE else 'ps'}.512"
    every_lane, rounding = llvm.IntType(lanes)(-1), instructions.I32(CURRENT_ROUNDING_MODE)
    return instructions.call(builder, name, value.type, value, power, value, every_lane, rounding)
