"""Circular functions and their inverses."""

import math
from collections.abc import Callable
from fractions import Fraction

from tilewright.backends.llvm import instructions
from tilewright.backends.llvm.math.libm import call_per_lane
from tilewright.backends.llvm.math.number import DOUBLE, Number
from tilewright.backends.llvm.math.polynomials import fitted, fitted_odd

LARGEST_ANGLE = 2.0**20
HALF_PI = Fraction("1.5707963267948966192313216916397514420985846996875529")
# So many bits times the quadrant of any angle up to LARGEST_ANGLE are exact in f64.
PIECE_BITS = 32


def sin(x: Number) -> Number:
    return _periodic("sin", x, _sine).replace(x.equals(0), x)


def cos(x: Number) -> Number:
    return _periodic("cos", x, lambda quadrant, r: _sine(quadrant + 1, r))


def tan(x: Number) -> Number:
    tangent = _periodic("tan", x, lambda quadrant, r: _sine(quadrant, r) / _sine(quadrant + 1, r))
    return tangent.replace(x.equals(0), x)


def atan(x: Number) -> Number:
    return _first_quadrant_angle(abs(x), x.like(1)).with_sign_of(x)


def atan2(y: Number, x: Number) -> Number:
    rise, run = abs(y), abs(x)
    angle = _first_quadrant_angle(rise, run)
    # Two infinities or two zeros have no ratio.
    angle = angle.replace(rise.equals(run), math.pi / 4).replace((rise + run).equals(0), 0)
    return angle.replace(x.bits() < 0, math.pi - angle).with_sign_of(y)


def asin(x: Number) -> Number:
    return _first_quadrant_angle(abs(x), _other_leg(x)).with_sign_of(x)


def acos(x: Number) -> Number:
    angle = _first_quadrant_angle(_other_leg(x), abs(x))
    return angle.replace(x < 0, math.pi - angle)


def _other_leg(x: Number) -> Number:
    return ((1 - x) * (x + 1)).intrinsic("sqrt")


def _first_quadrant_angle(rise: Number, run: Number) -> Number:
    steep = rise > run
    angle = fitted_odd("atan", rise.replace(steep, run) / run.replace(steep, rise))
    return angle.replace(steep, math.pi / 2 - angle)


def _sine(quadrant: Number, r: Number) -> Number:
    """sin(quadrant pi/2 + r)"""
    square = r * r
    cosine = square.mul_add(fitted("cos", square), 1)
    size = cosine.replace((quadrant & 1).equals(0), fitted_odd("sin", r))
    return r.from_bits(size.bits() ^ ((quadrant & 2) << (r.format.bits - 2)))


def _periodic(name: str, x: Number, formula: Callable[[Number, Number], Number]) -> Number:
    """Reduces the angle in f64. Lanes too large for that are rare, and go to the C library."""
    builder = x.builder
    r = x if x.format is DOUBLE else x.to_double()
    shifted = r.mul_add(2 / math.pi, DOUBLE.rounder)
    n = shifted - DOUBLE.rounder
    for piece in _pieces_of_half_pi(4 if x.format is DOUBLE else 2):
        r = n.mul_add(-piece, r)
    if x.format is DOUBLE:
        usual = formula(shifted.bits(), r)
    else:
        usual = formula(shifted.bits().convert("trunc", instructions.I32), r.to_single())

    large = abs(x) > LARGEST_ANGLE
    arms = [([usual.value], builder.block)]
    with builder.if_then(large.any(), likely=False):
        arms.append(([usual.replace(large, call_per_lane(name, x)).value], builder.block))
    return Number(builder, *instructions.merge(builder, arms))


def _pieces_of_half_pi(count: int) -> list[float]:
    """Near a multiple of pi/2 the leading bits cancel, so many more than 53 are needed."""
    pieces, rest = [], HALF_PI
    for number in range(1, count):
        scale = 1 << (PIECE_BITS * number)
        piece = Fraction(math.floor(rest * scale), scale)
        pieces.append(float(piece))
        rest -= piece
    return [*pieces, float(rest)]
