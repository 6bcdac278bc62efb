import re

import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.image_networks import Network
from tests.support.transforming import matmul, remarks, transformed

CASES = {
    "matmul": matmul(70, 131, 197),
    "one row": matmul(1, 50, 100),
    "one column": matmul(50, 100, 1),
    "long reduction": matmul(33, 5000, 130),
    "bytes": example("kernels/matmul_i8", M=37, K=70, N=83),
    "column-major": example("classic/matmul_column_major", M=24, K=9, N=31),
    "batch": example("kernels/batch_matmul", B=3, M=7, K=9, N=20),
    "dense": example("kernels/dense_relu", M=70, K=131, N=197),
    "softmax": example("kernels/softmax", M=301, N=515),
    "transpose": example("kernels/transpose", M=131, N=70),
    "encodings": example("classic/encoded_matmul", M=13, K=9, N=70),
    "conv_block": example("pytorch/conv_block"),
    "transformer_block": example("pytorch/transformer_block"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_right_and_its_strategy_gives_the_same_ir_again(name):
    result = check(CASES[name], "auto")
    assert "vector." in result.ir
    assert "auto" not in result.strategy.partition("steps:")[2]
    assert transformed(CASES[name], result.strategy).ir == result.ir


@pytest.mark.parametrize("name", ["bytes", "dense", "softmax"])
def test_two_threads_on_a_narrower_cpu(name):
    result = check(CASES[name], "auto", threads=2, target="x86-64-v3")
    oracle.assert_accepted(result.ir)
    assert ("scf.parallel" in result.ir) == (name != "bytes")


def test_dynamic_sizes():
    inputs = {0: {"shape": [7, 700]}, 1: {"shape": [700, 301]}, 2: {"shape": [7, 301]}}
    check(matmul("?", "?", "?"), "auto", inputs=inputs)


@pytest.mark.parametrize(
    ("program", "threads"),
    [
        (matmul(1, 517, 301), 1),
        (matmul(13, 517, 301), 2),
        (example("kernels/batch_matmul", B=3, M=2, K=517, N=301), 2),
        (example("kernels/dense_relu", M=5, K=517, N=301), 1),
    ],
    ids=["vector", "threads", "batch", "epilogue"],
)
def test_few_rows_read_a_matrix_beyond_l2_in_passes(program, threads):
    result = check(program, "auto", threads=threads, target="x86-64-v3")
    assert len(re.findall(r"sizes: \[[\d, ]+, 8\]", result.strategy)) == 2


def test_rows_are_balanced():
    assert (
        "sizes: [5, 64, 1]" in transformed(matmul(25, 64, 64), "auto", target="x86-64-v4").strategy
    )


def test_fill_product_and_epilogue_share_one_register_tile():
    text = transformed(example("kernels/dense_relu", M=24, K=16, N=64), "auto").ir
    assert (text.count("vector.transfer_write"), text.count("memref.alloc")) == (1, 1)


def test_a_transposed_weight_is_folded_into_its_packing():
    result = transformed(example("pytorch/mlp"), "auto")
    assert "linalg.transpose" not in result.ir
    copies_of_weights = re.findall(r"alloc\(\).*<(?:512x1024|1024x512)xf32>", result.ir)
    assert copies_of_weights == []


def test_it_keeps_to_the_ops_that_it_is_given():
    program = example("kernels/dense_relu", M=24, K=16, N=64)
    text = check(program, [{"auto": {"match": "linalg.matmul"}}]).ir
    assert ["linalg.fill" in text, "linalg.matmul" in text] == [True, False]


def test_an_op_that_no_step_can_take_is_left_with_a_remark():
    program = """func.func @f(%m: memref<40x40xf32>) {
      linalg.transpose ins(%m : memref<40x40xf32>) outs(%m : memref<40x40xf32>) permutation = [1, 0]
      return
    }"""
    result = check(program, "auto")
    assert "may overlap" in remarks(result)
    assert transformed(program, result.strategy).ir == result.ir


def test_a_program_without_linalg_is_no_error():
    result = transformed("func.func @f(%x: f32) -> f32 { return %x : f32 }", "auto")
    assert "no linalg op" in remarks(result)


def test_an_op_without_outputs_is_left_with_a_remark():
    program = """func.func @f(%m: memref<6x6xf32>) {
      linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                      iterator_types = ["parallel", "parallel"]} ins(%m : memref<6x6xf32>) {
      ^bb0(%x: f32):
        %is_number = arith.cmpf oeq, %x, %x : f32
        cf.assert %is_number, "NaN"
        linalg.yield
      }
      return
    }"""
    assert "no output" in remarks(check(program, "auto"))


def test_what_fusion_cannot_reach_gets_register_tiles_of_its_own():
    program = """!m = memref<100x100xf32>
    func.func @f(%a: !m, %b: !m, %c: !m, %zero: f32) {
      linalg.fill ins(%zero : f32) outs(%c : !m)
      linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
      linalg.negf ins(%c : !m) outs(%a : !m)
      return
    }"""
    # Whether the columns come first, which stops the fusion, depends on registers and caches.
    result = check(program, "auto", target="x86-64-v3")
    again = transformed(program, result.strategy, target="x86-64-v3")
    assert again.ir == result.ir
    assert remarks(again) == ""
    assert "vector<100x100xf32>" not in result.ir


@pytest.mark.parametrize("program", ["matmul", "dense_relu"])
@pytest.mark.parametrize(("rows", "is_far"), [(30, False), (2051, True)])
def test_a_product_fetches_ahead_a_result_that_outgrows_the_cache(program, rows, is_far):
    text = example(f"kernels/{program}", M=rows, K=8, N=200)
    assert ("memref.prefetch" in check(text, "auto", target="x86-64-v3").ir) == is_far


@pytest.mark.parametrize(("rows", "is_far"), [(100, False), (1101, True)])
@pytest.mark.parametrize(
    ("program", "sizes"), [("matmul", {"K": 300, "N": 20}), ("softmax", {"N": 300})]
)
def test_the_next_rows_of_a_large_input_are_fetched_ahead(program, sizes, rows, is_far):
    result = check(example(f"kernels/{program}", M=rows, **sizes), "auto", target="x86-64-v3")
    assert bool(re.search(r"memref.prefetch .*, read,", result.ir)) == is_far


def test_a_padded_plane_beyond_l1_is_pooled_in_strips_of_several_vectors():
    network = Network((1, 5, 131, 150))
    result = check(network.text(network.pool("%x")), "auto", target="x86-64-v3")
    assert re.search(r"fuse: .*sizes: \[0, 1, [1-9]\d*, 0,", result.strategy)
    assert "vector<32xf32>" in result.ir
