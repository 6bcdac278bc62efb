"""The scripts that steps become run under MLIR 22's own tools, and make the same loops."""

import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.converting import applied_by_mlir, converted, loops, refusal
from tests.support.examples import example
from tests.support.scripts import MATMUL, script
from tests.support.transforming import generic, matmul, transformed
from tilewright.schedule.conversion.outcome import OTHER_LOOPS
from tilewright.schedule.conversion.to_script import ops
from tilewright.strategy import library

# Small vectors, since MLIR's plainest lowering is slow for large ones.
TARGET = {"target": "x86-64-v3"}
DENSE = example("kernels/dense_relu", M=14, K=12, N=40)
CONVOLUTION = """func.func @f(%x: tensor<1x4x10x2xf32>, %w: tensor<3x3x2x20xf32>,
    %y: tensor<1x2x8x20xf32>) -> tensor<1x2x8x20xf32> {
  %r = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x4x10x2xf32>, tensor<3x3x2x20xf32>)
    outs(%y : tensor<1x2x8x20xf32>) -> tensor<1x2x8x20xf32>
  return %r : tensor<1x2x8x20xf32>
}"""
LIBRARY = {
    "auto": matmul(13, 9, 40),
    "batch-matmul": example("kernels/batch_matmul", B=2, M=7, K=9, N=40),
    "conv2d": CONVOLUTION,
    "data-tiling": DENSE,
    "gemm": matmul(13, 260, 530),
    "gemm-bf16": example("kernels/matmul_f16", M=7, K=6, N=20).replace("xf16", "xbf16"),
    "gemm-i8": example("kernels/matmul_i8", M=13, K=70, N=40),
    "gemm-parallel": matmul(13, 9, 300),
    "register-tile": DENSE,
    "row-reduction": example("kernels/row_sum", M=5, N=131),
    "softmax": example("kernels/softmax", M=5, N=131),
    "transpose": example("kernels/transpose", M=70, N=33),
}


def tile(*sizes, **keys):
    return {"tile": {"match": "linalg.matmul", "sizes": list(sizes), **keys}}


STEPS = {
    "promote on tensors": (DENSE, [tile(4, 16), {"promote": {"operands": [1, 2]}}]),
    "promote with no tile": (matmul(4, 6, 8), [{"promote": {"allocation": "stack"}}]),
    "fuse": (DENSE, [{"fuse": {"match": "linalg.generic", "sizes": [4, 16]}}, tile(0, 0, 4)]),
    "fuse on threads": (
        DENSE,
        [{"fuse": {"match": "linalg.matmul", "sizes": [4, 16, 4], "loop": "parallel"}}],
    ),
    "pad": (DENSE, [tile(4, 16, 8), "pad", "vectorize"]),
    "peel and unroll": (
        matmul(9, 8, 20),
        [tile(4, 8, 1), {"peel": {"depth": 2}}, {"unroll": {"factor": 4}}, "vectorize"],
    ),
    "interchange": (matmul(3, 4, 5), [{"interchange": {"order": [2, 0, 1]}}, "lower"]),
    "split for vectors": (
        DENSE,
        [
            {"split_reduction": {"match": "linalg.matmul", "factor": 4}},
            {"tile": {"sizes": [0, 0, 1, 2]}},
        ],
    ),
    "split for threads": (
        DENSE,
        [
            {"split_reduction": {"match": "linalg.matmul", "factor": 4, "inner": False}},
            {"tile": {"sizes": [0, 0, 0, 1], "loop": "parallel"}},
        ],
    ),
    "im2col": (CONVOLUTION, ["im2col"]),
    "sizes by formula": (DENSE, [tile("size(0) // 2")]),
}


def same_under_mlir(program, strategy, text, folder):
    outcome = applied_by_mlir(program, text, folder)
    oracle.assert_same_results(program, outcome)
    assert loops(outcome) == loops(transformed(program, strategy, **TARGET).ir)
    return outcome


def test_each_library_strategy_for_cpus_is_tried():
    assert LIBRARY.keys() == {
        name for name in library.names() if not name.startswith(("gpu-", "amx-"))
    }


@pytest.mark.parametrize("name", LIBRARY)
def test_a_library_strategy(name, tmp_path):
    result = converted(name, "transform", LIBRARY[name], **TARGET)
    assert "vector." in same_under_mlir(LIBRARY[name], name, result.strategy, tmp_path)
    assert OTHER_LOOPS not in result.remarks


@pytest.mark.parametrize("name", ["register-tile", "batch-matmul"])
def test_without_a_program(name, tmp_path):
    text = converted(name, "transform", **TARGET).strategy
    assert "vector." in same_under_mlir(LIBRARY[name], name, text, tmp_path)


