"""Numbers in registers and in memory. In a register, every float is an f64."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir as ll

from tilewright.verify.reference.reading import DTYPES, Array
from tilewright.verify.reference.rounding import ARITHMETIC_ERROR, limits_of, unit_roundoff

Value = Any
I1, I16, I32, I64 = (ll.IntType(bits) for bits in (1, 16, 32, 64))
F32, F64, POINTER = ll.FloatType(), ll.DoubleType(), ll.PointerType()
EXPONENT_BITS = 0x7FF << 52
SCATTER = 0x5851_F42D_4C95_7F2D
# In this variant nothing is rounded, which shows all the error that the program's own order makes.
UNROUNDED_SEED = 2
QUIET_SEEDS = (0, UNROUNDED_SEED)


def is_float(element: str) -> bool:
    return "f" in element


def register_type(element: str) -> Any:
    if is_float(element):
        return F64
    return I64 if element == "index" else ll.IntType(int(element[1:]))


def call(builder: Any, name: str, result: Any, *operands: Value) -> Value:
    module, type_ = builder.module, ll.FunctionType(result, [it.type for it in operands])
    return builder.call(module.globals.get(name) or ll.Function(module, type_, name), operands)


def intrinsic(builder: Any, name: str, first: Value, *others: Value) -> Value:
    """`llvm.NAME`, whose result has the type of its first operand."""
    return call(builder, f"llvm.{name}.{first.type.intrinsic_name}", first.type, first, *others)


def load(builder: Any, address: Value, element: str) -> Value:
    stored = builder.load(builder.inttoptr(address, POINTER), typ=_stored_type(element), align=1)
    if element in ("f16", "bf16"):
        offset = builder.shl(builder.zext(stored, I64), I64(3))
        return load(builder, builder.add(I64(_widened(element).ctypes.data), offset), "f64")
    return (
        builder.fpext(stored, F64)
        if element == "f32"
        else resized(builder, stored, register_type(element))
    )


def store(builder: Any, address: Value, value: Value, element: str) -> None:
    if element == "f16":
        value = _f16_bits(builder, _nearest(builder, value, element))
    elif element == "bf16":
        single = builder.fptrunc(_nearest(builder, value, element), F32)
        value = builder.trunc(builder.lshr(builder.bitcast(single, I32), I32(16)), I16)
    elif element == "f32":
        value = builder.fptrunc(value, F32)
    builder.store(
        resized(builder, value, _stored_type(element)), builder.inttoptr(address, POINTER), align=1
    )


def resized(builder: Any, value: Value, type_: Any, *, signed: bool = False) -> Value:
    if value.type == type_:
        return value
    if value.type.width > type_.width:
        return builder.trunc(value, type_)
    return builder.sext(value, type_) if signed else builder.zext(value, type_)


def rounded(
    builder: Any, wide: Value, element: str, seed: Value, error: int = ARITHMETIC_ERROR
) -> Value:
    """With a seed, an inexact result errs by up to `error` roundings; equal ones do so alike."""
    nearest, roundoff = _nearest(builder, wide, element), unit_roundoff(DTYPES[element])
    whole = intrinsic(builder, "trunc", wide) if element == "f64" else nearest
    is_small = builder.fcmp_ordered("<", intrinsic(builder, "fabs", wide), F64(0.25 / roundoff))
    is_exact = builder.and_(builder.fcmp_ordered("==", whole, wide), is_small)
    moved = _nearest(builder, _disturbed(builder, wide, seed, error * roundoff), element)
    noisy = builder.select(is_exact, nearest, moved)
    varied = builder.select(builder.icmp_signed("==", seed, I64(UNROUNDED_SEED)), wide, noisy)
    return builder.select(builder.icmp_signed("==", seed, I64(0)), nearest, varied)


def summed(builder: Any, left: Value, right: Value, element: str, seed: Value) -> Value:
    """One step of a sum that a kernel may reorder.

    A step that is exact in this order need not be so in another, unless its terms are whole. So
    with a seed, the smaller of the two errs even before they are added.
    """
    is_left = builder.fcmp_ordered("<", *(intrinsic(builder, "fabs", it) for it in (left, right)))
    term, total = builder.select(is_left, left, right), builder.select(is_left, right, left)
    is_whole = builder.fcmp_ordered("==", intrinsic(builder, "trunc", term), term)
    is_quiet = builder.or_(*(builder.icmp_signed("==", seed, I64(it)) for it in QUIET_SEEDS))
    moved = _disturbed(builder, term, seed, ARITHMETIC_ERROR * unit_roundoff(DTYPES[element]))
    term = builder.select(builder.or_(is_whole, is_quiet), term, moved)
    return rounded(builder, builder.fadd(total, term), element, seed)


def _disturbed(builder: Any, wide: Value, seed: Value, share: float) -> Value:
    """Larger or smaller by that share, as its bits and the seed decide."""
    bits = builder.bitcast(wide, I64)
    mixed = builder.mul(
        builder.xor(bits, builder.lshr(bits, I64(29))),
        builder.mul(builder.or_(builder.shl(seed, I64(1)), I64(1)), I64(SCATTER)),
    )
    shrinks = builder.icmp_signed("<", mixed, I64(0))
    return builder.fmul(wide, builder.select(shrinks, F64(1 - share), F64(1 + share)))


def _nearest(builder: Any, wide: Value, element: str) -> Value:
    if element in ("f32", "f64"):
        return wide if element == "f64" else builder.fpext(builder.fptrunc(wide, F32), F64)
    limits = limits_of(DTYPES[element])
    size = intrinsic(builder, "fabs", wide)
    power = builder.bitcast(builder.and_(builder.bitcast(size, I64), I64(EXPONENT_BITS)), F64)
    power = intrinsic(builder, "maxnum", power, F64(float(limits.smallest_normal)))
    # Adding a number so large leaves only the digits that the type has.
    large = builder.fmul(power, F64(2.0 ** (52 - limits.nmant)))
    short = builder.fsub(builder.fadd(size, large), large)
    fits = builder.fcmp_ordered("<=", short, F64(float(limits.max)))
    result = builder.select(fits, short, builder.fadd(size, F64(np.inf)))
    return intrinsic(builder, "copysign", result, wide)


def _f16_bits(builder: Any, value: Value) -> Value:
    size = intrinsic(builder, "fabs", value)
    bits = builder.lshr(builder.bitcast(builder.fmul(size, F64(2.0**-1008)), I64), I64(42))
    sign = builder.and_(builder.lshr(builder.bitcast(value, I64), I64(48)), I64(0x8000))
    return builder.trunc(builder.or_(builder.and_(bits, I64(0x7FFF)), sign), I16)


def _stored_type(element: str) -> Any:
    return {"f32": F32, "f64": F64}.get(element) or ll.IntType(8 * DTYPES[element].itemsize)


@functools.cache
def _widened(element: str) -> Array:
    with np.errstate(invalid="ignore"):
        return np.arange(1 << 16, dtype=np.uint16).view(DTYPES[element]).astype(np.float64)
