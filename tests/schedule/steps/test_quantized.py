"""Zero points, bytes stored as i16, and weights that stay narrow."""

import re

import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.transforming import refusal

MATMUL = """func.func @f(%a: KIND<ROWSx20xi8>, %b: KIND<20x33xi8>, %c: KIND<ROWSx33xi32>, %p: i32)
    RESULT {
  %q = arith.constant -3 : i32
  NAME linalg.quantized_matmul ins(%a, %b, %p, %q : KIND<ROWSx20xi8>, KIND<20x33xi8>, i32, i32)
      outs(%c : KIND<ROWSx33xi32>) RESULT
  return RETURNED
}"""
CONVOLUTION = """func.func @f(%x: memref<1x7x7x4xi8>, %w: memref<3x3x4x5xi8>,
    %y: memref<1x3x3x5xi32>, %p: i32, %q: i32) {
  linalg.conv_2d_nhwc_hwcf_q {strides = dense<2> : vector<2xi64>}
      ins(%x, %w, %p, %q : memref<1x7x7x4xi8>, memref<3x3x4x5xi8>, i32, i32)
      outs(%y : memref<1x3x3x5xi32>)
  return
}"""
NIBBLES = """func.func @f(%w: memref<3xHALFxi8>, %s: memref<3xGROUPSxf32>, %x: memref<2xDEPTHxf32>,
    %y: memref<2x3xf32>) {
  linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
      affine_map<(m, n, k) -> (n, k floordiv 2)>, affine_map<(m, n, k) -> (n, k floordiv 8)>,
      affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (m, n)>]}
      ins(%w, %s, %x : memref<3xHALFxi8>, memref<3xGROUPSxf32>, memref<2xDEPTHxf32>)
      outs(%y : memref<2x3xf32>) {
  ^bb0(%byte: i8, %scale: f32, %term: f32, %sum: f32):
    %0 = arith.sitofp %byte : i8 to f32
    %1 = arith.mulf %0, %scale : f32
    %2 = arith.mulf %1, %term : f32
    %3 = arith.addf %sum, %2 : f32
    linalg.yield %3 : f32
  }
  return
}"""
DEQUANTIZED = """func.func @f(%x: tensor<ROWSx128xf32>) -> tensor<ROWSx160xf32> {
  %w = arith.constant dense_resource<w> : tensor<128x160xi8>
  %s = arith.constant dense_resource<s> : tensor<160xf32>
  %e = tensor.empty() : tensor<128x160xf32>
  %wide = arith.sitofp %w : tensor<128x160xi8> to tensor<128x160xf32>
  %scales = linalg.broadcast ins(%s : tensor<160xf32>)
      outs(%e : tensor<128x160xf32>) dimensions = [0]
  %b = arith.mulf %wide, %scales : tensor<128x160xf32>
  %c = arith.constant dense<0.0> : tensor<ROWSx160xf32>
  %y = linalg.matmul ins(%x, %b : tensor<ROWSx128xf32>, tensor<128x160xf32>)
      outs(%c : tensor<ROWSx160xf32>) -> tensor<ROWSx160xf32>
  return %y : tensor<ROWSx160xf32>
}"""


def filled(text, **words):
    for word, value in words.items():
        text = text.replace(word, str(value))
    return text


def quantized_matmul(kind="tensor", rows=18):
    words = {"NAME": "%y =", "RESULT": "-> KIND<ROWSx33xi32>", "RETURNED": "%y : KIND<ROWSx33xi32>"}
    words = words if kind == "tensor" else dict.fromkeys(words, "")
    return filled(MATMUL, **words, KIND=kind, ROWS=rows)


@pytest.mark.parametrize(
    "program", [quantized_matmul(), quantized_matmul("memref", "?"), CONVOLUTION]
)
def test_zero_points_are_decomposed_exactly(program):
    result = check(program, ["decompose"])
    assert not re.search(r"linalg\.\w*(quantized_matmul|_q) ", result.ir)
    assert result.verification.max_abs_error == 0


@pytest.mark.parametrize(
    ("target", "instruction"), [("haswell", "vpmaddwd"), ("cascadelake", "vpdpbusd")]
)
def test_auto_gives_a_quantized_matmul_dot_products(target, instruction):
    result = check(quantized_matmul(), "auto", target=target, emit=["asm"])
    assert instruction in result.asm
    assert ("widen: true" in result.strategy) == (target == "haswell")


@pytest.mark.parametrize("operands", [[0], [0, 1]])
def test_unsigned_bytes_keep_their_values_as_i16(operands):
    program = """func.func @f(%a: memref<3x6xi8>, %b: memref<6x9xi8>, %c: memref<3x9xi32>) {
      linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
          ins(%a, %b : memref<3x6xi8>, memref<6x9xi8>) outs(%c : memref<3x9xi32>)
      return
    }"""
    widen = {"promote": {"operands": operands, "widen": True}}
    assert "xi16>" in check(program, [widen, {"tile": {"sizes": [2, 8, 4]}}, "vectorize"]).ir
    assert "i8 inputs alone" in refusal(program, [{"promote": {"widen": True}}]).message


@pytest.mark.parametrize(("depth", "tile"), [(32, [2, 2, 16]), (32, [1, 1, 4]), (24, [1, 3, 16])])
def test_elements_that_a_run_of_lanes_shares(depth, tile):
    program = filled(NIBBLES, DEPTH=depth, HALF=depth // 2, GROUPS=depth // 8)
    result = check(program, [{"tile": {"sizes": tile}}, {"vectorize": {"along": 2}}])
    assert (f"{tile[2] // 2}x2xi8>" in result.ir) == (depth % tile[2] == 0)


@pytest.mark.parametrize("rows", [1, 8])
def test_weights_stay_narrow_for_few_rows(rows):
    random = np.random.default_rng(0)
    weights = {"w": random.integers(-128, 128, (128, 160), "i1"), "s": random.random(160, "f4")}
    kernel = tilewright.compile(filled(DEQUANTIZED, ROWS=rows), weights=weights)
    assert [it.calls for it in kernel.kernels] == ([1] if rows == 1 else [1, 0])
    assert ("inline" in kernel.kernels[0].strategy) == (rows == 1)
