import importlib.util

import numpy as np
import pytest

import tilewright
from tests.support import oracle
from tests.support.importing import assert_matches_source, onnx_file, random, refusal
from tilewright import frontends, runtime
from tilewright.frontends import files
from tilewright.frontends.importing import passes
from tilewright.jobs.files import external_data

LAYER = """(float[batch, 6, 4] x) => (float[batch, 5] y, float[batch, 24] flat) {
  size = Shape<end = 1>(x)
  rest = Constant<value_ints = [-1]>()
  shape = Concat<axis = 0>(size, rest)
  flat = Reshape(x, shape)
  [dense] sums = MatMul(flat, "layer/w:0")
  biased = Add(sums, b)
  y = Relu(biased)
}"""
WEIGHTS = {"layer/w:0": random(24, 5), "b": random(5), "unused": random(40)}
EXTERNAL = {"save_as_external_data": True, "location": "data.bin", "size_threshold": 0}


@pytest.mark.parametrize("options", [{}, EXTERNAL])
def test_a_model_with_its_sizes_bound_is_one_static_function(tmp_path, options):
    path = onnx_file(tmp_path, LAYER, WEIGHTS, **options)
    program = frontends.load(path, params={"batch": 3, "other": 1})
    assert (program.input_names, program.output_names) == (("x",), ("y", "flat"))
    assert program.used_params == {"batch"}
    np.testing.assert_equal(dict(program.weights), {"layer/w:0": WEIGHTS["layer/w:0"]})
    text = program.texts[0]
    assert not any(word in text for word in ("?", "cf.assert", "tensor.dim", "xi64"))
    (line,) = (n for n, it in enumerate(text.splitlines(), 1) if "linalg.matmul" in it)
    assert program.sources[line] == "dense"
    assert_matches_source(program, random(3, 6, 4))


def test_a_size_without_a_value_stays_dynamic(tmp_path):
    program = frontends.load(onnx_file(tmp_path, LAYER, WEIGHTS))
    kernel = runtime.build(program.module, weights=program.weights)
    for x in (random(1, 6, 4), random(7, 6, 4)):
        np.testing.assert_allclose(kernel(x)[0], program.source_check([x])[0], atol=1e-5)


@pytest.mark.parametrize(("size", "name"), [("batch", "batch"), ("?", "x_0")])
def test_a_size_without_a_value_gets_a_remark_that_says_how_to_bind_it(tmp_path, size, name):
    path = onnx_file(tmp_path, f"(float[{size},2] x) => (float[{size},2] y) {{y = Neg(x)}}")
    (remark,) = tilewright.compile(path, "steps: []", verify=False).remarks
    assert "one kernel" in remark and f"`-p {name}=N`" in remark
    assert tilewright.transform(path, "steps: []").open_sizes == [name]
    bound = tilewright.transform(path, "steps: []", {name: 3})
    assert not bound.remarks and not bound.open_sizes and "?" not in bound.ir


def test_sizes_can_be_bound_whatever_the_file_calls_them(tmp_path):
    graph = """(float["past + 1", "past - 1", past_1, "2*n"] x, float[?] "input.1")
        => (float[?,?,?,?] y) {y = Mul(x, "input.1")}"""
    path = onnx_file(tmp_path, graph)
    names = tilewright.transform(path, "steps: []").open_sizes
    assert names == ["past_1_", "past_1__", "past_1", "size_2_n", "input_1_0"]
    bound = tilewright.transform(path, "steps: []", dict(zip(names, [2, 3, 4, 5, 5], strict=True)))
    assert "tensor<2x3x4x5xf32>" in bound.ir and not bound.open_sizes


def test_a_converted_model_is_plain_mlir_that_reads_as_the_model(tmp_path):
    path = onnx_file(tmp_path, LAYER.replace("[dense]", '["${a}"]'), WEIGHTS)
    program = frontends.load(path, params={"batch": 2})
    text, weights = program.texts[0], program.weights
    frontends.weights.save(weights, tmp_path / "weights")
    again = frontends.load(text, tmp_path / "weights")
    assert again.digest == program.digest
    assert "${a}" in again.sources.values()
    oracle.assert_accepted(text)


