"""The polynomials that fit.py made; it also says what each one approximates."""

import json
from importlib.resources import files

from tilewright.backends.llvm.math.number import Number

COEFFICIENTS = json.loads(files(__package__).joinpath("coefficients.json").read_text())


def fitted(name: str, x: Number) -> Number:
    return x.polynomial(COEFFICIENTS[x.format.name][name])


def fitted_odd(name: str, x: Number) -> Number:
    square = x * x
    return (x * square).mul_add(fitted(name, square), x)
