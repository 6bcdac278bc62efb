import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.evaluating import evaluate, numbers
from tilewright.errors import InputError
from tilewright.verify.reference import UnsupportedError

CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(5))


def test_tensor_ops_leave_their_operands_alone():
    text = """
    func.func @f(%x: tensor<4x6xf32>) -> (tensor<4x6xf32>, tensor<3x4xf32>, tensor<8x6xf32>) {
      %row = tensor.extract_slice %x[1, 0] [1, 3] [1, 2] : tensor<4x6xf32> to tensor<3xf32>
      %put = tensor.insert_slice %row into %x[0, 5] [3, 1] [1, 1] : tensor<3xf32> into tensor<4x6xf32>
      %wide = tensor.expand_shape %row [[0, 1]] output_shape [3, 1] : tensor<3xf32> into tensor<3x1xf32>
      %seven = arith.constant 7.0 : f32
      %padded = tensor.pad %wide low[0, 1] high[0, 2] {
      ^bb0(%i: index, %j: index):
        tensor.yield %seven : f32
      } : tensor<3x1xf32> to tensor<3x4xf32>
      %both = tensor.concat dim(0) %x, %put : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
      return %put, %padded, %both : tensor<4x6xf32>, tensor<3x4xf32>, tensor<8x6xf32>
    }"""  # noqa: E501
    x = numbers(4, 6)
    put, padded, both = evaluate(text, x).results
    wanted = numbers(4, 6)
    wanted[:3, 5] = x[1, ::2]
    assert_array_equal(put, wanted)
    assert_array_equal(padded, np.pad(x[1, ::2, None], [(0, 0), (1, 2)], constant_values=7))
    assert_array_equal(both, np.vstack([numbers(4, 6), wanted]))


def test_views_write_through_to_their_buffer():
    text = f"""
    memref.global constant @g : memref<2xi32> = dense<[7, 8]>
    func.func @f(%m: memref<3x4xi32>) -> index {{
      {CONSTANTS}
      %g = memref.get_global @g : memref<2xi32>
      %s = memref.subview %m[1, 1] [2, 1] [1, 1] : memref<3x4xi32> to memref<2xi32, strided<[4], offset: 5>>
      memref.copy %g, %s : memref<2xi32> to memref<2xi32, strided<[4], offset: 5>>
      %r = memref.reinterpret_cast %s to offset: [0], sizes: [2], strides: [3]
           : memref<2xi32, strided<[4], offset: 5>> to memref<2xi32, strided<[3]>>
      memref.copy %g, %r : memref<2xi32> to memref<2xi32, strided<[3]>>
      %base, %offset, %size, %stride = memref.extract_strided_metadata %s
           : memref<2xi32, strided<[4], offset: 5>> -> memref<i32>, index, index, index
      return %offset : index
    }}"""  # noqa: E501
    memory = np.zeros((3, 4), "i4")
    assert evaluate(text, memory).results == [5]
    assert memory.tolist() == [[7, 0, 0, 8], [0, 7, 0, 0], [0, 8, 0, 0]]


def test_loops_branches_and_recursion():
    text = f"""
    func.func @factorial(%n: index) -> index {{
      {CONSTANTS}
      %done = arith.cmpi eq, %n, %c0 : index
      %r = scf.if %done -> index {{ scf.yield %c1 : index }} else {{
        %less = affine.apply affine_map<(n) -> (n - 1)>(%n)
        %rest = func.call @factorial(%less) : (index) -> index
        %all = arith.muli %n, %rest : index
        scf.yield %all : index
      }}
      return %r : index
    }}
    func.func @f(%n: index) -> (index, index, index, index, tensor<4xindex>) {{
      {CONSTANTS}
      %a = func.call @factorial(%n) : (index) -> index
      %b = affine.for %i = 1 to min affine_map<()[n] -> (n * 2, 8)>()[%n] step 3 iter_args(%s = %c0) -> index {{
        %t = arith.addi %s, %i : index
        affine.yield %t : index
      }}
      %c = scf.while (%x = %c1) : (index) -> index {{
        %more = arith.cmpi slt, %x, %a : index
        scf.condition(%more) %x : index
      }} do {{
      ^bb0(%x: index):
        %y = arith.muli %x, %c2 : index
        scf.yield %y : index
      }}
      %d = scf.parallel (%i, %j) = (%c0, %c0) to (%c3, %c4) step (%c1, %c2) init (%c1) -> index {{
        %p = arith.muli %i, %j : index
        scf.reduce(%p : index) {{
        ^bb0(%l: index, %r: index):
          %t = arith.addi %l, %r : index
          scf.reduce.return %t : index
        }}
      }}
      %empty = tensor.empty() : tensor<4xindex>
      %e = scf.forall (%i) in (4) shared_outs(%o = %empty) -> tensor<4xindex> {{
        %one = tensor.splat %i : tensor<1xindex>
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %one into %o[%i] [1] [1] : tensor<1xindex> into tensor<4xindex>
        }}
      }}
      return %a, %b, %c, %d, %e : index, index, index, index, tensor<4xindex>
    }}"""  # noqa: E501
    results = evaluate(text, 5).results
    assert [result.tolist() for result in results] == [120, 12, 128, 7, [0, 1, 2, 3]]


def test_a_failed_assertion_is_a_fault_with_its_message():
    text = 'func.func @f(%ok: i1) {\ncf.assert %ok, "not today"\nreturn\n}'
    with pytest.raises(InputError, match=r"ir:2:1: .*not today"):
        evaluate(text, False)


def test_a_long_loop_is_given_up_after_one_trip():
    text = f"""func.func @f(%n: index, %m: memref<f32>) {{
      {CONSTANTS}
      scf.for %i = %c0 to %n step %c1 {{
        %x = memref.load %m[] : memref<f32>
        %y = arith.addf %x, %x : f32
        memref.store %y, %m[] : memref<f32>
      }}
      return
    }}"""
    memory = np.ones((), "f4")
    with pytest.raises(UnsupportedError, match="too long") as raised:
        evaluate(text, 10**12, memory)
    assert (memory, raised.value.operations) == (2, 10**12)


def test_affine_sets_grids_and_mixed_radix_indices():
    text = """func.func @f(%m: memref<3x4xindex>, %n: index) {
      affine.parallel (%i, %j) = (0, 0) to (min(3, symbol(%n)), 4) step (1, 1) {
        affine.if affine_set<(i, j) : (j - i >= 0, j mod 2 - 1 == 0)>(%i, %j) {
          %flat = affine.linearize_index [%i, %j] by (3, 4) : index
          %high, %low = affine.delinearize_index %flat into (%n) : index, index
          affine.store %high, %m[%i, %j] : memref<3x4xindex>
        }
      }
      return
    }"""
    memory = np.full((3, 4), -1)
    evaluate(text, memory, 2)
    assert memory.tolist() == [[-1, 0, -1, 1], [-1, 2, -1, 3], [-1] * 4]
