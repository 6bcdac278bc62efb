"""Ops in comprehension notation."""

import numpy as np
import pytest

from tests.support.evaluating import evaluate, numbers
from tests.support.examples import example
from tests.support.reading import fault, function, printed
from tests.support.transforming import matmul, transformed

HEAD = "def op(A: f32(M, K), B: f32(K, N)) -> (C: f32(M, N)) {\n"
USE = matmul(2, 3, 4).replace("linalg.matmul", "linalg.op")
SIZES = {"M": 2, "K": 3, "N": 4}


def computed(ops, text, *arrays):
    evaluate(printed(text, SIZES, ops=ops), *arrays)
    return arrays[-1]


def test_min_plus():
    a, b, c = numbers(2, 3), numbers(3, 4), numbers(2, 4)
    expected = np.minimum(c, (a[:, :, None] + b).min(1))
    ops = HEAD + "C(m, n) = minimumf<k>(addf(A(m, k), B(k, n))); }"
    np.testing.assert_array_equal(computed(ops, USE, a, b, c), expected)


def test_the_2021_form_with_a_window_on_tensors():
    ops = """ods_def<ConvOp>: // A comment.
    def conv(I: f32(W), K: f32(KW)) -> (O: f32(W)) {
      O(w) = std_addf<kw>(O(w), std_mulf(I(2 * w + kw), K(kw)));
    }"""
    text = """func.func @f(%i: tensor<9xf32>, %k: tensor<3xf32>, %o: tensor<4xf32>)
        -> tensor<4xf32> {
      %r = linalg.conv ins(%i, %k : tensor<9xf32>, tensor<3xf32>) outs(%o : tensor<4xf32>)
        -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    image, window, start = numbers(9), numbers(3), numbers(4)
    (result,) = evaluate(printed(text, ops=ops), image, window, start).results
    np.testing.assert_array_equal(result, start + np.correlate(image, window)[::2])


def test_the_built_in_i8_product_extends_first_and_can_be_replaced():
    text = example("classic/matmul_i8_i8_i32")
    a, b = np.full((2, 3), -100, np.int8), np.full((3, 4), 100, np.int8)
    assert (computed(None, text, a, b, np.zeros((2, 4), np.int32)) == -30_000).all()
    wrapping = """def matmul_i8_i8_i32(A: i8(M, K), B: i8(K, N)) -> (C: i32(M, N)) {
      C(m, n) = std_addi<k>(std_sexti32(std_muli(A(m, k), B(k, n)))); }"""
    assert (computed(wrapping, text, a, b, np.zeros((2, 4), np.int32)) == -48).all()


def test_the_built_in_column_major_product():
    a, b, c = numbers(3, 2), numbers(4, 3), np.zeros((4, 2), np.float32)
    np.testing.assert_array_equal(
        computed(None, example("classic/matmul_column_major"), a, b, c), b @ a
    )


def test_a_match_finds_it_by_its_name_and_it_replaces_an_op_of_mlir():
    ops = HEAD.replace("op", "matmul") + "C(m, n) = addf<k>(subf(A(m, k), B(k, n))); }"
    steps = [{"tile": {"match": "linalg.matmul", "sizes": [1]}}]
    result = transformed(matmul(2, 3, 4), {"ops": ops, "steps": steps}).ir
    assert "scf.for" in result
    assert "arith.subf" in result


@pytest.mark.parametrize(
    ("statement", "place", "cause"),
    [
        ("C(m, n) = addf<k>(mulff(A(m, k), B(k, n)));", "mulff", "did you mean `mulf`?"),
        ("C(m, n) = addf<k>(muli(A(m, k), B(k, n)));", "muli", "`muli` cannot take (f32, f32)"),
        ("C(m, n) = addf<k>(exp(A(m, k), B(k, n)));", "exp", "`exp` cannot take (f32, f32)"),
        ("C(m, n) = addf<k>(mulf(A(m, k), D(k, n)));", "D(", "unknown tensor `D`"),
        ("C(m, n) = addf<k>(mulf(A(m, j), B(k, n)));", "j", "index `j` belongs to no loop"),
        ("C(m, n) = addf<k>(mulf(A(m), B(k, n)));", "A(", "`A` has 2 dimensions"),
        ("C(m, n) = addf<k>(mulf(A(m * k, k), B(k, n)));", "m * k", "not affine"),
        ("C(m, n) = addf<k>(mulf(A(m, k) B(k, n)));", "B(", "but found `B`"),
        ("A(m, n) = addf<k>(mulf(A(m, k), B(k, n)));", "A(", "`A` is not the output"),
        ("C(m, n) = cmpf_olt<k>(A(m, k), B(k, n));", "cmpf", "this gives i1"),
    ],
)
def test_an_error_stands_in_the_definition(statement, place, cause):
    found = fault(function(""), ops=f"{HEAD}{statement} }}", ops_line=10)
    assert (found.source, found.line, found.column) == ("strategy", 11, statement.index(place) + 1)
    assert cause in found.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (USE.replace("f32", "f64"), "is defined for the operands f32 of rank 2"),
        (USE.replace("3x4x", "5x4x"), "'linalg.op' op inferred"),
        (USE.replace("linalg.op", "linalg.opp"), "did you mean `linalg.op`?"),
    ],
)
def test_a_use_that_does_not_fit_is_refused_at_its_line(text, cause):
    found = fault(text, ops=HEAD + "C(m, n) = addf<k>(mulf(A(m, k), B(k, n))); }")
    assert (found.source, found.line) == ("ir", 3)
    assert cause in found.message
