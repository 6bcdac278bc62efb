import ml_dtypes
import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.importing import compiled, random
from tests.support.reading import fault, function
from tilewright.errors import VerificationError
from tilewright.frontends.expansion import small_numbers
from tilewright.ir.declared import SMALL_FLOATS


def mapped(name, source, target, size="?"):
    return f"""func.func @f(%x: tensor<{size}x{source}>) -> tensor<{size}x{target}> {{
      %y = {name} %x : tensor<{size}x{source}> to tensor<{size}x{target}>
      return %y : tensor<{size}x{target}>
    }}"""


@pytest.mark.parametrize("name", ["f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f4E2M1FN"])
def test_a_small_float_is_read_and_rounded_as_numpy_does(name):
    dtype = SMALL_FLOATS[name]
    every = np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
    wide = every.astype(np.float32)
    np.testing.assert_array_equal(compiled(mapped("arith.extf", name, "f32"))(every), wide)
    ordered = np.unique(wide[np.isfinite(wide)])
    ties = (ordered[1:] + ordered[:-1]) / 2
    numbers = np.concatenate([ordered, ties, np.nextafter(ties, 9e9), ordered * 1.1, [np.inf]])
    numbers = numbers.astype(np.float32)
    rounded = compiled(mapped("arith.truncf", "f32", name))(numbers)
    assert rounded.dtype == dtype
    np.testing.assert_array_equal(rounded.astype("f4"), numbers.astype(dtype).astype("f4"))


FOUR_BITS = """func.func @f(%a: tensor<5x16xi4>, %c: tensor<5x3xi32>) -> (tensor<5x3xi32>, tensor<5x16xi4>) {
  %w = arith.constant dense_resource<w> : tensor<16x3xi4>
  %k = arith.constant dense<-3> : tensor<5x16xi4>
  %p = linalg.matmul ins(%a, %w : tensor<5x16xi4>, tensor<16x3xi4>) outs(%c : tensor<5x3xi32>) -> tensor<5x3xi32>
  %s = arith.muli %a, %k : tensor<5x16xi4>
  %m = arith.maxui %s, %a : tensor<5x16xi4>
  return %p, %m : tensor<5x3xi32>, tensor<5x16xi4>
}"""  # noqa: E501


def test_four_bits_wrap_and_extend_and_may_be_weights():
    a, w = ((random(*shape) * 4).astype(int).astype(ml_dtypes.int4) for shape in ((5, 16), (16, 3)))
    kernel = compiled(FOUR_BITS, weights={"w": w})
    sums, largest = kernel(a, np.zeros((5, 3), np.int32))
    a, w = a.astype(int), w.astype(int)
    np.testing.assert_array_equal(sums, a @ w)
    np.testing.assert_array_equal(largest.astype(int) % 16, np.maximum(a * -3 % 16, a % 16))


UNSIGNED = """func.func @f(%x: memref<4xui8>, %n: ui32) -> (tensor<2xui16>, ui32) {
  %c = arith.constant dense<[65535, 7]> : tensor<2xui16>
  %two = arith.constant 2 : i8
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : memref<4xui8>) {
  ^bb0(%a: ui8):
    %bits = builtin.unrealized_conversion_cast %a : ui8 to i8
    %half = arith.divui %bits, %two : i8
    %b = builtin.unrealized_conversion_cast %half : i8 to ui8
    linalg.yield %b : ui8
  }
  return %c, %n : tensor<2xui16>, ui32
}"""


def test_a_kernel_takes_and_returns_the_types_that_are_declared():
    kernel, x = tilewright.compile(UNSIGNED), np.uint8([255, 128, 3, 0])
    table, number = kernel(x, 2**32 - 1)
    assert (x.tolist(), table.tolist(), table.dtype) == ([127, 64, 1, 0], [65535, 7], np.uint16)
    assert number == 2**32 - 1
    with pytest.raises(tilewright.InputError, match="argument 0 must be a 1-D array of uint8"):
        kernel(x.view(np.int8), 1)


COMPLEX = """!m = tensor<?x6xcomplex<f32>>
!w = tensor<6x6xcomplex<f32>>
func.func private @conjugate(%z: complex<f32>) -> complex<f32> {
  %c = complex.conj %z : complex<f32>
  return %c : complex<f32>
}
func.func @f(%a: !m, %z: complex<f32>, %out: memref<2xcomplex<f32>>) -> (!m, f32) {
  %w = arith.constant dense_resource<w> : !w
  %k = arith.constant dense<[(1.0, 2.0), (3.0, -4.0)]> : tensor<2xcomplex<f32>>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %r:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%x = %a, %s = %z) -> (!m, complex<f32>) {
    %y = linalg.matmul ins(%x, %w : !m, !w) outs(%x : !m) -> !m
    %e = tensor.extract %k[%i] : tensor<2xcomplex<f32>>
    %q = complex.div %s, %e : complex<f32>
    %t = func.call @conjugate(%q) : (complex<f32>) -> complex<f32>
    memref.store %t, %out[%i] : memref<2xcomplex<f32>>
    scf.yield %y, %t : !m, complex<f32>
  }
  %size = complex.abs %r#1 : complex<f32>
  return %r#0, %size : !m, f32
}"""


def test_complex_numbers_pass_through_products_loops_calls_and_memory():
    a, w = (random(n, 12).view(np.complex64) for n in (3, 6))
    out, step = np.zeros(2, np.complex64), w + np.eye(6)
    product, size = compiled(COMPLEX, weights={"w": w})(a, 2 + 1j, out)
    first = np.conj((2 + 1j) / (1 + 2j))
    np.testing.assert_allclose(out, [first, np.conj(first / (3 - 4j))], rtol=1e-6)
    np.testing.assert_allclose(product, a @ step @ step, rtol=1e-4)
    assert size == pytest.approx(abs(out[1]))


def test_a_faulty_rewrite_of_a_type_does_not_pass(monkeypatch):
    monkeypatch.setattr(small_numbers, "decode_integer", lambda byte, *_, **__: byte)
    with pytest.raises(VerificationError, match="rewritten wrongly"):
        check(mapped("arith.extsi", "i4", "i32", 23))


@pytest.mark.parametrize(
    ("body", "arguments", "words"),
    [
        ("%y = math.ctlz %x : i4", "%x: i4", "cannot work on i4"),
        ("", "%x: vector<8xi4>", "vector<8xi4>"),
        ("", "%x: memref<4xcomplex<f32>, strided<[2]>>", "the default layout"),
        ("", "%x: complex<f16>", "not supported"),
    ],
)
def test_what_has_no_plain_form_is_refused(body, arguments, words):
    assert words in fault(function(body, arguments)).message
