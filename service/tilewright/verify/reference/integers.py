"""Integer ops of `arith` and `math`. Each widens to 64 bits as its signedness says, then wraps."""

from collections.abc import Callable

import numpy as np

from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, DType

Widen = Callable[[Array], Array]


def bits(dtype: DType) -> int:
    if dtype.kind == "V":
        return int(dtype.name[-1])
    return 1 if dtype == np.bool_ else 8 * dtype.itemsize


def signed(values: Array) -> Array:
    wide = values.astype(np.int64)
    return np.asarray(-wide) if values.dtype == np.bool_ else wide


def unsigned(values: Array) -> Array:
    if values.dtype.kind == "V":
        return np.asarray(signed(values) % (1 << bits(values.dtype)), np.uint64)
    return values.astype(f"u{values.itemsize}").astype(np.uint64)


def wrap(values: Array, dtype: DType) -> Array:
    return np.asarray(values & 1 if dtype == np.bool_ else values).astype(dtype)


def _ceil_divide(left: Array, right: Array) -> Array:
    return np.asarray(left // right + (left % right != 0))


def _truncating_divide(left: Array, right: Array) -> Array:
    return np.asarray((left - np.fmod(left, right)) // right)


BINARY: dict[str, tuple[Widen, np.ufunc]] = {
    "arith.addi": (signed, np.add),
    "arith.subi": (signed, np.subtract),
    "arith.muli": (signed, np.multiply),
    "arith.andi": (signed, np.bitwise_and),
    "arith.ori": (signed, np.bitwise_or),
    "arith.xori": (signed, np.bitwise_xor),
    "arith.maxsi": (signed, np.maximum),
    "arith.minsi": (signed, np.minimum),
    "arith.maxui": (unsigned, np.maximum),
    "arith.minui": (unsigned, np.minimum),
}
DIVISIONS: dict[str, tuple[Widen, Callable[[Array, Array], Array]]] = {
    "arith.divsi": (signed, _truncating_divide),
    "arith.divui": (unsigned, np.floor_divide),
    "arith.floordivsi": (signed, np.floor_divide),
    "arith.ceildivsi": (signed, _ceil_divide),
    "arith.ceildivui": (unsigned, _ceil_divide),
    "arith.remsi": (signed, np.fmod),
    "arith.remui": (unsigned, np.remainder),
}
SHIFTS: dict[str, tuple[Widen, np.ufunc]] = {
    "arith.shli": (unsigned, np.left_shift),
    "arith.shrsi": (signed, np.right_shift),
    "arith.shrui": (unsigned, np.right_shift),
}
CASTS: dict[str, Widen] = {
    "arith.extsi": signed,
    "arith.extui": unsigned,
    "arith.trunci": signed,
    "arith.index_cast": signed,
    "arith.index_castui": unsigned,
}
_ORDERS = (np.less, np.less_equal, np.greater, np.greater_equal)
# In the order of MLIR's predicates: eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge.
COMPARISONS: list[tuple[Widen, np.ufunc]] = [
    (signed, np.equal),
    (signed, np.not_equal),
    *((widen, order) for widen in (signed, unsigned) for order in _ORDERS),
]


@evaluates(*BINARY, operations=1)
def binary(_: Interpreter, op: Instruction, left: Array, right: Array) -> Array:
    widen, function = BINARY[op.name]
    return wrap(function(widen(left), widen(right)), op.dtype)


@evaluates(*DIVISIONS, operations=1)
def divide(interpreter: Interpreter, op: Instruction, left: Array, right: Array) -> Array:
    right = interpreter.unknowns.replaced(right, 1)
    if not np.all(right):
        raise op.fault(f"{op.name} divides by zero")
    widen, function = DIVISIONS[op.name]
    result = wrap(function(widen(left), widen(right)), op.dtype)
    if widen is unsigned or op.name == "arith.remsi":
        return result
    overflows = (signed(left) == -(1 << (bits(op.dtype) - 1))) & (signed(right) == -1)
    return interpreter.undefined(op, result, overflows, "a division that overflows")


@evaluates(*SHIFTS, operations=1)
def shift(interpreter: Interpreter, op: Instruction, values: Array, amount: Array) -> Array:
    widen, function = SHIFTS[op.name]
    result = wrap(function(widen(values), widen(amount)), op.dtype)
    too_far = unsigned(amount) >= bits(op.dtype)
    return interpreter.undefined(op, result, too_far, "a shift by the whole width or more")


@evaluates(*CASTS, pointwise=True)
def cast(_: Interpreter, op: Instruction, values: Array) -> Array:
    return wrap(CASTS[op.name](values), op.dtype)


@evaluates("arith.cmpi", operations=1)
def compare(_: Interpreter, op: Instruction, left: Array, right: Array) -> Array:
    widen, function = COMPARISONS[op.number("predicate")]
    return np.asarray(function(widen(left), widen(right)))


@evaluates("arith.addui_extended", operations=1)
def add_with_carry(_: Interpreter, op: Instruction, left: Array, right: Array) -> list[Array]:
    total = wrap(unsigned(left) + unsigned(right), op.dtype)
    return [total, unsigned(total) < unsigned(left)]


@evaluates("arith.mulsi_extended", "arith.mului_extended", operations=1)
def multiply_in_full(_: Interpreter, op: Instruction, left: Array, right: Array) -> list[Array]:
    widen = signed if op.name == "arith.mulsi_extended" else unsigned
    product = widen(left).astype(object) * widen(right).astype(object)
    halves = product % 2**64, (product >> bits(op.dtype)) % 2**64
    return [wrap(np.asarray(half, np.uint64), op.dtype) for half in halves]


@evaluates("math.absi", operations=1)
def absolute(_: Interpreter, op: Instruction, values: Array) -> Array:
    return wrap(np.abs(signed(values)), op.dtype)


@evaluates("math.ctpop", "math.ctlz", "math.cttz", operations=1)
def count_bits(_: Interpreter, op: Instruction, values: Array) -> Array:
    word = unsigned(values)
    if op.name == "math.cttz":
        word = unsigned(wrap(~word & (word - 1), op.dtype))
    if op.name == "math.ctlz":
        for distance in (1, 2, 4, 8, 16, 32):
            word = word | (word >> distance)
        word = unsigned(wrap(~word, op.dtype))
    return wrap(np.bitwise_count(word), op.dtype)


@evaluates("math.ipowi", operations=1)
def power(interpreter: Interpreter, op: Instruction, base: Array, exponent: Array) -> Array:
    base, exponent = signed(base), signed(exponent)
    whole = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    result = wrap(np.where((exponent < 0) & (np.abs(base) != 1), 0, whole), op.dtype)
    infinite = (exponent < 0) & (base == 0)
    return interpreter.undefined(op, result, infinite, "a negative power of zero")
