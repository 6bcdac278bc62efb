"""Ops that models and steps seldom make, in the kernel and in the reference."""

import itertools

import numpy as np
import pytest

from tests.support import oracle
from tests.support.evaluating import evaluate
from tests.support.kernels import kernel_of
from tilewright.errors import InputError

WIDE_ARITHMETIC = """!in = memref<2x25xi64>
!out = memref<5x25xi64>
func.func @f(%in: !in, %out: !out) {
  %pairs = memref.transpose %in (i, j) -> (j, i) : !in to memref<25x2xi64, strided<[1, 25]>>
  affine.for %i = 0 to 25 {
    %a = affine.load %pairs[%i, 0] : memref<25x2xi64, strided<[1, 25]>>
    %b = affine.load %pairs[%i, 1] : memref<25x2xi64, strided<[1, 25]>>
    %sum, %carry = arith.addui_extended %a, %b : i64, i1
    %low, %high = arith.mulsi_extended %a, %b : i64
    %unsigned:2 = arith.mului_extended %a, %b : i64
    %case = scf.index_switch %i -> i64
    case 24 {
      %rank = memref.rank %in : !in
      %number = arith.index_cast %rank : index to i64
      scf.yield %number : i64
    }
    default {
      %number = scf.execute_region -> i64 {
        %wide = arith.extsi %carry : i1 to i64
        scf.yield %wide : i64
      }
      scf.yield %number : i64
    }
    affine.store %sum, %out[0, %i] : !out
    affine.store %low, %out[1, %i] : !out
    affine.store %high, %out[2, %i] : !out
    affine.store %unsigned#1, %out[3, %i] : !out
    affine.store %case, %out[4, %i] : !out
  }
  return
}"""


def test_carries_and_full_products_are_those_of_mlirs_runner():
    edges = [-(2**63), -1, 0, 3, 2**63 - 1]
    pairs = np.array(list(itertools.product(edges, edges))).T.copy()
    compiled, evaluated = np.zeros((2, 5, 25), np.int64)
    _, wanted = oracle.run(WIDE_ARITHMETIC, [pairs, compiled])
    kernel = kernel_of(WIDE_ARITHMETIC)
    with kernel.on_trial():
        kernel(pairs, compiled)
    evaluate(WIDE_ARITHMETIC, pairs, evaluated)
    np.testing.assert_array_equal(compiled, wanted)
    np.testing.assert_array_equal(evaluated, wanted)


@pytest.mark.parametrize(("factor", "total"), [("i8", "f32"), ("f32", "i32")])
def test_a_contraction_of_integers_with_floats_is_refused(factor, total):
    text = f"""#all = affine_map<(k) -> (k)>
    func.func @f(%x: {factor}, %start: {total}) -> {total} {{
      %v = vector.broadcast %x : {factor} to vector<4x{factor}>
      %sum = vector.contract {{
        indexing_maps = [#all, #all, affine_map<(k) -> ()>], iterator_types = ["reduction"]
      }} %v, %v, %start : vector<4x{factor}>, vector<4x{factor}> into {total}
      return %sum : {total}
    }}"""
    with pytest.raises(InputError, match=r"ir:4:.* it mixes integers and floats"):
        kernel_of(text)
