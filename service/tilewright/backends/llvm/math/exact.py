"""The ops that need no approximation: classification, bit counts and whole powers."""

import math

from tilewright.backends.llvm import instructions, registers
from tilewright.backends.llvm.math.number import SINGLE, Number


def is_finite(x: Number) -> Number:
    return abs(x) < math.inf


def is_infinite(x: Number) -> Number:
    return abs(x).equals(math.inf)


def is_normal(x: Number, smallest: float | None = None) -> Number:
    return is_finite(x) & (abs(x) >= (smallest or x.format.smallest_normal))


def clamp(x: Number, low: Number, high: Number) -> Number:
    return x.intrinsic("minimum", high).intrinsic("maximum", low)


def rsqrt(x: Number) -> Number:
    return 1 / x.intrinsic("sqrt")


def total_intrinsic(name: str, x: Number) -> Number:
    """`abs`, `ctlz` or `cttz`, defined for every input."""
    poison_at_edge = instructions.I1(0)
    return Number(x.builder, instructions.intrinsic(x.builder, name, x.value, poison_at_edge))


def integer_power(base: Number, exponent: Number) -> Number:
    """Wraps on overflow. A negative exponent truncates to 0 unless the base is 1 or -1."""
    power = _repeated_product(base, exponent)
    return power.replace((exponent < 0) & ~(base.equals(1) | base.equals(-1)), 0)


def float_power(base: Number, exponent: Number) -> Number:
    if base.format is SINGLE and not _is_small_constant(exponent):
        # Each squaring doubles the error, which f64 has room for.
        return float_power(base.to_double(), exponent).to_single()
    power = _repeated_product(base, exponent)
    return power.replace(exponent < 0, 1 / power)


def _is_small_constant(exponent: Number) -> bool:
    known = registers.constants(exponent.value)
    return known is not None and all(0 <= value <= 4 for value in known)


def _repeated_product(base: Number, exponent: Number) -> Number:
    """base^|exponent| by squaring, without a loop when the exponent is a constant."""
    known = registers.constants(exponent.value)
    if known is None:
        return _squaring_loop(base, total_intrinsic("abs", exponent))
    product, size = base.like(1), total_intrinsic("abs", exponent)
    for _ in range(max(abs(value).bit_length() for value in known)):
        product, base, size = _squaring_step(product, base, size)
    return product


def _squaring_step(product: Number, base: Number, size: Number) -> tuple[Number, Number, Number]:
    halved = Number(size.builder, size.builder.lshr(size.value, size.like(1).value))
    return (product * base).replace((size & 1).equals(0), product), base * base, halved


def _squaring_loop(base: Number, size: Number) -> Number:
    builder, start = base.builder, (base.like(1), base, size)
    entry, loop, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    phis = instructions.merge(builder, [([number.value for number in start], entry)])
    following = _squaring_step(*(Number(builder, phi) for phi in phis))
    instructions.add_incoming(phis, [number.value for number in following], loop)
    product, _, remaining = following
    builder.cbranch((~remaining.equals(0)).any(), loop, done)
    builder.position_at_end(done)
    return product
