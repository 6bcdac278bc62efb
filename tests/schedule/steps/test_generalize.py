from tests.support.checking import check
from tests.support.examples import example
from tests.support.programs import function, op
from tests.support.transforming import refusal, remarks, transformed


def test_named_ops_keep_their_meaning_and_the_users_attributes():
    keys = "{strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>, note = 7}"
    program = function(
        "x:1x9x2 w:3x2x4 y:1x4x4 z:4x1x4",
        op("conv_1d_nwc_wcf", "x, w", "y", keys),
        "linalg.transpose ins(y) outs(z) permutation = [1, 0, 2]",
    )
    text = check(program, ["generalize"]).ir
    assert text.count("linalg.generic") == 2
    assert "note = 7" in text
    assert "strides" not in text


def test_a_generic_is_reported_and_tensors_stay():
    result = transformed(example("kernels/dense_relu", M=3, K=4, N=5), ["generalize"])
    assert result.ir.count("linalg.generic") == 3
    assert "memref" not in result.ir
    assert remarks(result).count("is a linalg.generic already") == 1


def test_softmax_is_refused():
    steps = [{"generalize": {"match": "linalg.softmax"}}]
    assert "`decompose`" in refusal(example("kernels/softmax", M=3, N=4), steps).message
