"""Conversions between f32 and the bits of f16 and bf16, rounding to nearest even.

Where the CPU has no instruction they use integer arithmetic, because LLVM would call helper
functions that neither the JIT nor every C library has.
"""

from tilewright import machine
from tilewright.backend.instructions import (
    F16,
    F32,
    I16,
    I32,
    Builder,
    LLValue,
    constant,
    intrinsic,
    shaped_like,
)

F32_INFINITY = 0x7F800000
F16_INFINITY, F16_NAN = 0x7C00, 0x7E00
F16_SMALLEST_NORMAL, F16_OVERFLOW = 2.0**-14, 65520.0
F16_DROPPED_BITS = 13
F16_BIAS_DIFFERENCE = 127 - 15


def widen_bf16(builder: Builder, bits: LLValue) -> LLValue:
    words = shaped_like(I32, bits.type)
    shifted = builder.shl(builder.zext(bits, words), constant(words, 16))
    return builder.bitcast(shifted, shaped_like(F32, words))


def narrow_bf16(builder: Builder, value: LLValue) -> LLValue:
    words = shaped_like(I32, value.type)
    nearest = _shift_to_nearest_even(builder, builder.bitcast(value, words), 16)
    is_nan = builder.fcmp_unordered("uno", value, value)
    bits = builder.select(is_nan, constant(words, 0x7FC0), nearest)
    return builder.trunc(bits, shaped_like(I16, words))


def widen_f16(builder: Builder, bits: LLValue) -> LLValue:
    words, floats = shaped_like(I32, bits.type), shaped_like(F32, bits.type)
    if _converts_f16():
        return builder.fpext(builder.bitcast(bits, shaped_like(F16, words)), floats)
    wide = builder.sext(bits, words)
    magnitude = builder.and_(wide, constant(words, 0x7FFF))
    moved = builder.shl(magnitude, constant(words, F16_DROPPED_BITS))
    finite = builder.fmul(builder.bitcast(moved, floats), constant(floats, 2.0**112))
    special = builder.bitcast(builder.or_(moved, constant(words, F32_INFINITY)), floats)
    is_finite = builder.icmp_unsigned("<", magnitude, constant(words, F16_INFINITY))
    unsigned = builder.select(is_finite, finite, special)
    return intrinsic(builder, "copysign", unsigned, builder.bitcast(wide, floats))


def narrow_f16(builder: Builder, value: LLValue) -> LLValue:
    floats, words = value.type, shaped_like(I32, value.type)
    if _converts_f16():
        half = builder.fptrunc(value, shaped_like(F16, floats))
        return builder.bitcast(half, shaped_like(I16, floats))
    size = intrinsic(builder, "fabs", value)
    rebiased = builder.sub(builder.bitcast(size, words), constant(words, F16_BIAS_DIFFERENCE << 23))
    bits = _shift_to_nearest_even(builder, rebiased, F16_DROPPED_BITS)
    # The last bit of 0.5 weighs as much as that of an f16 subnormal, so the addition rounds.
    subnormal = builder.bitcast(builder.fadd(size, constant(floats, 0.5)), words)
    for condition, replacement in (
        (builder.fcmp_ordered("<", size, constant(floats, F16_SMALLEST_NORMAL)), subnormal),
        (
            builder.fcmp_ordered(">=", size, constant(floats, F16_OVERFLOW)),
            constant(words, F16_INFINITY),
        ),
        (builder.fcmp_unordered("uno", size, size), constant(words, F16_NAN)),
    ):
        bits = builder.select(condition, replacement, bits)
    upper = builder.lshr(builder.bitcast(value, words), constant(words, 16))
    sign = builder.and_(upper, constant(words, 0x8000))
    return builder.trunc(builder.or_(bits, sign), shaped_like(I16, words))


def narrow_to_odd(builder: Builder, value: LLValue) -> LLValue:
    """f64 to f32, an inexact result made odd: rounding that again is as good as rounding once."""
    words, floats = shaped_like(I32, value.type), shaped_like(F32, value.type)
    nearest = builder.fptrunc(value, floats)
    back = builder.fpext(nearest, value.type)
    sizes = [intrinsic(builder, "fabs", number) for number in (back, value)]
    went_up = builder.zext(builder.fcmp_ordered(">", *sizes), words)
    inexact = builder.zext(builder.fcmp_ordered("!=", back, value), words)
    toward_zero = builder.sub(builder.bitcast(nearest, words), went_up)
    return builder.bitcast(builder.or_(toward_zero, inexact), floats)


def _shift_to_nearest_even(builder: Builder, bits: LLValue, count: int) -> LLValue:
    words = bits.type
    odd = builder.and_(builder.lshr(bits, constant(words, count)), constant(words, 1))
    bias = builder.add(odd, constant(words, (1 << (count - 1)) - 1))
    return builder.lshr(builder.add(bits, bias), constant(words, count))


def _converts_f16() -> bool:
    return machine.host().has("f16c") or machine.host().has("neon")