def test_an_import_is_remembered_but_not_its_weights(tmp_path, monkeypatch):
    frontends.load(onnx_file(tmp_path, LAYER, WEIGHTS), params={"batch": 4})
    monkeypatch.setattr(passes, "run", None)
    doubled = WEIGHTS | {"layer/w:0": 2 * WEIGHTS["layer/w:0"]}
    (tmp_path / "other").mkdir()
    program = frontends.load(onnx_file(tmp_path / "other", LAYER, doubled), params={"batch": 4})
    np.testing.assert_array_equal(program.weights["layer/w:0"], doubled["layer/w:0"])
    monkeypatch.undo()
    shifted = onnx_file(tmp_path, LAYER, WEIGHTS | {"b": random(5) + 9})
    assert_matches_source(frontends.load(shifted, params={"batch": 4}), random(4, 6, 4))


ROWS = np.array([[2], [0], [2]])
QUANTIZED = {
    "q": (random(8, 3) * 40).astype(np.int8),
    "u": (random(8, 3) * 40 + 128).astype(np.uint8),
    "s": np.float32([0.5, 0.25, 2]),
    "z": np.uint8([3, 200, 128]),
}
OPS = {
    "a softmax of opset 11": (11, "(float[2,3,4] x) => (float[2,3,4] y) {y = Softmax(x)}"),
    "a scan": (
        21,
        "(float[3,7] x) => (float[3,7] y) {a = Constant<value_int = 1>() y = CumSum(x, a)}",
    ),
    "a dynamic scan": (
        21,
        "(float[3,n] x) => (float[3,n] y) {a = Constant<value_int = 1>() y = CumSum(x, a)}",
    ),
    "a scatter": (
        21,
        '(float[3,4] x) => (float[3,4] y) {y = ScatterND<reduction = "add">(x, rows, x)}',
    ),
    "one over zero": (21, "(float[5] x) => (float[5] y) {r = Relu(x) y = Reciprocal(r)}"),
    "attention": (
        23,
        "(float[1,2,3,4] x) => (float[1,2,3,4] y) {y = Attention<is_causal = 1>(x, x, x)}",
    ),
    "gelu": (21, '(float[99] x) => (float[99] y) {y = Gelu<approximate = "tanh">(x)}'),
    "any": (
        21,
        "(float[5,2] x) => (bool[5,1] y) {r = Relu(x) b = Cast<to = 9>(r)"
        " a = Constant<value_ints = [1]>() y = ReduceMax(b, a)}",
    ),
    "bytes without a sign": (
        21,
        "(float[8,3] x) => (float[8,3] y) {a = Abs(x) k = Constant<value_float = 70.0>()"
        " b = Mul(a, k) c = Cast<to = 2>(b) d = Div(c, z) e = Add(c, d) y = Cast<to = 1>(e)}",
    ),
    "a norm of zeros": (
        21,
        "(float[9,2] x) => (float[9,2] y) {r = Relu(x) y = LpNormalization(r)}",
    ),
    "a vector times matrices": (
        21,
        "(float[2,3,3] x) => (float[2,3] y) {y = MatMul(s, x)}",
    ),
    "QDQ": (
        21,
        "(float[8,3] x) => (float[8,3] y) {a = QuantizeLinear(x, s, z)"
        " b = DequantizeLinear(a, s, z)"
        " c = DequantizeLinear(u, s, z) y = Add(b, c)}",
    ),
    "dynamic quantization": (
        13,
        "(float[2,8] x) => (int32[2,3] y) {a, b, c = DynamicQuantizeLinear(x)"
        " y = MatMulInteger(a, q, c)}",
    ),
    "a branch on a size": (
        21,
        "(float[4] x) => (float[4] y) {n = Size(x) c = Cast<to = 9>(n) y = If(c)"
        " <then_branch = t () => (float[4] a) {a = Exp(x)},"
        " else_branch = e () => (float[4] b) {b = Neg(x)}>}",
    ),
}


@pytest.mark.parametrize("name", OPS)
def test_an_op_computes_what_onnx_runtime_does(tmp_path, name):
    opset, graph = OPS[name]
    program = frontends.load(onnx_file(tmp_path, graph, QUANTIZED | {"rows": ROWS}, opset))
    sizes = graph.partition("[")[2].partition("]")[0].replace("n", "6")
    assert_matches_source(program, random(*map(int, sizes.split(","))))


