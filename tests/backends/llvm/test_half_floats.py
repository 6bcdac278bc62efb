"""f16 and bf16 are held as f32. That must not show."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.kernels import kernel_of
from tests.support.transforming import generic

DTYPES = {"f16": np.float16, "bf16": bfloat16}
EVERY = np.arange(1 << 16, dtype=np.uint16)


def applied(body, types, inputs, dtype, cpu="host"):
    shapes = [f"?x{type_}" for type_ in types]
    text = generic(shapes, ["i"] * len(types), f"{body}\nlinalg.yield %r : {types[-1]}", loops="i")
    result = np.zeros(len(inputs[0]), dtype)
    kernel_of(text, cpu=cpu)(*inputs, result)
    return result


@pytest.mark.parametrize(("name", "exponent"), [("f16", 0x7C00), ("bf16", 0x7F80)])
def test_every_value_is_classified_by_its_own_type(name, exponent):
    body = f"%r = math.isnormal %a : {name}"
    normal = applied(body, [name, "i1"], [EVERY.view(DTYPES[name])], bool)
    assert np.array_equal(normal, ~np.isin(EVERY & exponent, [0, exponent]))


@pytest.mark.parametrize("cpu", ["sse2", "avx2", "fp16"])
@pytest.mark.parametrize(("name", "quiet"), [("f16", 0x200), ("bf16", 0)])
def test_a_nan_keeps_its_sign_and_payload(name, quiet, cpu):
    body = f"%n = arith.negf %a : {name}\n%r = arith.bitcast %n : {name} to i16"
    bits = applied(body, [name, "i16"], [EVERY.view(DTYPES[name])], np.int16, cpu).view(np.uint16)
    is_nan = (EVERY & 0x7FFF) > 0x7C00
    assert np.array_equal(bits | quiet * is_nan, (EVERY ^ 0x8000) | quiet * is_nan)


def test_a_nan_with_low_bits_only_does_not_become_infinite():
    nan = np.array([0x7F800001], np.uint32).view(np.float32)
    body = "%t = arith.truncf %a : f32 to bf16\n%r = math.isnan %t : bf16"
    assert applied(body, ["f32", "i1"], [nan], bool).all()


@pytest.mark.parametrize(
    ("name", "left", "right", "tiny", "below", "above"),
    [("f16", 3, 683, 2.0**-24, 2048, 2050), ("bf16", 7, 37, 2.0**-100, 258, 260)],
)
def test_fma_rounds_once(name, left, right, tiny, below, above):
    """The product lies halfway between two values, and the addend decides."""
    columns = [left, left, -left, np.inf], [right] * 4, [tiny, -tiny, tiny, tiny]
    inputs = [np.array(column, DTYPES[name]) for column in columns]
    result = applied(f"%r = math.fma %a, %b, %c : {name}", [name] * 4, inputs, DTYPES[name])
    assert result.astype(float).tolist() == [above, below, -below, np.inf]


def test_a_long_integer_rounds_once():
    halfway = 2**60 + 2**52
    numbers = np.array([halfway + 1, halfway, -halfway - 1, 3])
    result = applied("%r = arith.sitofp %a : i64 to bf16", ["i64", "bf16"], [numbers], bfloat16)
    assert result.astype(float).tolist() == [2**60 + 2**53, 2**60, -(2**60) - 2**53, 3]
