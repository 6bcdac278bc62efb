"""The syntax of 2021."""

import numpy as np
import pytest

from tests.support import oracle
from tests.support.evaluating import evaluate, numbers
from tests.support.examples import EXAMPLES, example
from tests.support.reading import fault, function, ops_named, printed
from tilewright.frontends.text import read
from tilewright.ir.edit import walk
from tilewright.ir.tags import position, tag_of

SIZES = {"M": 2, "K": 3, "N": 4, "ITERS": 1}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("classic/*.mlir")), ids=lambda p: p.stem)
def test_classic_programs_become_mlir_22_and_keep_their_lines(path):
    text = path.read_text()
    module = read(text, SIZES).module
    for op in walk(module.operation):
        if name := tag_of(op).written_name:
            line, column = position(op)
            assert text.splitlines()[line - 1][column - 1 :].startswith(name)
    oracle.assert_accepted(printed(text, SIZES))


def test_an_error_after_a_rewritten_op_keeps_its_line():
    found = fault(example("classic/conv").replace("  return", "  %x = addf %y, %y : f32\n  return"))
    assert (found.line, found.column) == (5, 13)


@pytest.mark.parametrize("operands", ["(%m, %v) : !m, f32", "(%v, %m) : f32, !m"])
def test_fill_takes_both_orders(operands):
    text = "!m = type memref<4xf32>\n" + function(f"linalg.fill{operands}", "%m: !m, %v: f32")
    assert "linalg.fill ins(%arg1 : f32) outs(%arg0 : memref<4xf32>)" in printed(text)


def test_what_only_looks_old_stays():
    text = """// func @old() { %a = addf }
    func.func @func(%load: f32, %call: i1) -> f32 attributes {note = "func @f %x = addf", store} {
      %constant = arith.addf %load, %load : f32
      cf.assert %call, "linalg.fill(%a, %b) type loc(x)"
      return %constant : f32
    }"""
    result = printed(text)
    for kept in (
        'note = "func @f %x = addf", store',
        '"linalg.fill(%a, %b) type loc(x)"',
        "@func(",
    ):
        assert kept in result


def test_copy_permutes_both_sides():
    text = function(
        """linalg.copy(%a, %b) {inputPermutation = affine_map<(i, j, k) -> (j, k, i)>,
          outputPermutation = affine_map<(i, j, k) -> (i, k, j)>}
          : memref<3x4x2xf32>, memref<2x4x3xf32>""",
        "%a: memref<3x4x2xf32>, %b: memref<2x4x3xf32>",
    )
    a, b = numbers(3, 4, 2), numbers(2, 4, 3)
    evaluate(text, a, b)
    np.testing.assert_array_equal(b, np.einsum("jki->ikj", a))


def convolution(attributes):
    types = "memref<3x2x4xf32>, memref<1x9x2xf32>, memref<1x4x4xf32>"
    arguments = ", ".join(f"%{n}: {t}" for n, t in zip("fio", types.split(", "), strict=True))
    return function(f"linalg.conv(%f, %i, %o) {{{attributes}}} : {types}", arguments)


def test_conv_with_strides_dilations_and_padding():
    text = convolution("strides = [2], dilations = [2], padding = dense<1> : tensor<1x2xi64>")
    window, image, output = numbers(3, 2, 4), numbers(1, 9, 2), numbers(1, 4, 4)
    padded = np.pad(image, [(0, 0), (1, 1), (0, 0)])
    expected = output + sum(padded[:, 2 * k : 2 * k + 7 : 2] @ window[k] for k in range(3))
    evaluate(text, window, image, output)
    np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ("strides = [1, 1]", "`strides` does not fit"),
        ("dilations = [0]", "`dilations` does not fit"),
        ("padding = 1", "`padding` does not fit"),
        ("strides = [9]", "'linalg.conv' op inferred"),
    ],
)
def test_a_conv_that_does_not_fit_is_refused(attributes, cause):
    found = fault(convolution(attributes))
    assert found.line == 2
    assert cause in found.message


def test_indexed_generic():
    x, y = numbers(37, 53), np.ones((37, 53), np.float32)
    evaluate(example("classic/indexed_generic"), x, y)
    np.testing.assert_array_equal(y, np.tril(x))


def test_transposed_matmul_answers_to_its_name():
    text = function(
        "linalg.matmul_transpose_b ins(%a, %b : !a, !b) outs(%c : !c)", "%a: !a, %b: !b, %c: !c"
    )
    text = "!a = memref<2x3xf32> !b = memref<4x3xf32> !c = memref<2x4xf32>\n" + text
    module = read(text, {}).module
    (op,) = ops_named(module, "linalg.matmul")
    assert tag_of(op).written_name == "linalg.matmul_transpose_b"
    a, b, c = numbers(2, 3), numbers(4, 3), np.zeros((2, 4), np.float32)
    evaluate(text, a, b, c)
    np.testing.assert_array_equal(c, a @ b.T)


def test_old_tensors_layouts_and_runner_functions():
    result = printed("""
    func private @print_memref_f32(memref<*xf32>)
    func @f(%m: memref<4xf32, offset: ?, strides: [2]>, %n: index, %v: f32) {
      %t = linalg.init_tensor [%n, 4] : tensor<?x4xf32>
      %u = linalg.fill(%v, %t) : f32, tensor<?x4xf32> -> tensor<?x4xf32>
      %d = dim %u, %n : tensor<?x4xf32>
      %any = memref_cast %m : memref<4xf32, offset: ?, strides: [2]> to memref<*xf32>
      call @print_memref_f32(%any) : (memref<*xf32>) -> ()
      return
    }""")
    for new in ("strided<[2], offset: ?>", "tensor.empty(", "tensor.dim", "call @printMemrefF32"):
        assert new in result
