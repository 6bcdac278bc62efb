"""log and what is built on it. log(x) = n ln(2) + log(m), with sqrt(1/2) <= m < sqrt(2)."""

import math

from tilewright.backends.llvm.math.exponential import LN2, LN2_ROUNDING_ERROR, exp2
from tilewright.backends.llvm.math.number import Number
from tilewright.backends.llvm.math.polynomials import fitted

# From here on 1 is lost beside x^2, even in f64.
HUGE = 2.0**28


def log(x: Number) -> Number:
    n, log_m = _reduce(x)
    head, tail = x.format.split(LN2, LN2_ROUNDING_ERROR)
    return _with_edges(x, n.mul_add(head, n.mul_add(tail, log_m)))


def log2(x: Number) -> Number:
    n, log_m = _reduce(x)
    return _with_edges(x, log_m.mul_add(1 / LN2, n))


def log10(x: Number) -> Number:
    n, log_m = _reduce(x)
    head, tail = x.format.split(math.log10(2))
    return _with_edges(x, n.mul_add(head, log_m.mul_add(math.log10(math.e), n * tail)))


def log1p(x: Number) -> Number:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return (log(rounded) + lost.replace(lost.is_nan(), 0)).with_sign_of(x)


def asinh(x: Number) -> Number:
    size = abs(x)
    square = size * size
    excess = size + square / ((square + 1).intrinsic("sqrt") + 1)
    return _log1p_or_log_of_double(excess, size).with_sign_of(x)


def acosh(x: Number) -> Number:
    above = x - 1
    excess = above + above.mul_add(above, above * 2).intrinsic("sqrt")
    return _log1p_or_log_of_double(excess, x).replace(x < 1, math.nan)


def atanh(x: Number) -> Number:
    size = abs(x)
    return (log1p(size * 2 / (1 - size)) * 0.5).replace(size > 1, math.nan).with_sign_of(x)


def cbrt(x: Number) -> Number:
    """A step of Newton's method removes the error that exp2 has magnified."""
    size = abs(x)
    guess = exp2(log2(size) * (1 / 3))
    root = (size / (guess * guess) - guess).mul_add(1 / 3, guess)
    return root.replace(root.is_nan(), size).with_sign_of(x)


def pow_single(x: Number, y: Number) -> Number:
    """Works in f64, because y magnifies the logarithm's error. The edges are those of C's pow."""
    size = abs(x)
    power = exp2(log2(size.to_double()) * y.to_double()).to_single()
    power = power.replace(y.equals(0) | (size.equals(1) & abs(y).equals(math.inf)), 1)
    whole = _is_whole(y)
    power = power.replace(whole & ~_is_whole(y * 0.5), power.with_sign_of(x))
    return power.replace((x < 0) & (size < math.inf) & ~whole, math.nan).replace(x.equals(1), 1)


def _is_whole(x: Number) -> Number:
    return x.intrinsic("trunc").equals(x)


def _log1p_or_log_of_double(excess: Number, x: Number) -> Number:
    """log1p(excess), or log(2x) where x is so large that the excess may have overflowed."""
    huge = x > HUGE
    return log1p(excess.replace(huge, x - 1)) + x.like(0).replace(huge, LN2)


def _reduce(x: Number) -> tuple[Number, Number]:
    """n and log(m), for a positive and finite x."""
    shift = x.format.fraction_bits
    denormal = x < x.format.smallest_normal
    bits = x.replace(denormal, x * 2.0**shift).bits()
    exponent = (bits - x.like(math.sqrt(0.5)).bits()) >> shift
    m = x.from_bits(bits - (exponent << shift))
    n = x.from_bits(exponent + x.like(x.format.rounder).bits()) - x.format.rounder
    return n.replace(denormal, n - shift), _log1p_near_zero(m - 1)


def _log1p_near_zero(f: Number) -> Number:
    """2 atanh(s) with s = f / (2 + f), arranged so that s's rounding touches only a small term."""
    s = f / (f + 2)
    square = s * s
    return s.mul_add((square * 2).mul_add(fitted("atanh", square), -f), f)


def _with_edges(x: Number, logarithm: Number) -> Number:
    finite = logarithm.replace(x.equals(0), -math.inf).replace(~(x < math.inf), x)
    return finite.replace(x < 0, math.nan)
