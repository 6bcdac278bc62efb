"""Floats of up to 8 bits and integers of fewer, each held in the low bits of an i8."""

import functools
import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from iree.compiler import ir

from tilewright.frontends.expansion.scalars import apply, compare, convert, integer, resize, select
from tilewright.ir.declared import DType

# By the width of a float: its bits of mantissa, and its exponent's bias.
LAYOUTS = {32: (23, 127), 64: (52, 1023)}


@dataclass(frozen=True)
class Format:
    mantissa_bits: int
    least_exponent: int
    largest: float
    # The bits of these. A format without infinity or NaN has what it makes of them.
    sign: int
    most: int
    infinity: int
    nan: int

    @property
    def has_infinity(self) -> bool:
        return self.infinity not in (self.nan, self.most)

    @property
    def has_one_zero(self) -> bool:
        """The bits of -0 are then its only NaN."""
        return self.nan == self.sign and self.infinity == self.sign


@functools.cache
def format_of(dtype: DType) -> Format:
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    with np.errstate(all="ignore"):
        bits = np.array([float(limits.max), math.inf, math.nan]).astype(dtype).view(np.uint8)
    sign = 1 << (limits.nexp + limits.nmant)
    return Format(limits.nmant, limits.minexp, float(limits.max), sign, *bits.tolist())


def decode_float(byte: ir.Value, dtype: DType) -> ir.Value:
    """As an f32."""
    form, single = format_of(dtype), ir.F32Type.get()
    bits = resize(byte, integer(32), signed=False)
    size = apply("andi", bits, form.sign - 1)
    steps = apply("subi", apply("maxui", apply("shrui", size, form.mantissa_bits), 1), 1)
    digits = apply("subi", size, apply("shli", steps, form.mantissa_bits))
    unit = _power_of_two(apply("addi", steps, form.least_exponent - form.mantissa_bits), single)
    value = apply("mulf", convert("sitofp", digits, single), unit)
    value = select(compare("ugt", size, form.most), math.nan, value)
    if form.has_infinity:
        value = select(compare("eq", size, form.infinity), math.inf, value)
    is_negative = compare("ne", apply("andi", bits, form.sign), 0)
    value = select(is_negative, apply("negf", value), value)
    return select(compare("eq", bits, form.nan), math.nan, value) if form.has_one_zero else value


def encode_float(value: ir.Value, dtype: DType, *, saturates: bool = False) -> ir.Value:
    """To the nearest, ties to even. With `saturates`, what is too large becomes the largest."""
    form = format_of(dtype)
    if ir.FloatType(value.type).width < 32:
        value = resize(value, ir.F32Type.get())
    width = ir.FloatType(value.type).width
    whole, (mantissa_bits, bias) = integer(width), LAYOUTS[width]
    size = apply("minnumf", apply("math.absf", value), 2 * form.largest)
    field = apply("shrui", convert("bitcast", size, whole), mantissa_bits)
    exponent = apply("maxsi", apply("subi", field, bias), form.least_exponent)
    scale = _power_of_two(apply("subi", form.mantissa_bits, exponent), value.type)
    digits = convert("fptosi", apply("math.roundeven", apply("mulf", size, scale)), whole)
    steps = apply("subi", exponent, form.least_exponent)
    bits = apply("addi", digits, apply("shli", steps, form.mantissa_bits))
    bits = select(compare("ugt", bits, form.most), form.most if saturates else form.infinity, bits)
    is_negative = compare("slt", convert("bitcast", value, whole), 0)
    if form.has_one_zero:
        is_negative = apply("andi", is_negative, compare("ne", bits, 0))
    bits = select(is_negative, apply("ori", bits, form.sign), bits)
    return resize(select(compare("uno", value, value), form.nan, bits), integer(8))


def decode_integer(byte: ir.Value, bits: int, *, signed: bool) -> ir.Value:
    """As an i8. The byte's other bits may be anything."""
    return apply("shrsi" if signed else "shrui", apply("shli", byte, 8 - bits), 8 - bits)


def encode_integer(value: ir.Value, bits: int) -> ir.Value:
    """It wraps. The byte's other bits are zero."""
    return apply("andi", resize(value, integer(8), signed=False), (1 << bits) - 1)


def _power_of_two(exponent: ir.Value, type_: ir.Type) -> ir.Value:
    mantissa_bits, bias = LAYOUTS[ir.FloatType(type_).width]
    return convert("bitcast", apply("shli", apply("addi", exponent, bias), mantissa_bits), type_)
