"""Fits the polynomials: `python -m tilewright.backends.llvm.math.fit` rewrites coefficients.json.

Needs mpmath. Each fit is by least squares on Chebyshev nodes, weighted by how much an error of
the polynomial changes the final result, which comes close to the best uniform fit.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp

NODES = 120


@dataclass(frozen=True)
class Fit:
    function: Callable[[Any], Any]
    weight: Callable[[Any], Any]
    low: float
    high: float
    terms: int

    def coefficients(self) -> list[float]:
        middle, radius = (self.high + self.low) / 2, (self.high - self.low) / 2
        nodes = [middle + radius * mp.cospi((i + 0.5) / NODES) for i in range(NODES)]
        powers = [[self.weight(x) * x**n for n in range(self.terms)] for x in nodes]
        wanted = [self.weight(x) * self.function(x) for x in nodes]
        return [float(term) for term in mp.lu_solve(mp.matrix(powers), mp.matrix(wanted))]


def exp(terms: int) -> Fit:
    """exp(r) = 1 + r + r^2 P(r)"""
    return Fit(lambda r: (mp.expm1(r) - r) / r**2, abs, -0.35, 0.35, terms)


def odd(function: Callable[[Any], Any], largest: float, terms: int) -> Fit:
    """function(x) = x + x^3 P(x^2)"""
    return Fit(lambda z: (function(z**0.5) / z**0.5 - 1) / z, abs, 0, largest**2, terms)


def cos(terms: int) -> Fit:
    """cos(x) = 1 + x^2 P(x^2)"""
    return Fit(lambda z: (mp.cos(z**0.5) - 1) / z, abs, 0, 0.79**2, terms)


def erf_head(terms: int) -> Fit:
    """erf(x) = x + x P(x^2) below 1"""
    return Fit(lambda z: mp.erf(z**0.5) / z**0.5 - 1, lambda z: 1, 0, 1, terms)


def erf_tail(largest: float, terms: int) -> Fit:
    """erf(x) = 1 - exp(P(x - 1)) from 1 on"""
    return Fit(lambda t: mp.log(mp.erfc(t + 1)), lambda t: mp.erfc(t + 1), 0, largest - 1, terms)


def erfc(terms: int) -> Fit:
    """erfc(x) = exp(P(u) - x^2) u, with u = 2 / (2 + x), until it underflows in f32"""

    def exponent(u: Any) -> Any:
        x = 2 / u - 2
        return mp.log(mp.erfc(x) / u) + x**2

    return Fit(exponent, lambda u: 1, 2 / 12.5, 1, terms)


FITS = {
    "f32": {
        "exp": exp(5),
        "atanh": odd(mp.atanh, 0.172, 3),
        "erf_head": erf_head(7),
        "erf_tail": erf_tail(4, 7),
        "sin": odd(mp.sin, 0.79, 3),
        "cos": cos(4),
        "atan": odd(mp.atan, 1, 9),
    },
    "f64": {
        "exp": exp(11),
        "atanh": odd(mp.atanh, 0.172, 7),
        "erf_head": erf_head(13),
        "erf_tail": erf_tail(6, 18),
        "erfc": erfc(12),
        "sin": odd(mp.sin, 0.79, 6),
        "cos": cos(7),
        "atan": odd(mp.atan, 1, 21),
    },
}

if __name__ == "__main__":
    mp.dps = 120
    tables = {
        precision: {name: fit.coefficients() for name, fit in fits.items()}
        for precision, fits in FITS.items()
    }
    Path(__file__).with_name("coefficients.json").write_text(json.dumps(tables, indent=1) + "\n")
