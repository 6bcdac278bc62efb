"""An op that updates part of a tensor keeps the rest of it."""

import numpy as np
import pytest

import tilewright

X = np.arange(1, 33, dtype="f4").reshape(4, 8)


def generic(indices, count):
    return f"""%steps = tensor.empty() : tensor<{count}xf32>
    %y = linalg.generic {{iterator_types = ["parallel"],
        indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ({indices})>]}}
        ins(%steps : tensor<{count}xf32>) outs(%x : !x) {{
    ^bb0(%step: f32, %old: f32):
      linalg.yield %zero : f32
    }} -> !x"""


def write(shape, rest=""):
    return f"""%zeros = vector.broadcast %zero : f32 to vector<{shape}xf32>
    %mask = vector.constant_mask [2, 3] : vector<4x8xi1>
    %y = vector.transfer_write %zeros, %x[%c0, %c0]{rest} : vector<{shape}xf32>, !x"""


CASES = {
    "a row by a map": (generic("2, i", 8), np.s_[2]),
    "a slanted line": (generic("i, 2 * i", 4), (range(4), range(0, 8, 2))),
    "a row by a vector": (write("8"), np.s_[0]),
    "a masked vector": (write("4x8", ", %mask"), np.s_[:2, :3]),
    "a transposed vector": (
        write("4x8", " {permutation_map = affine_map<(i, j) -> (j, i)>}"),
        np.s_[:, :4],
    ),
}


@pytest.mark.parametrize("strategy", ["steps: []", "auto"])
@pytest.mark.parametrize(("ops", "written"), CASES.values(), ids=CASES)
def test_the_other_elements_stay(ops, written, strategy):
    text = f"""!x = tensor<4x8xf32>
    func.func @f(%x: !x) -> !x {{
      %zero = arith.constant 0.0 : f32
      %c0 = arith.constant 0 : index
      {ops}
      return %y : !x
    }}"""
    expected = X.copy()
    expected[written] = 0
    kernel = tilewright.compile(text, strategy, verify=False)
    np.testing.assert_array_equal(kernel.loaded(X), expected)


def test_a_loop_without_trips_leaves_the_output_as_it_was():
    text = """func.func @f(%x: tensor<8x?xf32>, %start: tensor<8xf32>) -> tensor<8xf32> {
      %last = linalg.generic {iterator_types = ["parallel", "reduction"],
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>]}
          ins(%x : tensor<8x?xf32>) outs(%start : tensor<8xf32>) {
      ^bb0(%new: f32, %old: f32):
        linalg.yield %new : f32
      } -> tensor<8xf32>
      return %last : tensor<8xf32>
    }"""
    kernel = tilewright.compile(text, verify=False)
    np.testing.assert_array_equal(kernel.loaded(np.zeros((8, 0), "f4"), X[0]), X[0])
