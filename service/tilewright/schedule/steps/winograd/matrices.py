"""The three transforms of F(m, 3), by Cook and Toom's construction, and code that applies them.

With them, m results of a window of three are `OUTPUT ((FILTER g / divisors) * (INPUT d))`. Every
number here is exact in f32, so that only the arithmetic rounds.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from tilewright.ir import build

TAPS = 3
# Beside infinity. Points near 1 and its inverse round less than the usual 1 and 2.
POINTS = {2: (0, 1, -1), 4: (0, 5 / 8, -5 / 8, 3 / 2, -3 / 2)}

Matrix = list[list[float]]


@dataclass(frozen=True)
class Transforms:
    input: Matrix
    filter: Matrix
    divisors: list[float]
    output: Matrix


@functools.cache
def transforms(tile: int) -> Transforms:
    points = POINTS[tile]
    others = [[other for other in points if other != point] for point in points]
    pairs = zip(points, others, strict=True)
    return Transforms(
        input=[[*_polynomial(roots), 0] for roots in others] + [_polynomial(points)],
        filter=_powers(points, TAPS),
        divisors=[math.prod(point - other for other in rest) for point, rest in pairs] + [1],
        output=np.transpose(_powers(points, tile)).tolist(),
    )


def _polynomial(roots: Sequence[float]) -> list[float]:
    """Its coefficients, the constant first."""
    return [float(number) for number in np.polynomial.polynomial.polyfromroots(roots)]


def _powers(points: Sequence[float], count: int) -> Matrix:
    at_infinity = [0.0] * (count - 1) + [1.0]
    return [[float(point**n) for n in range(count)] for point in points] + [at_infinity]


def multiply(matrix: Matrix, values: Sequence[ir.Value]) -> list[ir.Value]:
    """Opposite points give rows or columns that differ only in signs, which share their work."""
    rows, values = [list(row) for row in matrix], list(values)
    for first in range(len(values) - 1):
        if _differ_in_signs([row[first] for row in rows], [row[first + 1] for row in rows]):
            pair = values[first], values[first + 1]
            values[first : first + 2] = (build.binary(f"arith.{n}f", *pair) for n in ("add", "sub"))
            for row in rows:
                row[first : first + 2] = _even_and_odd(row[first], row[first + 1])
    results: list[ir.Value] = []
    while rows:
        if len(rows) > 1 and _differ_in_signs(rows[0], rows[1]):
            halves = zip(*map(_even_and_odd, rows.pop(0), rows.pop(0)), strict=True)
            even, odd = (_weighted_sum(half, values) for half in halves)
            results += [build.binary(name, even, odd) for name in ("arith.addf", "arith.subf")]
        else:
            results.append(_weighted_sum(rows.pop(0), values))
    return results


def _differ_in_signs(left: Sequence[float], right: Sequence[float]) -> bool:
    pairs = [(a, b) for a, b in zip(left, right, strict=True) if a or b]
    return all(abs(a) == abs(b) for a, b in pairs) and len({a == b for a, b in pairs}) == 2


def _even_and_odd(left: float, right: float) -> tuple[float, float]:
    return (left + right) / 2, (left - right) / 2


def _weighted_sum(weights: Sequence[float], values: Sequence[ir.Value]) -> ir.Value:
    terms = [(weight, value) for weight, value in zip(weights, values, strict=True) if weight]
    (weight, total), *rest = sorted(terms, key=lambda term: term[0] != 1)
    total = _scaled(total, weight)
    for weight, value in rest:
        name = "arith.addf" if weight > 0 else "arith.subf"
        total = build.binary(name, total, _scaled(value, abs(weight)))
    return total


def _scaled(value: ir.Value, weight: float) -> ir.Value:
    if weight == 1:
        return value
    return build.binary("arith.mulf", value, build.constant(weight, value.type))
