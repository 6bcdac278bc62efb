"""Scalar arithmetic on edge values, against Python's integers and NumPy."""

import itertools
import operator

import ml_dtypes
import numpy as np
import pytest

from tests.support.kernels import kernel_of
from tilewright.ir.types import DTYPES


def evaluate(element, lines, left, right, cpu="host"):
    """One array for each `(text, result type)`, whose text computes from %a and %b."""
    outputs = [np.zeros(len(left), DTYPES[result]) for _, result in lines]
    parameters = "".join(f", %out{n}: memref<?x{result}>" for n, (_, result) in enumerate(lines))
    body = "".join(
        f"%r{n}{text}\nmemref.store %r{n}{'#1' if text.startswith(':2') else ''}, %out{n}[%i]"
        f" : memref<?x{result}>\n"
        for n, (text, result) in enumerate(lines)
    )
    kernel_of(
        f"""
    func.func @f(%n: index, %left: memref<?x{element}>, %right: memref<?x{element}>{parameters}) {{
      affine.for %i = 0 to %n {{
        %a = memref.load %left[%i] : memref<?x{element}>
        %b = memref.load %right[%i] : memref<?x{element}>
        {body}
      }}
      return
    }}""",
        cpu=cpu,
    )(len(left), left, right, *outputs)
    return outputs


def toward_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def integer_ops(bits):
    def unsigned(function):
        return lambda a, b: function(a % 2**bits, b % 2**bits)

    return {
        "addi": operator.add,
        "subi": operator.sub,
        "muli": operator.mul,
        "andi": operator.and_,
        "ori": operator.or_,
        "xori": operator.xor,
        "maxsi": max,
        "minsi": min,
        "maxui": unsigned(max),
        "minui": unsigned(min),
        "divsi": toward_zero,
        "remsi": lambda a, b: a - b * toward_zero(a, b),
        "floordivsi": operator.floordiv,
        "ceildivsi": lambda a, b: -(-a // b),
        "divui": unsigned(operator.floordiv),
        "remui": unsigned(operator.mod),
        "ceildivui": unsigned(lambda a, b: -(-a // b)),
        "shli": unsigned(lambda a, b: a << min(b, bits)),
        "shrui": unsigned(lambda a, b: a >> min(b, bits)),
        "shrsi": lambda a, b: a >> min(b % 2**bits, bits),
        "mulsi_extended": lambda a, b: a * b >> bits,
        "mului_extended": unsigned(lambda a, b: a * b >> bits),
        **{f"cmpi {name},": getattr(operator, name) for name in ("eq", "ne")},
        **{f"cmpi s{name},": getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
        **{f"cmpi u{n},": unsigned(getattr(operator, n)) for n in ("lt", "le", "gt", "ge")},
    }


@pytest.mark.parametrize("bits", [8, 64])
def test_integers_wrap_and_round_as_mlir_says(bits):
    element, least, ops = f"i{bits}", -(2 ** (bits - 1)), integer_ops(bits)
    edges = [least, least + 1, -7, -2, -1, 0, 1, 3, 7, bits, -least - 1]
    pairs = [(a, b) for a, b in itertools.product(edges, edges) if b and (a, b) != (least, -1)]
    lines = [
        (
            f"{':2' if 'extended' in name else ''} = arith.{name} %a, %b : {element}",
            "i1" if "cmpi" in name else element,
        )
        for name in ops
    ]
    outputs = evaluate(element, lines, *np.array(pairs, DTYPES[element]).T.copy())
    for (name, function), output in zip(ops.items(), outputs, strict=True):
        expected = [(function(a, b) - least) % 2**bits + least for a, b in pairs]
        assert output.tolist() == expected, name


FLOAT_OPS = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "divf": np.divide,
    "remf": np.fmod,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "cmpf oeq,": np.equal,
    "cmpf olt,": np.less,
    "cmpf une,": np.not_equal,
    "cmpf uge,": lambda a, b: ~(a < b),
    "cmpf one,": lambda a, b: (a < b) | (a > b),
    "cmpf uno,": lambda a, b: np.isnan(a) | np.isnan(b),
}


@pytest.mark.parametrize(
    ("element", "cpu"),
    [
        ("f64", "host"),
        ("f32", "host"),
        ("bf16", "host"),
        ("f16", "host"),
        ("f16", "sse2"),
        ("f16", "fp16"),
    ],
)
def test_floats_round_once_and_keep_nan_and_infinity(element, cpu):
    dtype = DTYPES[element]
    info = ml_dtypes.finfo(dtype)
    edges = [0, 1, -1, 0.1, 3, -7.3, info.max, info.smallest_subnormal, np.inf, -np.inf, np.nan]
    left, right = np.array(list(itertools.product(map(float, edges), repeat=2)), dtype).T.copy()
    lines = [
        (f" = arith.{name} %a, %b : {element}", "i1" if "cmpf" in name else element)
        for name in FLOAT_OPS
    ]
    outputs = evaluate(element, lines, left, right, cpu)
    for (name, function), output in zip(FLOAT_OPS.items(), outputs, strict=True):
        with np.errstate(all="ignore"):
            expected = function(left, right).astype(np.float64)
        np.testing.assert_array_equal(output.astype(np.float64), expected, name)


@pytest.mark.parametrize("cpu", ["sse2", "avx2", "fp16"])
def test_narrowing_a_double_rounds_once(cpu):
    # Just above a tie of the narrow type, by less than f32 can hold.
    values = np.array([1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, 65519.9, 65520, 2**-25, -3e-8])
    lines = [(f" = arith.truncf %a : f64 to {narrow}", narrow) for narrow in ("f16", "bf16")]
    halves, brains = evaluate("f64", lines, values, values, cpu)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(halves, values.astype(np.float16))
    assert brains[:2].astype(float).tolist() == [1, 1 + 2**-7]


def test_casts_of_integers():
    values = np.array([-(2**31), -129, -1, 0, 255, 2**24 + 1], np.int32)
    unsigned = values.view(np.uint32)
    casts = {
        ("extsi", "i64"): values,
        ("extui", "i64"): unsigned,
        ("trunci", "i8"): values.astype(np.int8),
        ("trunci", "i1"): values % 2 == 1,
        ("index_cast", "index"): values,
        ("index_castui", "index"): unsigned,
        ("sitofp", "f32"): values.astype(np.float32),
        ("uitofp", "f64"): unsigned,
        ("bitcast", "f32"): values.view(np.float32),
    }
    lines = [(f" = arith.{name} %a : i32 to {target}", target) for name, target in casts]
    for cast, output in zip(casts, evaluate("i32", lines, values, values), strict=True):
        np.testing.assert_array_equal(output, casts[cast], str(cast))
