"""The `math` dialect on LLVM scalars and vectors of f32, f64 and integers.

A scalar and a vector use the same formula, so vectorizing an op does not change its results.
"""

from collections.abc import Callable, Sequence
from functools import partial

from llvmlite import ir as llvm

from tilewright.backends.llvm import instructions, registers
from tilewright.backends.llvm.math import exact, exponential, logarithm, trigonometry
from tilewright.backends.llvm.math.libm import call_per_lane
from tilewright.backends.llvm.math.number import SINGLE, Number

Formula = Callable[..., Number]


def _intrinsic(name: str) -> Formula:
    return lambda first, *others: first.intrinsic(name, *others)


def _libm_for_double(name: str, single: Formula) -> Formula:
    def formula(*operands: Number) -> Number:
        if operands[0].format is SINGLE:
            return single(*operands)
        return call_per_lane(name, *operands)

    return formula


SHORT: dict[str, Formula] = {
    "absf": abs,
    "absi": partial(exact.total_intrinsic, "abs"),
    "ceil": _intrinsic("ceil"),
    "clampf": exact.clamp,
    "copysign": Number.with_sign_of,
    "ctlz": partial(exact.total_intrinsic, "ctlz"),
    "ctpop": _intrinsic("ctpop"),
    "cttz": partial(exact.total_intrinsic, "cttz"),
    "floor": _intrinsic("floor"),
    "fma": _intrinsic("fma"),
    "fpowi": exact.float_power,
    "ipowi": exact.integer_power,
    "isfinite": exact.is_finite,
    "isinf": exact.is_infinite,
    "isnan": Number.is_nan,
    "isnormal": exact.is_normal,
    "round": _intrinsic("round"),
    "roundeven": _intrinsic("roundeven"),
    "rsqrt": exact.rsqrt,
    "sqrt": _intrinsic("sqrt"),
    "trunc": _intrinsic("trunc"),
}

LONG: dict[str, Formula] = {
    "acos": trigonometry.acos,
    "acosh": logarithm.acosh,
    "asin": trigonometry.asin,
    "asinh": logarithm.asinh,
    "atan": trigonometry.atan,
    "atan2": trigonometry.atan2,
    "atanh": logarithm.atanh,
    "cbrt": logarithm.cbrt,
    "cos": trigonometry.cos,
    "cosh": exponential.cosh,
    "erf": exponential.erf,
    "erfc": _libm_for_double("erfc", exponential.erfc_single),
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "log": logarithm.log,
    "log10": logarithm.log10,
    "log1p": logarithm.log1p,
    "log2": logarithm.log2,
    "powf": _libm_for_double("pow", logarithm.pow_single),
    "sin": trigonometry.sin,
    "sinh": exponential.sinh,
    "tan": trigonometry.tan,
    "tanh": exponential.tanh,
}

NAMES = frozenset(f"math.{name}" for name in (*SHORT, *LONG, "sincos"))


def emit(builder: llvm.IRBuilder, op_name: str, operands: Sequence[llvm.Value]) -> list[llvm.Value]:
    """The results of the op that `op_name`, one of NAMES, stands for."""
    name = op_name.removeprefix("math.")
    if name == "sincos":
        return [*emit(builder, "math.sin", operands), *emit(builder, "math.cos", operands)]
    if name == "powf" and set(registers.constants(operands[1]) or ()) == {2}:
        return [builder.fmul(operands[0], operands[0])]
    if name in SHORT:
        return [SHORT[name](*(Number(builder, operand) for operand in operands)).value]
    return [builder.call(_definition(builder.module, name, operands), operands)]


def _definition(module: llvm.Module, name: str, operands: Sequence[llvm.Value]) -> llvm.Function:
    """A long formula is emitted once for each type; LLVM inlines it faster than Python would."""
    type_ = operands[0].type
    symbol = f"tilewright.{name}.{instructions.mangled(type_)}"
    if symbol not in module.globals:
        function = llvm.Function(module, llvm.FunctionType(type_, [type_] * len(operands)), symbol)
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        builder = llvm.IRBuilder(function.append_basic_block())
        builder.ret(LONG[name](*(Number(builder, argument) for argument in function.args)).value)
    return module.globals[symbol]
