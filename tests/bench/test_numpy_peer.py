import numpy as np
import pytest

from tests.support.evaluating import evaluate
from tests.support.examples import example
from tilewright.bench.numpy_peer import numpy_peer
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry
from tilewright.verify.draws import SIGNED
from tilewright.verify.inputs import Inputs, Style

SIZES = {"B": 2, "M": 5, "K": 6, "N": 7}


def prepare(name, params=SIZES):
    text = example(name)
    module = read(text, params).module
    function = find_entry(module, None)
    inputs = Inputs(module, function, {})
    arguments = inputs.make(Style(inputs.all_in(SIGNED)))
    return text, arguments, numpy_peer(function, arguments)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        *[(f"kernels/{name}", {}) for name in ("matmul", "batch_matmul", "dense_relu", "row_sum")],
        *[(f"kernels/{name}", {}) for name in ("softmax", "transpose", "matmul_dynamic")],
        ("kernels/matmul", {"M": 1}),
        ("kernels/matmul", {"M": 1, "N": 1, "K": 1}),
        ("classic/matmul_column_major", {}),
        ("pytorch/mlp_dynamic_batch", {}),
    ],
)
def test_numpy_computes_what_the_program_does_on_an_output_of_zeros(name, sizes):
    text, arguments, peer = prepare(name, SIZES | sizes)
    if "memref" in text:
        arguments[-1][...] = 0
    copies = [argument.copy() for argument in arguments]
    wanted = evaluate(text, *copies, params=SIZES | sizes).results
    for found, expected in zip([*peer(), *arguments], [*wanted, *copies], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("name", ["kernels/conv2d", "kernels/matmul_i8"])
def test_there_is_no_baseline_where_numpy_has_no_such_call(name):
    assert prepare(name)[2] is None
