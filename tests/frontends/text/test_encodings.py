"""IREE's layout encodings of 2022."""

import numpy as np
import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.evaluating import evaluate, numbers
from tests.support.examples import example
from tests.support.reading import fault, ops_named, printed
from tilewright.frontends.text import read
from tilewright.targets import host

ORIGINAL = example("classic/encoded_matmul")
M0, N0 = host().register_tile


def program(family="F32F32F32", right="RHS_TRANSPOSE", sizes=(7, 9, 70)):
    text = ORIGINAL.replace("RHS_TRANSPOSE", right).replace("F32F32F32", family)
    if family == "I8I8I32":
        text = text.replace("100x500xf32", "100x500xi32").replace("xf32", "xi8")
    for old, new in zip(("100x", "250x", "500x"), sizes, strict=True):
        text = text.replace(old, f"{new}x")
    return text


@pytest.mark.parametrize("right", ["RHS", "RHS_TRANSPOSE"])
@pytest.mark.parametrize(("family", "k0"), [("F32F32F32", 1), ("I8I8I32", 4)])
def test_each_role_has_its_layout_and_multiplies(family, k0, right):
    text = program(family, right)
    m, k, n = -(-7 // M0), -(-9 // k0), -(-70 // N0)
    stored_right = [k, n, k0, N0] if right == "RHS" else [n, k, N0, k0]
    module = read(text, {}).module
    shapes = [op.result.type.shape for op in ops_named(module, "linalg.pack")]
    assert shapes == [[m, k, M0, k0], stored_right, [m, n, M0, N0]]
    assert len(ops_named(module, "linalg.mmt4d")) == len(ops_named(module, "linalg.unpack")) == 1
    narrow, wide = (np.int8, np.int32) if k0 == 4 else (np.float32, np.float32)
    a, b, c = numbers(7, 9, dtype=narrow), numbers(9, 70, dtype=narrow), numbers(7, 70, dtype=wide)
    (result,) = evaluate(printed(text), a, b, c).results
    np.testing.assert_array_equal(result, c + a.astype(wide) @ b)


def test_the_example_runs():
    oracle.assert_accepted(check(ORIGINAL, "auto").ir)


def test_dynamic_sizes_with_fills_and_sizes_of_encoded_tensors():
    text = program("I8I8I32", "RHS", "???").replace(
        "  %product = linalg.matmul ins(%ea, %eb : !ea, !eb) outs(%ec : !ec)",
        """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %three = arith.constant 3 : i8
        %rows = tensor.dim %ea, %c0 : !ea
        %columns = tensor.dim %ec, %c1 : !ec
        %empty = tensor.empty(%rows, %columns) : !ec
        %five = arith.constant 5 : i32
        %start = linalg.fill ins(%five : i32) outs(%empty : !ec) -> !ec
        %fa = linalg.fill ins(%three : i8) outs(%ea : !ea) -> !ea
        %fb = linalg.fill ins(%three : i8) outs(%eb : !eb) -> !eb
        %first = linalg.matmul ins(%fa, %fb : !ea, !eb) outs(%start : !ec) -> !ec
        %product = linalg.matmul ins(%ea, %eb : !ea, !eb) outs(%first : !ec)""",
    )
    shapes = [[7, 9], [9, 70], [7, 70]]
    check(text, inputs={str(n): {"shape": shape} for n, shape in enumerate(shapes)})


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("F32_LHS", "F32_LSH", 10, "did you mean `MATMUL_F32F32F32_LHS`?"),
        ("F32F32F32_LHS", "I8I8I32_LHS", 10, "it is for matrices of i8"),
        ("F32_LHS", "F32_RHS", 13, "the roles LHS, RHS or RHS_TRANSPOSE, and RESULT"),
        ("%ea, %eb : !ea", "%a, %eb : !a", 13, "have no encoding, MATMUL"),
        ("!a = tensor<100", "!a = tensor<99", 10, "keeps its shape and element type"),
        ("%c: !c)", "%c: !c, %d: !ec)", 9, "takes an encoded tensor as an argument"),
        ("  return", "  %x = arith.negf %ea : !ea\n  return", 15, "`arith.negf` cannot work on"),
    ],
)
def test_a_misfit_is_refused(old, new, line, cause):
    found = fault(ORIGINAL.replace(old, new))
    assert found.line == line
    assert cause in found.message