@pytest.mark.parametrize("name", STEPS)
def test_a_step(name, tmp_path):
    program, steps = STEPS[name]
    text = converted(steps, "transform", program).strategy
    outcome = same_under_mlir(program, steps, text, tmp_path)
    assert "alloc" in outcome or "promote" not in name


def test_bufferize(tmp_path):
    text = converted([tile(4), "bufferize"], "transform", DENSE).strategy
    assert "tensor" not in applied_by_mlir(DENSE, text, tmp_path)
    check(DENSE, text)


def test_the_late_lowering(tmp_path):
    program = matmul(8, 4, 16)
    lowering = {"contraction": "outerproduct", "unroll_transfers": True}
    strategy = {"steps": [tile(4, 8, 2), "vectorize"], "lowering": lowering}
    text = converted(strategy, "transform", program).strategy
    assert "vector.outerproduct" in same_under_mlir(program, strategy, text, tmp_path)


def test_what_mlir_does_without_is_said_in_the_script_too():
    result = converted("gemm", "transform", matmul(8, 8, 8))
    assert result.remarks == ["MLIR's `promote` does without `inner_tiles`"]
    assert result.strategy.startswith(f"// Note: {result.remarks[0]}\n")


def test_a_script_that_would_change_the_result_is_not_written(monkeypatch):
    monkeypatch.setattr(ops, "neutral_inputs", lambda view: {0: 1, 1: 1})
    said = refusal([tile(0, 0, 8), "pad"], "transform", DENSE)
    assert "`pad` cannot be written as a script for this program" in said
    assert "changes what the program computes" in said


def test_a_remark_says_if_the_script_is_not_verified():
    stop = '%no = arith.constant false\ncf.assert %no, "stop"\nreturn'
    [remark] = converted([tile(4)], "transform", matmul(8, 8, 8).replace("return", stop)).remarks
    assert remark.startswith("the script is not verified")


def test_a_script_stays_as_it_is():
    assert converted(script(MATMUL), "transform").strategy == script(MATMUL)


@pytest.mark.parametrize(
    ("steps", "program", "said"),
    [
        (
            "- tile: {sizes: [4]}\n- prefetch: {operands: [0]}",
            matmul(8, 8, 8),
            "3:3: `prefetch` has no",
        ),
        (
            "- decompose\n- fuse: {match: {name: y.sum}, sizes: [1]}",
            example("kernels/softmax", M=4, N=8),
            "is read outside too: MLIR fuses that only on threads",
        ),
        (
            "- tile: {sizes: [2]}",
            generic(["5xf32", "5xf32"], ["4 - i", "i"], "linalg.yield %a : f32", loops="i"),
            "is no plain sum of loops",
        ),
        ("- inline", None, "2:3: `inline` has no counterpart"),
        ("- tile: {sizes: [4], loop: blocks}", None, "`loop: blocks` is not converted"),
        ("- pack: {tiles: [2, 2, 2]}", matmul(8, 8, 8), "MLIR packs only on tensors"),
        ("- lower: {to: library_call}", matmul(8, 8, 8), "no op for `to: library_call`"),
        (
            "- auto",
            None,
            "`auto` cannot be written as a script: what it does depends on the program",
        ),
        (
            "- vectorize: {match: linalg.matmul}",
            None,
            "the size of its vectors depends on the program",
        ),
        ("- vectorize", CONVOLUTION.replace("20", "2"), "MLIR vectorizes no window of several"),
        (
            "- tile: {sizes: [4]}\n- peel\n- generalize: {match: {name: matmul.rest}}",
            matmul(9, 8, 8),
            "4:3: `generalize` cannot be written as a script: a script has no handle for just",
        ),
    ],
)
def test_a_refusal_names_the_step(steps, program, said):
    assert said in refusal(f"steps:\n{steps}", "transform", program)


def test_a_selected_producer_is_fused_and_not_also_tiled():
    program = """!row = tensor<12xf32>
    !rows = tensor<8x12xf32>
    func.func @f(%x: !row, %row: !row, %rows: !rows) -> !rows {
      %e = linalg.exp ins(%x : !row) outs(%row : !row) -> !row
      %b = linalg.broadcast ins(%e : !row) outs(%rows : !rows) dimensions = [0]
      return %b : !rows
    }"""
    steps = [{"fuse": {"match": {"op": ["linalg.exp", "linalg.broadcast"]}, "sizes": [2, 4]}}]
    script = converted(steps, "transform", program).strategy
    assert script.count("tile_using_for") == 2