def test_each_op_that_cannot_be_lowered_is_named_with_its_node(tmp_path):
    graph = """(float[3,3] x) => (float y) {
      fine = Exp(x)
      [coin] a = Bernoulli(fine)
      [volume] y = Det(a)
    }"""
    message = refusal(onnx_file(tmp_path, graph))
    assert "Bernoulli at `coin`" in message
    assert "Det at `volume`" in message
    assert "Exp" not in message


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[4] x) => (float[4] y) {[own] y = my.Op(x)}", "Op at `own`: it is not in"),
        ("(float[4] x) => (float[4] y) {[coin] y = Bernoulli(x)}", "Bernoulli at `coin`"),
        ("(string[4] x) => (string[4] y) {y = Identity(x)}", "needs the type string"),
        ("(float[4] x, float[3] z) => (float[4] y) {[sum] y = Add(x, z)}", "Add at `sum`: Incomp"),
        ("(float[4] x) => (float[4] y) {y = Add(x, nothing)}", "nothing"),
    ],
)
def test_a_model_that_cannot_be_compiled_is_refused(tmp_path, graph, words):
    assert words in refusal(onnx_file(tmp_path, graph))


@pytest.mark.parametrize("size", [-1, 1.5, True, "many"])
def test_a_size_is_a_whole_number(tmp_path, size):
    path = onnx_file(tmp_path, LAYER, WEIGHTS)
    assert "parameter `batch` is" in refusal(path, params={"batch": size})


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    path = onnx_file(tmp_path, LAYER, WEIGHTS)
    data = path.read_bytes()
    for length in range(1, len(data) - 20, 37):
        path.write_bytes(data[:length])
        assert "cut short" in refusal(path)


def test_faults_of_external_data_name_the_tensor(tmp_path, monkeypatch):
    path, data = onnx_file(tmp_path, LAYER, WEIGHTS, **EXTERNAL), tmp_path / "data.bin"
    with monkeypatch.context() as server:
        server.setattr(files, "are_the_callers_own", False)
        assert "send it as `external_data`" in refusal(path)
    data.write_bytes(data.read_bytes()[:100])
    assert "`data.bin` is cut short: `layer/w:0` ends at" in refusal(path)
    data.unlink()
    assert "`layer/w:0` is in the external file `data.bin`, which is missing" in refusal(path)
    path.write_bytes(path.read_bytes().replace(b"data.bin", b"../a.bin"))
    assert "outside the model's folder" in refusal(path)


def test_a_link_may_lead_only_to_where_the_model_itself_lies(tmp_path):
    for name in ("blobs", "snapshot"):
        (tmp_path / name).mkdir()
    blob, path = onnx_file(tmp_path / "blobs", LAYER, WEIGHTS, **EXTERNAL), tmp_path / "snapshot/m"
    path.with_name("data.bin").symlink_to("../blobs/data.bin")
    path.symlink_to(blob)
    assert frontends.load(path).weights and external_data(path)
    blob.replace(path)
    assert "`data.bin` is a link to a file outside the model's folder" in refusal(path)
    with pytest.raises(tilewright.InputError, match="is a link"):
        external_data(path)


def test_a_name_that_is_no_text_is_damage(tmp_path):
    path = onnx_file(tmp_path, LAYER, WEIGHTS)
    path.write_bytes(path.read_bytes().replace(b"layer/", b"lay\xb0r/"))
    assert "a name is not UTF-8" in refusal(path)


def test_an_output_may_be_an_input_and_may_be_listed_twice(tmp_path):
    graph = "(float[4] x) => (float[4] y, float[4] x, float[4] y) {y = Exp(x)}"
    program = frontends.load(onnx_file(tmp_path, graph))
    assert program.output_names == ("y", "x", "y")
    assert_matches_source(program, random(4))


def test_a_model_takes_no_other_weights(tmp_path):
    assert "holds its own weights" in refusal(onnx_file(tmp_path, LAYER, WEIGHTS), WEIGHTS)


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    path = onnx_file(tmp_path, LAYER, WEIGHTS)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install 'tilewright[onnx]'" in refusal(path)


def test_a_misspelled_size_is_answered_with_the_models_own(tmp_path):
    path = onnx_file(tmp_path, LAYER, WEIGHTS)
    with pytest.raises(tilewright.InputError, match=r"`batch_size` is used by.*\n.*`batch`"):
        tilewright.transform(path, "steps: []", {"batch_size": 1})
    assert "?" in tilewright.transform(path, "steps: []").ir
