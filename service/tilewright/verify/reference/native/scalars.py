"""`arith` and `math`, on scalars and on each element of vectors."""

import functools
from collections.abc import Callable
from typing import Any

from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.interpreter import ARITHMETIC
from tilewright.verify.reference.native import numbers
from tilewright.verify.reference.native.numbers import (
    F64,
    I1,
    I64,
    Value,
    call,
    intrinsic,
    is_float,
    register_type,
)
from tilewright.verify.reference.native.writer import HANDLERS, Grid, Writer, writes
from tilewright.verify.reference.reading import DTYPES, constant, element_name
from tilewright.verify.reference.rounding import FUNCTION_ERROR, limits_of

# By the op's name: LLVM's instruction, its intrinsic, or the C library's function.
ROUNDED = {"addf": "fadd", "subf": "fsub", "mulf": "fmul", "divf": "fdiv"}
PLAIN = {"addi": "add", "subi": "sub", "muli": "mul", "andi": "and_", "ori": "or_", "xori": "xor"}
PLAIN |= {"negf": "fneg", "remf": "frem"}
_EXACT = ("ceil", "floor", "trunc", "round", "roundeven", "copysign", "ctpop")
INTRINSICS = {name: name for name in _EXACT}
INTRINSICS |= {"absf": "fabs", "maxsi": "smax", "minsi": "smin", "maxui": "umax", "minui": "umin"}
INTRINSICS |= {f"{name}f": name for name in ("maximum", "minimum", "maxnum", "minnum")}
_SAME_NAME = "exp exp2 expm1 log log2 log10 log1p cbrt erf erfc atan2"
_ANGLES = "sin cos tan sinh cosh tanh"
FUNCTIONS = {name: name for name in f"{_SAME_NAME} {_ANGLES}".split()} | {"powf": "pow"}
FUNCTIONS |= {f"a{name}": f"a{name}" for name in _ANGLES.split()}
SHIFTS = {"shli": "shl", "shrsi": "ashr", "shrui": "lshr"}
DIVISIONS = ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]
ORDERS = ("<", "<=", ">", ">=")
FLOAT_TESTS = [
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
]
# The op behind each kind of reduction, for integers and for floats.
KINDS = {
    "add": ("addi", "addf"),
    "mul": ("muli", "mulf"),
    "and": ("andi",),
    "or": ("ori",),
    "xor": ("xori",),
}
# By the start of their names: the ops whose terms a kernel may take in any order.
REDUCING = ("linalg.", "scf.reduce", "memref.generic_atomic_rmw")

Scalar = Callable[..., Value]


def binary(writer: Writer, name: str, element: str, *operands: Value) -> Value:
    """An op that has no attributes, and whose result has its first operand's type."""
    builder, type_ = writer.builder, register_type(element)
    if name in ROUNDED:
        return numbers.rounded(
            builder, getattr(builder, ROUNDED[name])(*operands), element, writer.seed
        )
    if name in ("sqrt", "fma"):
        return numbers.rounded(builder, intrinsic(builder, name, *operands), element, writer.seed)
    if name in PLAIN:
        return getattr(builder, PLAIN[name])(*operands)
    if name in ("maxnumf", "minnumf"):
        return _extreme_number(writer, INTRINSICS[name], *operands)
    if name in INTRINSICS:
        return intrinsic(builder, INTRINSICS[name], *operands)
    if name in ("ctlz", "cttz", "absi"):
        return intrinsic(builder, name.removesuffix("i"), *operands, I1(0))
    if name == "rsqrt":
        root = intrinsic(builder, "sqrt", *operands)
        return _approximate(writer, builder.fdiv(F64(1), root), element)
    if name == "fpowi":
        return binary(writer, "powf", element, operands[0], builder.sitofp(operands[1], F64))
    if name in FUNCTIONS:
        return _approximate(writer, call(builder, FUNCTIONS[name], F64, *operands), element)
    if name in SHIFTS:
        fits = builder.icmp_unsigned("<=", operands[1], type_(type_.width - 1))
        return builder.select(
            fits, getattr(builder, SHIFTS[name])(*operands), writer.garbage(type_)
        )
    return _divide(writer, name, *operands)


def accumulate(writer: Writer, name: str, element: str, left: Value, right: Value) -> Value:
    """The same, as one step of a reduction."""
    if name == "addf":
        return numbers.summed(writer.builder, left, right, element, writer.seed)
    return binary(writer, name, element, left, right)


