import numpy as np
import pytest

import tilewright

PROGRAM = """func.func @f(%x: tensor<200x70xf32>, %m: tensor<200xf32>, %i: tensor<200xi64>)
    -> (tensor<200xf32>, tensor<200xi64>) {
  %r:2 = linalg.generic {iterator_types = ["parallel", "reduction"], indexing_maps = [
      affine_map<(r, k) -> (r, k)>, affine_map<(r, k) -> (r)>, affine_map<(r, k) -> (r)>]}
      ins(%x : tensor<200x70xf32>) outs(%m, %i : tensor<200xf32>, tensor<200xi64>) {
  ^bb0(%term: f32, %extreme: f32, %place: i64):
    %index = linalg.index 1 : index
    %k = arith.index_cast %index : index to i64
    %kept = arith.KEEPER %term, %extreme : f32
    %wins = arith.cmpf PREDICATE, %term, %extreme : f32
    %chosen = arith.select %wins, %k, %place : i64
    linalg.yield %kept, %chosen : f32, i64
  } -> (tensor<200xf32>, tensor<200xi64>)
  return %r#0, %r#1 : tensor<200xf32>, tensor<200xi64>
}"""


@pytest.mark.parametrize(
    ("keeper", "predicate", "is_decomposed"),
    [("maximumf", "ogt", True), ("minimumf", "olt", True), ("maximumf", "oge", False)],
)
def test_ties_nan_and_infinities_keep_their_places(keeper, predicate, is_decomposed):
    program = PROGRAM.replace("KEEPER", keeper).replace("PREDICATE", predicate)
    random = np.random.default_rng(0)
    values = np.array([np.nan, np.inf, -np.inf, 2, -2, 0.0, -0.0], "f4")
    x = random.choice(values, (200, 70), p=[0.01, 0.005, 0.005, 0.01, 0.01, 0.48, 0.48])
    x[0], x[1] = -np.inf, np.inf
    arguments = x, random.choice(values, 200), np.full(200, -1)
    fast, plain = (tilewright.compile(program, it, verify=False) for it in ("auto", "steps: []"))
    assert ("decompose" in fast.kernels[0].strategy) == is_decomposed
    for got, wanted in zip(fast(*arguments), plain(*arguments), strict=True):
        np.testing.assert_array_equal(got, wanted)
