import numpy as np
import pytest
from iree.compiler.dialects import math as dialect

from tests.support.math_accuracy import APPROXIMATED, evaluate, samples, worst_error
from tilewright.backends.llvm.math import NAMES

PROMISED_ULP = {"exp": 1.5, "exp2": 1.5, "log": 1.5, "erf": 2}
OTHERS_ULP = 4


def test_every_op_of_the_dialect_has_a_formula():
    ops = (getattr(view, "OPERATION_NAME", None) for view in vars(dialect).values())
    assert set(filter(None, ops)) == NAMES


@pytest.mark.parametrize("cpu", ["sse2", "avx2", "avx512"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", APPROXIMATED)
def test_error_is_within_the_promise_edges_included(name, dtype, cpu):
    error, where = worst_error(name, dtype, cpu=cpu)
    assert error <= PROMISED_ULP.get(name, OTHERS_ULP), where


@pytest.mark.parametrize("lanes", [1, 3, 32])
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sin", "erfc"])
def test_results_do_not_depend_on_the_vector_width(name, lanes):
    x = samples(name, np.float32, 96)[0]
    np.testing.assert_array_equal(evaluate(name, x, lanes=lanes), evaluate(name, x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_short_way_of_exp_gives_the_same_up_to_its_edges(dtype):
    x = np.linspace(-1.1, 1.1, 3200, dtype=dtype) * np.log(np.finfo(dtype).max)
    np.testing.assert_array_equal(evaluate("exp", x, lanes=32), evaluate("exp", x, lanes=1))
