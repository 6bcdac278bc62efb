"""Float ops of `arith` and `math`, computed in f64 and then rounded, and ops of any scalar type."""

import math
from collections.abc import Callable

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.integers import bits, signed, unsigned, wrap
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, value_of
from tilewright.verify.reference.rounding import is_float, is_this_zero, limits_of, widen
from tilewright.verify.reference.unknowns import combined

Formula = Callable[..., Array]


def _maximum(left: Array, right: Array) -> Array:
    """NaN wins, and 0.0 is greater than -0.0."""
    return np.where((left == 0) & (right == 0), left + right, np.maximum(left, right))


def _minimum(left: Array, right: Array) -> Array:
    return -_maximum(-left, -right)


def _round_half_away(values: Array) -> Array:
    whole = np.trunc(values)
    return np.where(np.abs(values - whole) >= 0.5, whole + np.sign(values), whole)


EXACT: dict[str, Formula] = {
    "arith.negf": np.negative,
    "arith.remf": np.fmod,
    "arith.maximumf": _maximum,
    "arith.minimumf": _minimum,
    "math.absf": np.abs,
    "math.ceil": np.ceil,
    "math.floor": np.floor,
    "math.trunc": np.trunc,
    "math.round": _round_half_away,
    "math.roundeven": np.rint,
    "math.copysign": np.copysign,
    "math.clampf": lambda values, low, high: _maximum(_minimum(values, high), low),
    "math.isnan": np.isnan,
    "math.isinf": np.isinf,
    "math.isfinite": np.isfinite,
}
ROUNDED: dict[str, Formula] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "math.sqrt": np.sqrt,
}
_SAME_NAME = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh"
_INVERSES = "sin cos tan tan2 sinh cosh tanh"
APPROXIMATED: dict[str, Formula] = {
    **{f"math.{name}": getattr(np, name) for name in _SAME_NAME.split()},
    **{f"math.a{name}": getattr(np, f"arc{name}") for name in _INVERSES.split()},
    "math.erf": np.frompyfunc(math.erf, 1, 1),
    "math.erfc": np.frompyfunc(math.erfc, 1, 1),
    "math.rsqrt": lambda values: 1 / np.sqrt(values),
    # `np.power` takes a root for the exponent 0.5, which differs at -inf and -0.
    "math.powf": np.float_power,
}
# The outcomes (less, equal, greater, unordered) that satisfy each of MLIR's predicates, in order.
PREDICATES = ("", "=", ">", ">=", "<", "<=", "<>", "<=>")
PREDICATES_OR_UNORDERED = ("=", ">", ">=", "<", "<=", "<>", "", "<=>")


@evaluates(*EXACT, operations=1)
def exact(interpreter: Interpreter, op: Instruction, *operands: Array) -> Array:
    interpreter.work.quantizes |= op.name in ("math.round", "math.roundeven")
    arrays = operands if operands[0].itemsize > 2 else map(widen, operands)
    return np.asarray(EXACT[op.name](*arrays), op.dtype)


@evaluates("arith.maxnumf", "arith.minnumf", operations=1)
def extreme_number(interpreter: Interpreter, op: Instruction, *operands: Array) -> Array:
    left, right = operands if operands[0].itemsize > 2 else map(widen, operands)
    result = (np.fmax if op.name == "arith.maxnumf" else np.fmin)(left, right)
    if (zero := interpreter.rounding.winning_zero(op.name)) is not None:
        is_met = is_this_zero(left, zero) | is_this_zero(right, zero)
        result = np.where(is_met & (result == 0), zero, result)
    return np.asarray(result, op.dtype)


@evaluates(*ROUNDED, operations=1)
def rounded(interpreter: Interpreter, op: Instruction, *operands: Array) -> Array:
    return interpreter.rounding.operation(ROUNDED[op.name], *operands)


@evaluates(*APPROXIMATED, operations=1)
def approximated(interpreter: Interpreter, op: Instruction, *operands: Array) -> Array:
    wide = widen(APPROXIMATED[op.name](*map(widen, operands)))
    return interpreter.rounding.approximation(wide, op.dtype)


@evaluates("math.sincos", operations=2)
def sine_and_cosine(interpreter: Interpreter, op: Instruction, angles: Array) -> list[Array]:
    both = np.sin(widen(angles)), np.cos(widen(angles))
    return [interpreter.rounding.approximation(wide, op.dtype) for wide in both]


