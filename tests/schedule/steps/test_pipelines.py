"""`fuse` and `inline` on stages that read each other through windows."""

import re

import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.transforming import refusal, remarks, transformed

LARGE_BLUR = example("pipelines/blur")
SMALL = {"1538": "14", "1536": "12", "2562": "22", "2560": "20"}
BLUR = re.sub("|".join(SMALL), lambda size: SMALL[size[0]], LARGE_BLUR)
TWO_MAPS = """func.func @f(%a: tensor<10x8xf32>) -> tensor<8x8xf32> {
  %e = tensor.empty() : tensor<10x8xf32>
  %p = linalg.exp ins(%a : tensor<10x8xf32>) outs(%e : tensor<10x8xf32>) -> tensor<10x8xf32>
  %o = tensor.empty() : tensor<8x8xf32>
  %r = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(y, x) -> (y + 1, x)>, affine_map<(y, x) -> (y + 2, x)>,
      affine_map<(y, x) -> (y, x)>]}
      ins(%p, %p : tensor<10x8xf32>, tensor<10x8xf32>) outs(%o : tensor<8x8xf32>) {
  ^bb0(%u: f32, %v: f32, %out: f32):
    %s = arith.subf %u, %v : f32
    linalg.yield %s : f32
  } -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}"""
PADDED = """!m = tensor<8x8xf32>
func.func @f(%a: !m, %k: tensor<3x3xf32>, %start: !m) -> !m {
  %one = arith.constant 1.0 : f32
  %e = tensor.empty() : !m
  %first = linalg.abs ins(%a : !m) outs(%e : !m) -> !m
  %p = tensor.pad %first low[1, 1] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %one : f32
  } : !m to tensor<10x10xf32>
  %r = linalg.conv_2d ins(%p, %k : tensor<10x10xf32>, tensor<3x3xf32>) outs(%start : !m) -> !m
  return %r : !m
}"""


def fusing(name, **keys):
    return [{"fuse": {"match": {"name": name}, **keys}}]


@pytest.mark.parametrize(
    ("program", "steps", "tile"),
    [
        (BLUR, fusing("blur_y", sizes=[4, 10]), "memref.alloc 6x10"),
        (TWO_MAPS, fusing("r", sizes=[4, 4]), "linalg.exp 5x4 -> 5x4"),
        (PADDED, fusing("r", sizes=[2], operands=[0]), "  linalg.abs ≤4x8 -> ≤4x8"),
    ],
    ids=["slices", "maps", "padding"],
)
def test_a_producer_computes_just_what_a_tile_reads(program, steps, tile):
    assert tile in outline(check(program, steps).ir)


@pytest.mark.parametrize(("rows", "kept"), [(1, 4), (3, 8)])
def test_a_window_slides_in_a_few_rows(rows, kept):
    result = check(BLUR, fusing("blur_y", sizes=[rows], store_at=0))
    assert f"memref.alloc {kept}x" in outline(result.ir)


def test_nothing_slides_along_a_loop_without_a_window():
    assert "share no rows" in refusal(BLUR, fusing("blur_y", sizes=[1, 4], store_at=1)).message


def test_a_fuse_that_fuses_nothing_says_what_would():
    fault = refusal(BLUR, fusing("blur_y", sizes=[4], producers="linalg.fill"))
    assert "write `producers: {name: [blur_x]}`" in fault.message


def test_an_inlined_stage_is_not_stored():
    result = check(BLUR, [{"inline": {"match": {"name": "blur_x"}}}])
    assert outline(result.ir) == "linalg.generic 9 of 12x20 -> 12x20"
    fault = refusal(PADDED, [{"inline": {"match": {"name": "first"}}}])
    assert "goes to tensor.pad" in fault.message


@pytest.mark.parametrize(("keys", "count"), [({}, 1), ({"store_at": 0}, 0)])
def test_advice_names_what_tiles_compute_again(keys, count):
    advice = check(BLUR, fusing("blur_y", sizes=[1], **keys)).advice
    found = [it.message for it in advice if it.kind == "recomputation"]
    assert len(found) == count
    assert all("(%blur_x) is computed 3 times over" in it and "store_at: 0" in it for it in found)


@pytest.mark.parametrize(
    "program", [LARGE_BLUR, example("pytorch/transformer_block")], ids=["blur", "block"]
)
def test_autos_steps_are_posted_again_without_a_remark(program):
    result = transformed(program, "auto")
    again = transformed(program, result.strategy)
    assert (again.ir, remarks(again)) == (result.ir, "")
    assert ("prefetch" in result.strategy) == (program == LARGE_BLUR)


@pytest.mark.parametrize(
    ("target", "sizes"), [("skylake-avx512", "[1, 128]"), ("znver5", "[8, 32]")]
)
def test_stages_take_turns_within_a_row_and_prefetch_both_images(target, sizes):
    result = transformed(LARGE_BLUR, "auto", target=target)
    assert f"sizes: {sizes}" in result.strategy
    assert sorted(re.findall(r"memref.prefetch .*, (read|write),", result.ir)) == ["read", "write"]


@pytest.mark.parametrize(
    ("target", "threads", "is_sliding"), [("x86-64-v3", 2, False), ("skylake-avx512", 1, True)]
)
def test_a_large_blur_with_edges_is_right_in_registers_and_sliding(target, threads, is_sliding):
    uneven = {"1538": "1029", "1536": "1027", "2562": "1037", "2560": "1035"}
    program = re.sub("|".join(uneven), lambda size: uneven[size[0]], LARGE_BLUR)
    result = check(program, "auto", target=target, threads=threads)
    assert "memref.prefetch" in result.ir
    assert ("store_at" in result.strategy) == is_sliding
