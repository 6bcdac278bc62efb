import numpy as np
import pytest

from tests.support.math_accuracy import evaluate

FLOATS = np.array([0.5, -0.5, 1.5, 2.5, -0.0, 1e-40, np.inf, np.nan], np.float32)
BYTES = np.array([0, 1, -1, -128, 127, 6, 64, -3], np.int8)


@pytest.mark.parametrize(
    ("name", "operand", "wanted"),
    [
        ("round", FLOATS, [1, -1, 2, 3, 0, 0, np.inf, np.nan]),
        ("roundeven", FLOATS, [0, 0, 2, 2, 0, 0, np.inf, np.nan]),
        ("ceil", FLOATS, np.ceil(FLOATS)),
        ("floor", FLOATS, np.floor(FLOATS)),
        ("trunc", FLOATS, np.trunc(FLOATS)),
        ("isfinite", FLOATS, np.isfinite(FLOATS)),
        ("isinf", FLOATS, np.isinf(FLOATS)),
        ("isnan", FLOATS, np.isnan(FLOATS)),
        ("isnormal", FLOATS, [1, 1, 1, 1, 0, 0, 0, 0]),
        ("absi", BYTES, np.abs(BYTES)),
        ("ctlz", BYTES, [8, 7, 0, 0, 1, 5, 1, 0]),
        ("cttz", BYTES, [8, 0, 0, 7, 0, 1, 6, 0]),
        ("ctpop", BYTES, [0, 1, 8, 1, 7, 2, 1, 7]),
    ],
)
@pytest.mark.parametrize("lanes", [1, 4])
def test_unary_ops(name, operand, wanted, lanes):
    np.testing.assert_array_equal(evaluate(name, operand, lanes=lanes), wanted)


def test_clamp_keeps_nan():
    low, high = np.full(8, -0.25, np.float32), np.full(8, 2, np.float32)
    clamped = evaluate("clampf", FLOATS, low, high, lanes=4)
    np.testing.assert_array_equal(clamped, np.clip(FLOATS, low, high))


def test_integer_powers_wrap_and_truncate():
    base = np.array([3, -2, 0, 7, 1, -1, -1, 5], np.int32)
    exponent = np.array([4, 5, 0, 30, -3, -3, -(2**31), -1], np.int32)
    wanted = [81, -32, 1, np.uint32(7**30 % 2**32).astype(np.int32), 1, -1, 1, 0]
    np.testing.assert_array_equal(evaluate("ipowi", base, exponent, lanes=4), wanted)


def test_float_powers_stay_accurate_for_large_exponents():
    base = np.array([1.0001, -2, 0, np.nan, 2, -0.0, 1.5, -1], np.float32)
    exponent = np.array([100000, 5, 0, 0, -140, -3, -2, -(2**31)], np.int32)
    with np.errstate(divide="ignore"):
        wanted = (base.astype(float) ** exponent).astype(np.float32)
    np.testing.assert_array_equal(evaluate("fpowi", base, exponent, lanes=4), wanted)
