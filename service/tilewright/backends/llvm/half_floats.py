"""Conversions between f32 and the bits of f16 and bf16, rounding to nearest even.

Where the CPU has no instruction they use integer arithmetic, because LLVM would call helper
functions that neither the JIT nor every C library has.
"""

from tilewright.backends.llvm.instructions import (
    F16,
    F32,
    F64,
    I1,
    I16,
    I32,
    I64,
    Builder,
    LLValue,
    constant,
    intrinsic,
    shaped_like,
    target_of,
)

F32_INFINITY, F32_QUIET = 0x7F800000, 0x00400000
F16_INFINITY, F16_NAN = 0x7C00, 0x7E00
F16_SMALLEST_NORMAL, F16_OVERFLOW = 2.0**-14, 65520.0
F16_DROPPED_BITS = 13
F16_BIAS_DIFFERENCE = 127 - 15


def widen_bf16(builder: Builder, bits: LLValue) -> LLValue:
    words = shaped_like(I32, bits.type)
    shifted = builder.shl(builder.zext(bits, words), constant(words, 16))
    return builder.bitcast(shifted, shaped_like(F32, words))


def bits_of_bf16(builder: Builder, value: LLValue) -> LLValue:
    """Undoes `widen_bf16`, so that LLVM drops both."""
    words = shaped_like(I32, value.type)
    upper = builder.lshr(builder.bitcast(value, words), constant(words, 16))
    return builder.trunc(upper, shaped_like(I16, words))


def quieted(builder: Builder, value: LLValue) -> LLValue:
    """An f32 that, if it is a NaN, stays one without its low bits."""
    words = shaped_like(I32, value.type)
    quiet = builder.or_(builder.bitcast(value, words), constant(words, F32_QUIET))
    is_nan = builder.fcmp_unordered("uno", value, value)
    return builder.select(is_nan, builder.bitcast(quiet, value.type), value)


def narrow_bf16(builder: Builder, value: LLValue) -> LLValue:
    """A NaN keeps its sign and its upper bits, so one that was never a bf16 must be `quieted`."""
    words = shaped_like(I32, value.type)
    whole = builder.bitcast(value, words)
    nearest = _shift_to_nearest_even(builder, whole, 16)
    is_nan = builder.fcmp_unordered("uno", value, value)
    bits = builder.select(is_nan, builder.lshr(whole, constant(words, 16)), nearest)
    return builder.trunc(bits, shaped_like(I16, words))


def widen_f16(builder: Builder, bits: LLValue) -> LLValue:
    words, floats = shaped_like(I32, bits.type), shaped_like(F32, bits.type)
    if target_of(builder).converts_f16:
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
    if target_of(builder).converts_f16:
        half = builder.fptrunc(value, shaped_like(F16, floats))
        return builder.bitcast(half, shaped_like(I16, floats))
    size = intrinsic(builder, "fabs", value)
    rebiased = builder.sub(builder.bitcast(size, words), constant(words, F16_BIAS_DIFFERENCE << 23))
    bits = _shift_to_nearest_even(builder, rebiased, F16_DROPPED_BITS)
    # The last bit of 0.5 weighs as much as that of an f16 subnormal, so the addition rounds.
    subnormal = builder.bitcast(builder.fadd(size, constant(floats, 0.5)), words)
    payload = builder.lshr(builder.bitcast(size, words), constant(words, F16_DROPPED_BITS))
    nan = builder.or_(builder.and_(payload, constant(words, 0x3FF)), constant(words, F16_NAN))
    for condition, replacement in (
        (builder.fcmp_ordered("<", size, constant(floats, F16_SMALLEST_NORMAL)), subnormal),
        (
            builder.fcmp_ordered(">=", size, constant(floats, F16_OVERFLOW)),
            constant(words, F16_INFINITY),
        ),
        (builder.fcmp_unordered("uno", size, size), nan),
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


def fused_multiply_add(builder: Builder, *operands: LLValue) -> LLValue:
    """Of f16 or bf16 values, as an f32 that is rounded to odd."""
    doubles = shaped_like(F64, operands[0].type)
    words, zero = shaped_like(I64, doubles), constant(doubles, 0.0)
    left, right, addend = (builder.fpext(operand, doubles) for operand in operands)
    product = builder.fmul(left, right)
    total = builder.fadd(product, addend)
    # The product is exact, and this is exactly what the sum has lost.
    added = builder.fsub(total, product)
    lost = builder.fadd(
        builder.fsub(product, builder.fsub(total, added)), builder.fsub(addend, added)
    )
    went_up = builder.zext(builder.fcmp_ordered("<", builder.fmul(lost, total), zero), words)
    inexact = builder.zext(builder.fcmp_ordered("!=", lost, zero), words)
    odd = builder.or_(builder.sub(builder.bitcast(total, words), went_up), inexact)
    return narrow_to_odd(builder, builder.bitcast(odd, doubles))


def shortened_to_odd(builder: Builder, integer: LLValue, *, signed: bool) -> LLValue:
    """An i64 that an f64 holds exactly, and that rounds to the same bf16."""
    words = integer.type
    size = intrinsic(builder, "abs", integer, I1(0)) if signed else integer
    spare = constant(words, (1 << 11) - 1)
    sticky = builder.add(builder.and_(integer, spare), spare)
    odd = builder.and_(builder.or_(integer, sticky), builder.not_(spare))
    return builder.select(builder.icmp_unsigned("<", size, constant(words, 1 << 53)), integer, odd)


def _shift_to_nearest_even(builder: Builder, bits: LLValue, count: int) -> LLValue:
    words = bits.type
    odd = builder.and_(builder.lshr(bits, constant(words, count)), constant(words, 1))
    bias = builder.add(odd, constant(words, (1 << (count - 1)) - 1))
    return builder.lshr(builder.add(bits, bias), constant(words, count))
