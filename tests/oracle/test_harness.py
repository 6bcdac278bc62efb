"""The oracle itself: it passes values through MLIR's runner intact, and it can disagree."""

import numpy as np
import pytest

from tests.support import oracle
from tests.support.oracle_main import Harness
from tests.support.transforming import transformed

MATMUL = """
!a = memref<?x3xf32, strided<[?, 2], offset: ?>>
func.func @f(%a: !a, %b: memref<3x4xf32>, %c: memref<?x4xf32>) {
  linalg.matmul ins(%a, %b : !a, memref<3x4xf32>) outs(%c : memref<?x4xf32>)
  return
}"""
SHAPES = {0: (5, 3), 2: (5, 4)}


def test_buffers_of_any_layout_change_in_place():
    a, b, c = Harness(MATMUL).random_arguments(SHAPES)
    outputs = oracle.run(MATMUL, [a, b, c])
    for actual, wanted in zip(outputs, [a, b, c + a @ b], strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_tensors_and_scalars_come_back():
    text = """
    func.func @f(%x: tensor<?xbf16>, %m: tensor<3xi1>, %n: i8, %none: tensor<0xf64>)
        -> (tensor<?xbf16>, tensor<3xi1>, i8, tensor<0xf64>) {
      %y = arith.addf %x, %x : tensor<?xbf16>
      return %y, %m, %n, %none : tensor<?xbf16>, tensor<3xi1>, i8, tensor<0xf64>
    }"""
    x, *others = Harness(text).random_arguments({0: (7,)})
    for actual, wanted in zip(oracle.run(text, [x, *others]), [x + x, *others], strict=True):
        oracle.assert_close(actual, wanted)


def test_a_different_program_is_caught():
    dropped = MATMUL.replace("linalg.matmul", "// ")
    with pytest.raises(AssertionError, match="Not equal"):
        oracle.assert_same_results(MATMUL, dropped, shapes=SHAPES)


def test_invalid_ir_is_not_accepted():
    with pytest.raises(AssertionError, match="mlir-opt failed"):
        oracle.assert_accepted(MATMUL.replace("3x4", "3x4x1"))


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_a_missing_mlir_skips_except_in_ci(monkeypatch, tmp_path, ci, outcome):
    monkeypatch.setattr(oracle, "OPT", tmp_path / "mlir-opt")
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome):
        oracle.require_mlir()


def test_tiles_of_an_affine_loop_s_tiles_run():
    program = """
    func.func @f(%x: memref<5x5x4xf32>) {
      %one = arith.constant 1.0 : f32
      linalg.fill ins(%one : f32) outs(%x : memref<5x5x4xf32>)
      return
    }"""
    steps = [{"tile": {"sizes": [2], "loop": "affine"}}, {"tile": {"sizes": [0, 2, 2]}}]
    (filled,) = oracle.run(transformed(program, steps).ir, [np.zeros((5, 5, 4), np.float32)])
    np.testing.assert_array_equal(filled, np.ones((5, 5, 4)))
