"""Compiles one `math` op on its own, and measures its error in units in the last place (ULP).

`python -m tests.support.math_accuracy` prints the table of docs/vector-math.md.
"""

import ctypes
import math

import mpmath
import numpy as np
from llvmlite import ir as llvm

from tests.support import cpus
from tilewright.backends.cpu.emulation import retargeted
from tilewright.backends.llvm import codegen, registers
from tilewright.backends.llvm import math as vector_math
from tilewright.backends.llvm.instructions import I64, PTR, TargetModule, lane_type
from tilewright.targets import host, runs_here

RENAMED = {"powf": np.power, "rsqrt": lambda x: 1 / np.sqrt(x)}
NOT_IN_NUMPY = {"erf", "erfc"}
BINARY = {"atan2", "powf"}
APPROXIMATED = sorted([*vector_math.LONG, "rsqrt"])


def llvm_type(dtype):
    if dtype.kind == "f":
        return llvm.FloatType() if dtype.itemsize == 4 else llvm.DoubleType()
    return llvm.IntType(8 * dtype.itemsize)


def evaluate(name, *arrays, lanes=None, cpu="host"):
    """The op's results on arrays whose length is a multiple of the lanes."""
    target = cpus.target(cpu)
    lanes = lanes or target.vector_bytes // arrays[0].itemsize
    result = np.empty_like(arrays[0])
    types = [registers.type_of(llvm_type(a.dtype), lanes) for a in (result, *arrays)]
    module = TargetModule("math", target)
    signature = llvm.FunctionType(llvm.VoidType(), [PTR] * len(types))
    function = llvm.Function(module, signature, "run")
    _emit_loop(function, name, types, len(result), lanes)
    source, runner = codegen.text_of(module, target), target if runs_here(target) else host()
    compiled = codegen.object_file(retargeted(source, target, runner), runner)
    library = codegen.load(compiled, {}, ["run"])
    run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(types))(library["run"])
    run(*(array.ctypes.data for array in (result, *arrays)))
    return result


def _emit_loop(function, name, types, length, lanes):
    entry, loop, done = (function.append_basic_block() for _ in range(3))
    llvm.IRBuilder(entry).branch(loop)
    llvm.IRBuilder(done).ret_void()
    builder = llvm.IRBuilder(loop)
    index = builder.phi(I64)
    (result, result_type), *inputs = (
        (builder.gep(argument, [index], source_etype=lane_type(type_)), type_)
        for argument, type_ in zip(function.args, types, strict=True)
    )
    operands = [builder.load(pointer, typ=type_, align=1) for pointer, type_ in inputs]
    [value] = vector_math.emit(builder, f"math.{name}", operands)
    if value.type != result_type:
        value = builder.uitofp(value, result_type)
    builder.store(value, result, align=1)
    following = builder.add(index, I64(lanes))
    index.add_incoming(I64(0), entry)
    index.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, I64(length)), loop, done)


def edges(dtype):
    info = np.finfo(dtype)
    extremes = [info.smallest_subnormal, info.smallest_normal, info.max]
    overflows = [np.log(x) + step for x in extremes for step in (-0.7, -0.01, 0, 0.01, 0.7)]
    sizes = [0, 0.5, 1, 2, 3, 10, math.pi / 2, math.pi, 2**20, 1e30, np.inf, np.nan]
    values = np.array([*sizes, *extremes, *overflows, 1 - info.epsneg, 1 + info.eps], dtype)
    return np.concatenate([values, -values])


def samples(name, dtype, count):
    """The edges, any bit pattern, and the ranges where formulas change."""
    random = np.random.default_rng(0)

    def operand():
        patterns = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)
        spans = [random.uniform(-size, size, count) for size in (1, 6, 110, 750, 2e6)]
        scales = np.exp2(random.uniform(-30, 30, count))
        angles = random.integers(1, 2**19, count) * (math.pi / 2)
        return np.concatenate([patterns, *spans, scales, 1 + 1 / scales, angles], dtype=dtype)

    grids = np.meshgrid(*[edges(dtype)] * (2 if name in BINARY else 1))
    return [
        np.concatenate([grid.ravel(), random.permutation(operand())])[: 9 * count] for grid in grids
    ]


def exact(name, operands):
    """The result in the next wider format. NumPy has no erf, which libm and mpmath supply."""
    wider = np.float64 if operands[0].dtype == np.float32 else np.longdouble
    wide = [np.where(np.isnan(operand), np.nan, operand).astype(wider) for operand in operands]
    if name in NOT_IN_NUMPY:
        return np.array([_error_function(name, x) for x in wide[0]], wider)
    return (RENAMED.get(name) or getattr(np, name))(*wide)


def _error_function(name, x):
    rounded = getattr(math, name)(x)
    if x.dtype == np.float64 or not 0 < abs(x) < (6 if name == "erf" else 26):
        return rounded
    with mpmath.workprec(70):
        return np.longdouble(rounded) + float(getattr(mpmath, name)(float(x)) - rounded)


def worst_error(name, dtype, count=512, lanes=None, cpu="host"):
    """The largest error in ULP, and where. A wrong NaN or sign counts as infinite."""
    with np.errstate(all="ignore"):
        operands = samples(name, dtype, count)
        wanted, got = exact(name, operands), evaluate(name, *operands, lanes=lanes, cpu=cpu)
        rounded = wanted.astype(dtype)
        errors = np.abs(got - wanted) / np.spacing(np.abs(rounded))
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(rounded))] = np.inf
    errors[(got == rounded) & ~np.isfinite(errors) & (np.signbit(got) == np.signbit(rounded))] = 0
    errors[np.isnan(got) & np.isnan(rounded)] = 0
    worst = errors.argmax()
    return float(errors[worst]), [operand[worst] for operand in operands]


if __name__ == "__main__":
    for name in APPROXIMATED:
        single, double = (worst_error(name, type_, 2**14)[0] for type_ in (np.float32, np.float64))
        print(f"| `{name}` | {single:.1f} | {double:.1f} |")
