import re
from pathlib import Path

from tests.support.commands import tilewright
from tests.support.examples import example
from tests.support.small_model import save_model
from tests.support.transforming import transformed

PROGRAM = example("kernels/dense_relu", M=8, K=4, N=8)


def test_it_shows_named_ops_after_any_step(on_server):
    Path("p.mlir").write_text(PROGRAM)
    Path("fusing.yaml").write_text("steps: [{fuse: {match: {name: y}, sizes: [4]}}]")
    Path("s.yaml").write_text("steps: [{use: {strategy: fusing.yaml}}, vectorize]")

    def shown(*options):
        return tilewright("outline", "p.mlir", "-s", "s.yaml", *options, *on_server)

    assert shown("--after", "0").stdout.startswith("linalg.fill -> 8x8  %init\n")
    assert "  linalg.generic 4x8, 8 -> 4x8  %y\n" in shown("--after", "1").stdout
    assert "  vector.transfer_write 4x8  %y\n" in shown().stdout
    assert "from 0 to 2" in shown("--after", "3").stderr


def test_each_kernel_has_its_own_with_the_programs_names():
    text = """!m = tensor<4x4xf32>
    func.func @f(%a: !m) -> !m {
      %first = linalg.matmul ins(%a, %a : !m, !m) outs(%a : !m) -> !m
      %second = linalg.softmax dimension(1) ins(%first : !m) outs(%a : !m) -> !m
      return %second : !m
    }"""
    result = transformed(text, "auto", emit=["outline"])
    assert result.outline.count("@") == len(result.kernels) == 2
    assert "%first" in result.outline and "%second.exp" in result.outline
    assert all(step.outline and "__line" not in step.outline for step in result.steps)


def test_a_kernel_alone_has_the_names_that_it_has_in_the_whole():
    text = """!x = tensor<1x8x6x6xf32>
    !w = tensor<8x8x1x1xf32>
    func.func @f(%x: !x, %w: !w) -> !x {
      %zero = arith.constant 0.0 : f32
      %zeros = linalg.fill ins(%zero : f32) outs(%x : !x) -> !x
      %first = linalg.conv_2d_nchw_fchw ins(%x, %w : !x, !w) outs(%zeros : !x) -> !x
      %second = linalg.conv_2d_nchw_fchw ins(%first, %w : !x, !w) outs(%zeros : !x) -> !x
      return %second : !x
    }"""
    whole = transformed(text, "auto", emit=["outline"])
    last = whole.kernels[-1].name
    alone = transformed(text, "auto", kernel=last, emit=["outline"])
    names = re.findall(r"%\S+", alone.input_outline)
    assert len(set(names)) == len(names) > 1
    for outline in (alone.input_outline, whole.outline):
        assert set(re.findall(r"%second\w*$", outline, re.MULTILINE)) == {
            "%second",
            "%second_generic",
        }


def test_a_model_gets_no_remark_about_ir_that_is_not_shown():
    save_model("m.onnx")
    assert "returned IR" in tilewright("transform", "m.onnx", "-p", "batch=2").stderr
    assert "returned IR" not in tilewright("outline", "m.onnx", "-p", "batch=2").stderr