@evaluates("math.fma", operations=2)
def multiply_add(interpreter: Interpreter, op: Instruction, *operands: Array) -> Array:
    left, right, addend = map(widen, operands)
    # Exact unless the operands are f64 themselves.
    product = interpreter.rounding.arithmetic(left * right, np.dtype(np.float64))
    return interpreter.rounding.arithmetic(product + addend, op.dtype)


@evaluates("math.fpowi", operations=1)
def integer_power(interpreter: Interpreter, op: Instruction, base: Array, exponent: Array) -> Array:
    wide = np.power(widen(base), signed(exponent))
    if not interpreter.rounding.is_noisy:
        return np.asarray(wide).astype(op.dtype)
    # Repeated squaring multiplies the first rounding's error by the exponent.
    roundings = 4 + 2 * np.abs(signed(exponent))
    return interpreter.rounding.within(wide, roundings * np.abs(wide), op.dtype)


@evaluates("math.isnormal", operations=1)
def is_normal(_: Interpreter, __: Instruction, values: Array) -> Array:
    smallest = float(limits_of(values.dtype).smallest_normal)
    return np.asarray(np.isfinite(widen(values)) & (np.abs(widen(values)) >= smallest))


@evaluates("arith.cmpf", operations=1)
def compare(_: Interpreter, op: Instruction, left: Array, right: Array) -> Array:
    left, right = widen(left), widen(right)
    predicate = op.number("predicate")
    holds = (np.isnan(left) | np.isnan(right)) & (predicate >= len(PREDICATES))
    outcomes = {"<": np.less, "=": np.equal, ">": np.greater}
    for outcome in (PREDICATES + PREDICATES_OR_UNORDERED)[predicate]:
        holds = holds | outcomes[outcome](left, right)
    return np.asarray(holds)


@evaluates("arith.extf", "arith.truncf", pointwise=True)
def resize(interpreter: Interpreter, op: Instruction, values: Array) -> Array:
    if "roundingmode" in op.op.attributes and op.number("roundingmode") != 0:
        raise UnsupportedError("it chooses a rounding mode")
    if op.name == "arith.extf":
        return values.astype(op.dtype)
    return interpreter.rounding.arithmetic(widen(values), op.dtype)


@evaluates("arith.sitofp", "arith.uitofp", pointwise=True)
def to_float(interpreter: Interpreter, op: Instruction, values: Array) -> Array:
    whole = signed(values) if op.name == "arith.sitofp" else unsigned(values)
    return interpreter.rounding.arithmetic(widen(whole), op.dtype)


@evaluates("arith.fptosi", "arith.fptoui", pointwise=True)
def to_integer(interpreter: Interpreter, op: Instruction, values: Array) -> Array:
    whole, is_signed = np.trunc(widen(values)), op.name == "arith.fptosi"
    count = 2.0 ** bits(op.dtype)
    lowest = -count / 2 if is_signed else 0
    fits = (whole >= lowest) & (whole < lowest + count)
    result = wrap(np.where(fits, whole, 0).astype(np.int64 if is_signed else np.uint64), op.dtype)
    return interpreter.undefined(op, result, ~fits, "a float that does not fit its integer type")


@evaluates("arith.bitcast", "tensor.bitcast", "builtin.unrealized_conversion_cast", pointwise=True)
def bitcast(_: Interpreter, op: Instruction, values: Array) -> Array:
    return values.view(op.dtype)


@evaluates("arith.select", pointwise=True, moves=True)
def select(interpreter: Interpreter, _: Instruction, condition: Array, *choices: Array) -> Array:
    unknowns = interpreter.unknowns
    undecided = unknowns.of(condition)
    if condition.ndim == 0 and undecided is None:  # A chosen memref must stay the same memory.
        return choices[0 if condition else 1]
    result = unknowns.moved(lambda chosen, other: np.where(condition, chosen, other), *choices)
    return unknowns.marked(result, combined([undecided, unknowns.of(result)]))


@evaluates("arith.constant", pointwise=True)
def literal(interpreter: Interpreter, op: Instruction) -> Array:
    if isinstance(op.results[0].type, ir.ShapedType):
        return value_of(op.op, interpreter.weights)
    attribute, dtype = op.op.attributes["value"], op.dtype
    if is_float(dtype):
        return np.asarray(ir.FloatAttr(attribute).value).astype(dtype)
    return wrap(np.asarray(ir.IntegerAttr(attribute).value), dtype)
