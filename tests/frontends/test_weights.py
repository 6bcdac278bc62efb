import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import tilewright
from tests.support import constants
from tilewright import InputError, frontends, runtime
from tilewright.frontends import weights
from tilewright.ir.constants import to_numpy
from tilewright.ir.edit import walk
from tilewright.ir.printing import print_module
from tilewright.verify.original import Original
from tilewright.verify.verifier import Verifier
from tilewright.verify.widening import widened, widened_weights

DTYPES = {"f32": np.float32, "bf16": ml_dtypes.bfloat16, "i64": np.int64, "i1": np.bool_}
W = np.arange(12, dtype=np.float32).reshape(3, 4)


def returning(attribute, type_="tensor<3x4xf32>"):
    return f"""func.func @f() -> {type_} {{
      %w = arith.constant {attribute} : {type_}
      return %w : {type_}
    }}"""


def refusal(text, given):
    with pytest.raises(InputError) as caught:
        frontends.load(text, given)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize("element", DTYPES)
@pytest.mark.parametrize("name", ["w", "layer.0.f32", '/a b>"é'])
def test_a_weight_of_a_file_reaches_the_kernel_and_the_reference(tmp_path, element, name):
    array, path = W.astype(DTYPES[element]), tmp_path / "w"
    weights.save({"odd": np.ones(3, np.int8), name: array}, path)
    key = name.replace('"', "\\22")
    program = frontends.load(returning(f'dense_resource<"{key}">', f"tensor<3x4x{element}>"), path)
    assert list(program.weights) == [name]
    kernel = runtime.build(program.module, weights=program.weights)
    np.testing.assert_array_equal(kernel(), array)
    verifier = Verifier(Original(program.as_written(), None, 1, program.weights), {})
    assert verifier.verify(program.module, kernel)[0].status == "passed"
    wide = runtime.build(widened(program.module), weights=widened_weights(program.weights))
    np.testing.assert_array_equal(wide(), array.astype(np.float64))


def test_a_kernel_reads_a_weight_where_it_lies_and_the_file_never_changes(tmp_path):
    safetensors.numpy.save_file({"w": W}, path := tmp_path / "w", metadata={"format": "pt"})
    program = frontends.load(returning("dense_resource<w>"), path)
    kernel = runtime.build(program.module, weights=program.weights)
    assert not program.weights["w"].flags.owndata
    program.weights["w"][0, 0] = 99
    assert kernel()[0, 0] == 99
    np.testing.assert_array_equal(safetensors.numpy.load_file(path)["w"], W)


def test_saved_weights_are_safetensors(tmp_path):
    arrays = {"b": W > 3, "t": W.T, "scalar": np.array(2.5), "none": np.zeros((0, 2), np.int16)}
    weights.save(arrays, path := tmp_path / "w")
    np.testing.assert_equal(safetensors.numpy.load_file(path), arrays)
    np.testing.assert_equal(dict(weights.load(path)), arrays)


def test_a_callers_arrays_may_have_any_layout_and_change_later():
    given = np.asfortranarray(W).astype(">f4")
    program = frontends.load(returning("dense_resource<w>"), {"w": given, "unused": None})
    given[:] = 0
    np.testing.assert_array_equal(runtime.build(program.module, weights=program.weights)(), W)


def test_a_global_that_changes_leaves_its_weight_alone():
    text = """memref.global @g : memref<3x4xf32> = dense_resource<w>
    func.func @f() -> f32 {
      %g = memref.get_global @g : memref<3x4xf32>
      %i = arith.constant 1 : index
      %x = memref.load %g[%i, %i] : memref<3x4xf32>
      %y = arith.addf %x, %x : f32
      memref.store %y, %g[%i, %i] : memref<3x4xf32>
      return %y : f32
    }"""
    program = frontends.load(text, {"w": W})
    kernel = runtime.build(program.module, weights=program.weights)
    Verifier(Original(program.module, None, 1, program.weights), {}).verify(program.module, kernel)
    assert (kernel(), kernel()) == (10, 20)
    np.testing.assert_array_equal(program.weights["w"], W)


@pytest.mark.parametrize("element", DTYPES)
@pytest.mark.parametrize("form", ["hex", "resource"])
@pytest.mark.parametrize("size", [1, 9, 70_000])
def test_only_large_constants_of_the_text_become_weights(element, form, size):
    array = (np.arange(size) % 3).astype(DTYPES[element])
    text = returning(constants.attribute(form, array, "w"), f"tensor<{size}x{element}>")
    program = frontends.load(text + constants.resources({"w": array} if form == "resource" else {}))
    printed = print_module(program.module)
    assert len(printed) < 1000
    assert ("dense_resource" in printed) == bool(program.weights) == (size == 70_000)
    again = frontends.load(printed, program.weights)
    (op,) = [op for op in walk(again.module.operation) if op.name == "arith.constant"]
    np.testing.assert_array_equal(to_numpy(op.attributes["value"], again.weights), array)


def test_a_large_constant_is_compiled_verified_and_not_printed():
    array = np.random.default_rng(0).standard_normal(20_000).astype(np.float32)
    kernel = tilewright.compile(
        returning(constants.attribute("hex", array, ""), "tensor<20000xf32>")
    )
    np.testing.assert_array_equal(kernel(), array)
    assert len(kernel.ir) < 2000


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (None, "`bias` is missing\ngive its safetensors file"),
        ({"biass": W}, "`bias` is missing\ndid you mean `biass`?"),
        ({"bias": W.T}, "`bias` has the shape [4, 3], but the program needs tensor<3x4xf32>"),
        ({"bias": W.astype(np.float64)}, "`bias` is float64, but the program needs"),
    ],
)
def test_a_weight_that_does_not_fit_is_named_at_its_line(given, words):
    found = refusal(returning("dense_resource<bias>"), given)
    assert words in found.message
    assert found.line == 2


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-1], "cut short: `bias` ends at byte"),
        (lambda data: data[:20], "cut short within its list"),
        (lambda data: b"", "no safetensors file"),
        (lambda data: b"PK\3\4" + data, "no safetensors file"),
        (lambda data: data.replace(b"[3, 4]", b"[3, 5]"), "48 bytes for `bias`"),
        (lambda data: data.replace(b"[3, 4]", b"[3,-4]"), "damaged entry for `bias`"),
        (lambda data: data.replace(b"F32", b"C32"), "holds `bias` as C32"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, damage, words):
    weights.save({"bias": W}, path := tmp_path / "w")
    path.write_bytes(damage(path.read_bytes()))
    assert words in refusal(returning("dense_resource<bias>"), path).message


def test_a_short_resource_in_the_text_is_named():
    text = returning("dense_resource<bias>") + constants.resources({"bias": W[:2]})
    assert "`bias` needs 48 bytes, but the text holds 32" in refusal(text, None).message


def test_the_digest_follows_the_text_the_parameters_and_the_data():
    def digest(array=W, text="", **params):
        program = returning("dense_resource<w>", "tensor<3x${N}xf32>") + text
        return frontends.load(program, {"w": array}, {"N": 4} | params).digest

    assert digest() == digest(W.copy(), unused=1)
    assert len({digest(), digest(W + 1), digest(text=" "), digest(W[:, :2], N=2)}) == 4
