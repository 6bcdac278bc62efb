"""Ops on each element. Floats are computed in double precision, and then rounded."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewright.verify.reference.floats import EXACT
from tilewright.verify.reference.integers import bits, signed, unsigned, wrap
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, DType, value_of
from tilewright.verify.reference.rounding import is_float, limits_of
from tilewright.verify.reference.stablehlo.attributes import word


def _divide(left: Array, right: Array) -> Array:
    if is_float(left.dtype):
        return np.asarray(left / right)
    return np.where(right == 0, ~np.zeros((), left.dtype), (left - np.fmod(left, right)) // right)


def _remainder(left: Array, right: Array) -> Array:
    return np.where(is_float(left.dtype) | (right != 0), np.fmod(left, right), left)


_SAME_NAME = (
    "abs add cbrt ceil floor imag log maximum minimum multiply real sign sqrt subtract tan tanh"
)
_STABLEHLO: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "divide": _divide,
    "remainder": _remainder,
    "negate": np.negative,
    "atan2": np.arctan2,
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "log_plus_one": np.log1p,
    "sine": np.sin,
    "cosine": np.cos,
    "is_finite": np.isfinite,
    "select": np.where,
    "round_nearest_even": np.rint,
    "round_nearest_afz": EXACT["math.round"],
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "complex": lambda real, imaginary: real + 1j * imaginary,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
_CHLO: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("sinh", "cosh", "square", "tan", "conj")},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{name: np.vectorize(getattr(math, name), [float]) for name in ("erf", "erfc")},
}
FORMULAS = {f"stablehlo.{name}": it for name, it in _STABLEHLO.items()}
FORMULAS |= {f"chlo.{name}": it for name, it in _CHLO.items()}


def widened(values: Array) -> Array:
    if values.dtype.kind == "c":
        return values.astype(np.complex128)
    return values.astype(np.float64) if is_float(values.dtype) else values


@evaluates(*FORMULAS, pointwise=True)
def formula(_: Interpreter, op: Instruction, *operands: Array) -> Array:
    return np.asarray(FORMULAS[op.name](*map(widened, operands))).astype(op.dtype)


@evaluates("stablehlo.power", pointwise=True)
def power(interpreter: Interpreter, op: Instruction, base: Array, exponent: Array) -> Array:
    if is_float(op.dtype):
        return np.asarray(widened(base) ** widened(exponent)).astype(op.dtype)
    grows, count = np.abs(base.astype(np.float64)) > 1, exponent.astype(np.float64)
    is_fraction = grows & (count < 0)
    result = wrap(np.where(is_fraction, 0, unsigned(base) ** unsigned(exponent)), op.dtype)
    # The specification leaves overflow open, and compilers read only an exponent's low bits.
    overflows = grows & (count >= bits(op.dtype))
    return interpreter.undefined(op, result, overflows, "a power that does not fit")


@evaluates(
    *(f"stablehlo.shift_{it}" for it in ("left", "right_logical", "right_arithmetic")),
    pointwise=True,
)
def shift(_: Interpreter, op: Instruction, values: Array, amount: Array) -> Array:
    count = np.minimum(unsigned(amount), bits(op.dtype))
    if op.name.endswith("arithmetic"):
        # The top bit is the sign, also in an unsigned type.
        spare = 64 - bits(op.dtype)
        return wrap(signed(values) << spare >> spare >> signed(count), op.dtype)
    return wrap(
        unsigned(values) << count if "left" in op.name else unsigned(values) >> count, op.dtype
    )


@evaluates("stablehlo.popcnt", "stablehlo.count_leading_zeros", pointwise=True)
def count_bits(_: Interpreter, op: Instruction, values: Array) -> Array:
    tails = [unsigned(values) >> place for place in range(bits(op.dtype))]
    counted = [tail & 1 if op.name.endswith("popcnt") else tail == 0 for tail in tails]
    return np.asarray(np.sum(counted, 0)).astype(op.dtype)


@evaluates("stablehlo.compare", pointwise=True)
def compare(_: Interpreter, op: Instruction, *both: Array) -> Array:
    keys = map(total_order if word(op, "compare_type") == "TOTALORDER" else widened, both)
    return np.asarray(getattr(operator, word(op, "comparison_direction").lower())(*keys))


def total_order(values: Array) -> Array:
    words = signed(values.view(f"i{values.itemsize}"))
    return np.where(words < 0, words ^ ((1 << 8 * values.itemsize - 1) - 1), words)


@evaluates("stablehlo.convert", pointwise=True)
def convert(interpreter: Interpreter, op: Instruction, values: Array) -> Array:
    wide = widened(values) if op.dtype.kind == "c" else np.real(widened(values))
    if op.dtype == np.bool_:
        return np.asarray(wide != 0)
    result = wide.astype(op.dtype)
    if is_float(op.dtype) or not is_float(values.dtype):
        return result
    return interpreter.undefined(op, result, result != np.trunc(wide), "a float that does not fit")


@evaluates("stablehlo.bitcast_convert")
def same_bits(_: Interpreter, op: Instruction, values: Array) -> Array:
    """Goes through single bits, since NumPy gives even the smallest elements a byte each."""
    each_in_bytes = np.ascontiguousarray(values).reshape(-1, 1).view(np.uint8)
    stream = np.unpackbits(each_in_bytes, 1, _width(values.dtype), bitorder="little")
    parts = np.packbits(stream.reshape(-1, _width(op.dtype)), 1, bitorder="little")
    return parts.view(op.dtype).reshape(op.results[0].type.shape)  # type: ignore[attr-defined]


def _width(dtype: DType) -> int:
    if dtype.itemsize > 1:
        return 8 * dtype.itemsize
    return limits_of(dtype).bits if is_float(dtype) else bits(dtype)


@evaluates("stablehlo.constant", pointwise=True)
def literal(interpreter: Interpreter, op: Instruction) -> Array:
    return value_of(op.op, interpreter.weights)