def combine(writer: Writer, kind: str, element: str, left: Value, right: Value) -> Value:
    writer.count(element, I64(1))
    name = KINDS[kind][is_float(element)] if kind in KINDS else kind
    return accumulate(writer, name, element, left, right)


def floor_divide(builder: Any, left: Value, right: Value) -> Value:
    rest, zero = builder.srem(left, right), left.type(0)
    is_below = builder.and_(
        builder.icmp_signed("!=", rest, zero),
        builder.icmp_signed("<", builder.xor(rest, right), zero),
    )
    return builder.sub(builder.sdiv(left, right), numbers.resized(builder, is_below, left.type))


def _extreme_number(writer: Writer, name: str, left: Value, right: Value) -> Value:
    """MLIR lets it be either of 0.0 and -0.0, so the variants take turns."""
    builder, seed = writer.builder, writer.seed
    either, low, high = (intrinsic(builder, it, left, right) for it in (name, "minimum", "maximum"))
    is_tie = builder.fcmp_ordered("==", left, right)
    varied = builder.select(is_tie, builder.select(builder.trunc(seed, I1), low, high), either)
    return builder.select(builder.icmp_signed("==", seed, I64(0)), either, varied)


def _approximate(writer: Writer, wide: Value, element: str) -> Value:
    error = FUNCTION_ERROR if DTYPES[element].itemsize > 2 else 4
    return numbers.rounded(writer.builder, wide, element, writer.seed, error)


def _divide(writer: Writer, name: str, left: Value, right: Value) -> Value:
    builder, type_ = writer.builder, left.type
    writer.require(builder.icmp_signed("!=", right, type_(0)))
    if name.endswith("ui"):
        rest, quotient = builder.urem(left, right), builder.udiv(left, right)
        is_ragged = numbers.resized(builder, builder.icmp_unsigned("!=", rest, type_(0)), type_)
        return {"remui": rest, "divui": quotient}.get(name) or builder.add(quotient, is_ragged)
    # The CPU would stop at the one quotient that overflows.
    is_negation = builder.icmp_signed("==", right, type_(-1))
    left = builder.select(is_negation, builder.neg(left), left)
    right = builder.select(is_negation, type_(1), right)
    rest = builder.srem(left, right)
    if name in ("remsi", "divsi"):
        return rest if name == "remsi" else builder.sdiv(left, right)
    is_ragged = numbers.resized(builder, builder.icmp_signed("!=", rest, type_(0)), type_)
    return builder.add(
        floor_divide(builder, left, right), is_ragged if name == "ceildivsi" else type_(0)
    )


def _plain(writer: Writer, op: ir.Operation, _: str, target: str, *operands: Value) -> Value:
    function = accumulate if op.name == "arith.addf" and _updates_a_total(op) else binary
    return function(writer, op.name.partition(".")[2], target, *operands)


def _updates_a_total(op: ir.Operation) -> bool:
    """Whether it reads a value that a structured op or a reduction's region passes on."""
    if op.parent is None or not op.parent.name.startswith(REDUCING):
        return False
    arguments, last = list(op.block.arguments), op.block.operations[len(op.block.operations) - 1]
    totals = arguments[len(arguments) - len(last.operands) :]
    return any(operand in totals for operand in op.operands)


def _compare(writer: Writer, op: ir.Operation, source: str, _: str, *operands: Value) -> Value:
    builder, predicate = writer.builder, ir.IntegerAttr(op.attributes["predicate"]).value
    if is_float(source):
        return builder.fcmp_ordered(FLOAT_TESTS[predicate], *operands)
    compare = builder.icmp_unsigned if predicate >= 6 else builder.icmp_signed
    return compare(("==", "!=", *ORDERS, *ORDERS)[predicate], *operands)


def _cast(writer: Writer, op: ir.Operation, source: str, target: str, value: Value) -> Value:
    builder, type_, name = writer.builder, register_type(target), op.name.partition(".")[2]
    if "roundingmode" in op.attributes and ir.IntegerAttr(op.attributes["roundingmode"]).value:
        raise UnsupportedError("it chooses a rounding mode")
    if name == "bitcast":
        slot = writer.vector(source, [])
        writer.put(slot, [], value)
        return numbers.load(builder, slot.address, target)
    if is_float(target):
        wide = value if is_float(source) else getattr(builder, name)(value, F64)
        return wide if name == "extf" else numbers.rounded(builder, wide, target, writer.seed)
    if not is_float(source):
        return numbers.resized(builder, value, type_, signed="ui" not in name)
    result = call(builder, f"llvm.{name}.sat.{type_.intrinsic_name}.f64", type_, value)
    again = (builder.sitofp if name == "fptosi" else builder.uitofp)(result, F64)
    fits = builder.fcmp_ordered("==", again, intrinsic(builder, "trunc", value))
    return builder.select(fits, result, writer.garbage(type_))


