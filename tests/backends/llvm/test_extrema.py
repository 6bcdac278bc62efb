import numpy as np
import pytest

import tilewright
from tests.support.transforming import generic

IN_ORDER = np.array([-np.inf, -1, -0.0, 0.0, 1e-45, 2, np.inf, np.nan])


@pytest.mark.parametrize("element", ["f32", "f64"])
@pytest.mark.parametrize(("name", "pick"), [("maximumf", np.maximum), ("minimumf", np.minimum)])
def test_vectors_keep_nan_and_tell_zeros_apart(name, pick, element):
    body = f"%r = arith.{name} %a, %b : {element}\nlinalg.yield %r : {element}"
    kernel = tilewright.compile(generic([f"8x8x{element}"] * 3, ["i, j"] * 3, body), verify=False)
    numbers, (left, right) = IN_ORDER.astype(f"float{element[1:]}"), np.indices((8, 8))
    found = np.zeros((8, 8), numbers.dtype)
    with kernel.on_trial():
        kernel(numbers[left], numbers[right], found)
    wanted = np.where(np.maximum(left, right) == 7, np.nan, numbers[pick(left, right)])
    np.testing.assert_array_equal(found, wanted)
    assert np.array_equal(np.signbit(found[:7, :7]), np.signbit(wanted[:7, :7]))


@pytest.mark.parametrize("target", ["host", "x86-64", "x86-64-v3"])
@pytest.mark.parametrize(("name", "pick"), [("maxnumf", np.fmax), ("minnumf", np.fmin)])
def test_reductions_pass_over_nan_wherever_it_is(name, pick, target):
    body = f"%r = arith.{name} %a, %b : f32\nlinalg.yield %r : f32"
    text = f"""func.func @f(%x: memref<130x128xf32>, %y: memref<130xf32>) {{
      linalg.reduce ins(%x : memref<130x128xf32>) outs(%y : memref<130xf32>) dimensions = [1]
        (%a: f32, %b: f32) {{ {body} }}
      return
    }}"""
    rows = np.random.default_rng(0).normal(size=(130, 128)).astype("f4")
    signalling = np.uint32(0x7FA00000).view("f4")
    rows[np.arange(128), np.arange(128)], rows[128, 1:], rows[129] = signalling, np.nan, np.nan
    found = np.full(130, np.nan, "f4")
    tilewright.compile(text, target=target, verify=False)(rows, found)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found, pick.reduce(np.where(rows == rows, rows, np.nan), 1))
