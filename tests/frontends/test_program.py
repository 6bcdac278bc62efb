import pytest
from iree.compiler import ir

from tilewright import InputError, frontends
from tilewright.ir.context import new_context
from tilewright.ir.printing import print_module

NAMED = """#file = loc("model.py":7:3)
#relu = loc("/layer.0/Relu"(#file))
func.func @f(%a: tensor<4xf32> {tilewright.name = "x"} loc(unknown))
    -> (tensor<4xf32> {tilewright.name = "y"}) {
  %e = tensor.empty() : tensor<4xf32> loc(#file)
  %r = linalg.map ins(%a : tensor<4xf32>) outs(%e : tensor<4xf32>) (%x: f32, %y: f32) {
    linalg.yield %x : f32
  } loc(#relu)
  %s = linalg.exp ins(%r : tensor<4xf32>)
    outs(%e : tensor<4xf32>) -> tensor<4xf32> loc("caf\\C3\\A9")
  return %s : tensor<4xf32> loc(unknown)
}"""


def test_locations_name_the_sources_of_lines():
    op_and_its_body = dict.fromkeys([6, 7], "/layer.0/Relu")
    assert frontends.load(NAMED).sources == {5: "model.py:7", **op_and_its_body, 9: "café"}


def test_inputs_and_outputs_have_the_names_that_the_text_gives_them():
    program = frontends.load(NAMED)
    assert (program.input_names, program.output_names) == (("x",), ("y",))
    assert frontends.load("func.func @f(%a: f32) { return }").input_names == ()


def test_a_file_is_read_as_its_text(tmp_path):
    (path := tmp_path / "blob").write_text("\ufeff" + NAMED)
    assert frontends.load(path).digest == frontends.load(NAMED).digest


def test_bytecode_is_read_as_its_text(tmp_path):
    with (path := tmp_path / "blob").open("wb") as stream:
        ir.Module.parse(NAMED, new_context()).operation.write_bytecode(stream)
    program = frontends.load(path)
    assert print_module(program.module) == print_module(frontends.load(NAMED).module)
    assert "/layer.0/Relu" in program.sources.values()
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match="this bytecode cannot be read"):
        frontends.load(path)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"", "nothing but zero bytes"),
    ],
)
def test_a_file_that_holds_no_program_is_refused_by_its_start(tmp_path, start, words):
    with (path := tmp_path / "model.onnx").open("wb") as stream:
        stream.write(start)
        stream.truncate(1 << 30)
    with pytest.raises(InputError, match=words):
        frontends.load(path)