def _classify(writer: Writer, op: ir.Operation, source: str, _: str, value: Value) -> Value:
    builder, size = writer.builder, intrinsic(writer.builder, "fabs", value)
    test = {"math.isnan": "uno", "math.isinf": "oeq"}.get(op.name, "olt")
    lowest = float(limits_of(DTYPES[source]).smallest_normal) if op.name == "math.isnormal" else 0
    is_large = builder.fcmp_ordered("uge", size, F64(lowest))
    return builder.and_(builder.fcmp_ordered(test, size, F64(float("inf"))), is_large)


def _elementwise(scalar: Scalar, writer: Writer, op: ir.Operation, *operands: Any) -> Any:
    source = element_name(op.operands[len(operands) - 1].type)
    target = element_name(op.results[0].type)
    if isinstance(op.results[0].type, ir.RankedTensorType) or not {source, target} <= DTYPES.keys():
        raise UnsupportedError(f"it uses {op.name} on {op.results[0].type}")

    def value_at(point: list[Value]) -> Value:
        values = [writer.get(it, point) if isinstance(it, Grid) else it for it in operands]
        writer.count(source, I64(ARITHMETIC.get(op.name, 2 * (op.name == "vector.fma"))))
        return scalar(writer, op, source, target, *values)

    if not isinstance(op.results[0].type, ir.VectorType):
        return value_at([])
    return writer.fill(writer.vector_like(op.results[0].type), value_at)


@writes("arith.select")
def _select(writer: Writer, op: ir.Operation, condition: Any, chosen: Any, other: Any) -> Any:
    if isinstance(chosen, Grid) and chosen.buffer:
        pairs = zip(chosen.words, other.words, strict=True)
        return chosen.with_words([writer.builder.select(condition, *pair) for pair in pairs])
    return _elementwise(
        lambda *parts: writer.builder.select(*parts[4:]), writer, op, condition, chosen, other
    )


@writes("arith.constant")
def _constant(writer: Writer, op: ir.Operation) -> Any:
    type_, attribute = op.results[0].type, op.attributes["value"]
    if isinstance(type_, ir.ShapedType):
        table = writer.table(constant(attribute, writer.weights), element_name(type_))
        return table if isinstance(type_, ir.VectorType) else writer.bounded(table)
    number = ir.FloatAttr(attribute) if is_float(str(type_)) else ir.IntegerAttr(attribute)
    return register_type(str(type_))(number.value)


@writes("ub.poison")
def _poison(writer: Writer, op: ir.Operation) -> Any:
    type_ = op.results[0].type
    element = element_name(type_)
    value = (
        writer.builder.sitofp(writer.garbage(I64), F64)
        if is_float(element)
        else writer.garbage(register_type(element))
    )
    if not isinstance(type_, ir.VectorType):
        return value
    return writer.fill(writer.vector_like(type_), lambda _: value)


_SCALARS: dict[Scalar, list[str]] = {
    _plain: [
        *(*ROUNDED, *PLAIN, *INTRINSICS, *FUNCTIONS, *SHIFTS, *DIVISIONS),
        *("sqrt", "fma", "rsqrt", "fpowi", "ctlz", "cttz", "absi"),
    ],
    _compare: ["cmpi", "cmpf"],
    _cast: [
        *("extf", "truncf", "sitofp", "uitofp", "fptosi", "fptoui"),
        *("extsi", "extui", "trunci", "index_cast", "index_castui", "bitcast"),
    ],
    _classify: ["isnan", "isinf", "isfinite", "isnormal"],
}
for _scalar, _names in _SCALARS.items():
    for _dialect in ("arith", "math"):
        HANDLERS.update(
            {f"{_dialect}.{it}": functools.partial(_elementwise, _scalar) for it in _names}
        )
HANDLERS["vector.fma"] = HANDLERS["math.fma"]
