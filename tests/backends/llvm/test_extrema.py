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
