"""Of 0.0 and -0.0, `maximumf` and `minimumf` give a certain one, and the other two either."""

import numpy as np
import pytest

from tests.support.checking import check
from tests.support.evaluating import evaluate
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry
from tilewright.verify.reference.native import NativeReference

ELEMENTWISE = """!t = tensor<64xf32>
func.func @f(%x: !t) -> !t {
  %zeros = arith.constant dense<0.0> : !t
  %signed = math.copysign %zeros, %x : !t
  %extreme = arith.OP %zeros, %signed : !t
  %y = math.copysign %x, %extreme : !t
  return %y : !t
}"""
REDUCTION = """!t = tensor<16xf32>
!terms = tensor<16x4xf32>
func.func @f(%x: !terms, %start: !t) -> !t {
  %zeros = arith.constant dense<0.0> : !terms
  %zero = arith.constant dense<0.0> : !t
  %terms = math.copysign %zeros, %x : !terms
  %first = math.copysign %zero, %start : !t
  %extreme = linalg.reduce { arith.OP } ins(%terms : !terms) outs(%first : !t) dimensions = [1]
  %y = math.copysign %start, %extreme : !t
  return %y : !t
}"""
LOOP = """!m = memref<2xf32>
func.func @f(%a: !m, %b: !m, %c: !m) {
  linalg.map { arith.OP } ins(%a, %b : !m, !m) outs(%c : !m)
  return
}"""


@pytest.mark.parametrize("op", ["maxnumf", "minnumf", "maximumf", "minimumf"])
@pytest.mark.parametrize("text", [ELEMENTWISE, REDUCTION], ids=["elementwise", "reduction"])
def test_a_program_that_shows_the_sign_raises_no_false_alarm(text, op):
    check(text.replace("OP", op), "auto")


@pytest.mark.parametrize(("op", "sign"), [("maximumf", 1), ("minimumf", -1)])
def test_one_zero_anywhere_in_a_reduction_decides_the_sign(op, sign):
    signs = sign * (2 * np.eye(16, 5, dtype=np.float32) - 1)
    (result,) = evaluate(REDUCTION.replace("OP", op), signs[:, 1:], signs[:, 0]).results
    assert result.tolist() == [sign] * 5 + [-sign] * 11


@pytest.mark.parametrize("op", ["maxnumf", "minnumf"])
def test_the_compiled_references_variants_give_each_zero(op):
    module = read(LOOP.replace("OP", op), {}).module
    reference = NativeReference(module, find_entry(module, None), {})
    zeros, result = np.array([0.0, -0.0], np.float32), np.ones(2, np.float32)
    for variant, is_negative in enumerate([True, False]):
        reference.evaluate([zeros, -zeros, result], variant)
        assert np.signbit(result).tolist() == [is_negative] * 2
