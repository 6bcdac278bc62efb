import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import refusal

FOLD = [{"fold": {"match": "linalg.matmul"}}]
M = "memref<4x4xf32>"


def on_buffers(*lines):
    """A transpose of %a into a temporary %t, the lines, and a product of %t."""
    return f"""func.func @f(%a: {M}, %b: {M}, %c: {M}) {{
      %t = memref.alloc() : {M}
      linalg.transpose ins(%a : {M}) outs(%t : {M}) permutation = [1, 0]
      {" ".join(lines)}
      linalg.matmul ins(%t, %b : {M}, {M}) outs(%c : {M})
      memref.dealloc %t : {M}
      return
    }}"""


def test_transposed_weights_go_into_the_maps_of_the_matmul():
    text = example("pytorch/mlp_embedded_weights")
    result = check(text, FOLD)
    assert "linalg.transpose" not in result.ir
    assert result.ir.count("linalg.matmul indexing_maps") == 2
    oracle.assert_same_results(text, result.ir)


def test_a_chain_of_a_transpose_a_reshape_and_a_broadcast():
    text = """func.func @f(%x: tensor<2x3x4xf32>, %w: tensor<5x4xf32>, %c: tensor<2x3x5xf32>)
        -> tensor<2x3x5xf32> {
      %e = tensor.empty() : tensor<4x5xf32>
      %t = linalg.transpose ins(%w : tensor<5x4xf32>) outs(%e : tensor<4x5xf32>)
        permutation = [1, 0]
      %u = tensor.expand_shape %t [[0, 1], [2]] output_shape [1, 4, 5]
        : tensor<4x5xf32> into tensor<1x4x5xf32>
      %f = tensor.empty() : tensor<2x4x5xf32>
      %b = linalg.generic {iterator_types = ["parallel", "parallel", "parallel"],
          indexing_maps = [affine_map<(b, k, n) -> (0, k, n)>, affine_map<(b, k, n) -> (b, k, n)>]}
          ins(%u : tensor<1x4x5xf32>) outs(%f : tensor<2x4x5xf32>) {
        ^bb0(%in: f32, %out: f32): linalg.yield %in : f32
      } -> tensor<2x4x5xf32>
      %r = linalg.batch_matmul ins(%x, %b : tensor<2x3x4xf32>, tensor<2x4x5xf32>)
        outs(%c : tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
      return %r : tensor<2x3x5xf32>
    }"""
    result = check(text, [{"fold": {"match": "linalg.batch_matmul"}}])
    assert result.ir.count(" ins(") == 1
    assert "(d0, d1, d2, d3) -> (d2, d3)" in result.ir
    oracle.assert_accepted(result.ir)


def test_an_op_without_maps_of_its_own_keeps_its_name_and_loops():
    text = on_buffers().replace("linalg.matmul", "linalg.sub")
    steps = [{"fold": {"match": "linalg.sub"}}, {"tile": {"match": "linalg.sub", "sizes": [0, 2]}}]
    assert "linalg.transpose" not in check(text, steps).ir


def test_a_source_that_was_freed_in_between_lives_longer():
    text = example("pytorch/mlp_embedded_weights").replace(
        "%transposed = linalg.transpose ins(%cst_3",
        """%w = arith.negf %cst_3 : tensor<16x8xf32>
        %transposed = linalg.transpose ins(%w""",
    )
    result = check(text, [{"bufferize": {"match": "linalg.matmul"}}, "fold"])
    assert "linalg.transpose" not in result.ir


def test_a_transpose_into_an_argument_stays():
    text = example("classic/matmul_column_major_as_row_major", M=2, K=3, N=4)
    result = check(text, [{"fold": {"match": "linalg.matmul", "operands": [1]}}])
    assert "ins(%arg3, %arg1 :" in result.ir
    assert result.ir.count("linalg.generic") == 3


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (on_buffers(f"linalg.copy ins(%b : {M}) outs(%a : {M})"), "in between may overwrite"),
        (on_buffers(f"linalg.copy ins(%b : {M}) outs(%t : {M})"), "no transpose or broadcast"),
        (on_buffers().replace("outs(%c", "outs(%a"), "overwrites what the linalg.transpose reads"),
    ],
)
def test_buffers_that_change_are_refused(text, reason):
    assert reason in refusal(text, FOLD).message


@pytest.mark.parametrize(
    ("operand", "reason"), [(1, "no transpose or broadcast makes operand 1"), (2, "none of its")]
)
def test_a_listed_operand_must_fold(operand, reason):
    steps = [{"fold": {"match": "linalg.matmul", "operands": [0, operand]}}]
    assert reason in refusal(on_buffers(), steps).message


def test_a_broadcast_that_gives_a_loop_its_size_stays():
    text = f"""func.func @f(%v: memref<4xf32>, %t: {M}) {{
      linalg.broadcast ins(%v : memref<4xf32>) outs(%t : {M}) dimensions = [1]
      %sum = memref.alloc() : memref<4xf32>
      linalg.reduce {{ arith.addf }} ins(%t : {M}) outs(%sum : memref<4xf32>) dimensions = [1]
      return
    }}"""
    assert (
        "gives the size of loop 1" in refusal(text, [{"fold": {"match": "linalg.reduce"}}]).message
    )
