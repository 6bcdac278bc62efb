import pytest

import tilewright
from tests.support.transforming import refusal, transformed

PROGRAM = """
func.func @first(%a: tensor<4x8xf32>, %b: tensor<8x2xf32>, %x: f32) -> (tensor<4x2xf32>, i32) {
  %e = tensor.empty() : tensor<4x2xf32>
  %fill = linalg.fill {id = "fill", __internal_linalg_transform__ = "A"}
    ins(%x : f32) outs(%e : tensor<4x2xf32>) -> tensor<4x2xf32>
  %c = linalg.matmul {id = "matmul", rank = 2, scale = 0.1 : f32, hot,
    __internal_linalg_transform__ = "B"}
    ins(%a, %b : tensor<4x8xf32>, tensor<8x2xf32>) outs(%fill : tensor<4x2xf32>) -> tensor<4x2xf32>
  %i = arith.fptoui %x {id = "cast"} : f32 to i32
  return %c, %i : tensor<4x2xf32>, i32
}
func.func @second(%i: memref<1x9x2xi32>, %w: memref<3x2x2xi32>, %o: memref<1x4x2xi32>,
    %s: memref<1x4xi32>, %t: memref<1x4xi32>, %n: index) {
  linalg.conv_1d_nwc_wcf {id = "conv", strides = dense<2> : tensor<1xi64>}
    ins(%i, %w : memref<1x9x2xi32>, memref<3x2x2xi32>) outs(%o : memref<1x4x2xi32>)
  scf.for %k = %n to %n step %n {
    linalg.copy {id = "copy"} ins(%s : memref<1x4xi32>) outs(%t : memref<1x4xi32>)
  } {id = "loop"}
  return
}"""


def matched(match):
    """The `id`s of the ops that the filter accepts."""
    strategy = {"steps": [{"mark": {"match": match, "mark": "HIT", "optional": True}}]}
    text = transformed(PROGRAM, strategy | {"keep_markers": True}).ir
    return [line.split('id = "')[1].split('"')[0] for line in text.splitlines() if '"HIT"' in line]


@pytest.mark.parametrize(
    ("match", "wanted"),
    [
        ("linalg.matmul", ["matmul"]),
        (["linalg.fill", "arith.fptoui"], ["fill", "cast"]),
        ("linalg.co*", ["conv", "copy"]),
        ("linalg.*", ["fill", "matmul", "conv", "copy"]),
        ("arith.mulf", []),
        ({"interface": "linalg", "function": "second"}, ["conv", "copy"]),
        ({"interface": "contraction"}, ["matmul"]),
        ({"interface": "convolution"}, ["conv"]),
        ({"interface": "tiling"}, ["fill", "matmul", "conv", "copy"]),
        ({"interface": "loop"}, ["loop"]),
        ({"attributes": {"rank": 2, "scale": 0.1, "hot": True}}, ["matmul"]),
        ({"attributes": {"rank": 3}}, []),
        ({"attributes": {"strides": [2]}}, ["conv"]),
        ({"attributes": {"strides": "dense<2> : tensor<1xi64>"}}, ["conv"]),
        ({"op": "arith.fptoui", "operand_type": "f32"}, ["cast"]),
        ({"op": "arith.fptoui", "operand_type": "i32"}, []),
        ({"operand_type": ["f32", "tensor<4x2xf32>"]}, ["fill"]),
        ({"op": "linalg.*", "operand_type": ["i32", "i32"]}, ["copy"]),
        ({"result_type": "i32"}, ["cast", "conv", "copy"]),
        ({"result_type": "tensor<1x4xi32>"}, ["copy"]),
        ({"body": "elementwise"}, ["fill", "copy"]),
        ({"body": "passthrough"}, ["fill", "copy"]),
        ({"body": {"reduction_position": 0}}, ["matmul", "conv"]),
        ({"body": {"reduction_position": 1}}, []),
        ({"body": {"contraction": ["arith.muli", "arith.addi"]}}, ["conv"]),
        ({"marker": "A"}, ["fill"]),
        ({"marker": "*"}, ["fill", "matmul"]),
        ({"op": "linalg.*", "marker": []}, ["conv", "copy"]),
        ({"op": "linalg.*", "marker": "B", "or_unmarked": True}, ["matmul", "conv", "copy"]),
        ({"interface": "linalg", "nth": [3, 1]}, ["matmul", "copy"]),
    ],
)
def test_filter(match, wanted):
    assert matched(match) == wanted


def test_a_python_predicate():
    step = {"mark": {"match": lambda op: "hot" in op.attributes}}
    assert tilewright.transform(PROGRAM, tilewright.Strategy(steps=[step])).steps[0].matched == 1


@pytest.mark.parametrize(
    ("match", "message"),
    [
        ("linalg.matmull", "no op called `linalg.matmull`\ndid you mean `linalg.matmul`?"),
        ("matmul", "did you mean `linalg.matmul`?"),
        ("{operand_type: f33}", "`f33` is not a type"),
        ("linalg.dot", "the program has 1 `linalg.fill`, 1 `linalg.matmul`"),
        ("{function: frist}", "did you mean `first`?"),
        ("{marker: C}", "the markers in use are: `A`, `B`"),
        ("{op: linalg.fill, nth: 1}", "only 1 pass the other keys"),
        (
            "{op: linalg.fill, result_type: i8}",
            "`result_type` rejects all that pass the other keys",
        ),
    ],
)
def test_a_filter_that_finds_nothing_says_why(match, message):
    diagnostic = refusal(PROGRAM, f"steps:\n  - generalize: {{match: {match}}}")
    assert message in diagnostic.message
    assert (diagnostic.source, diagnostic.line) == ("strategy", 2)


def test_a_misspelt_op_is_an_error_even_where_no_match_is_allowed():
    step = {"generalize": {"match": "linalg.matmull", "optional": True}}
    assert "did you mean" in refusal(PROGRAM, [step]).message
