import itertools

import numpy as np
import pytest

from tests.support.kernels import assert_faults, kernel_of

TEXT = """
!m = memref<?x?xELEMENT, strided<[?, ?], offset: ?>>
func.func private @tilewright_gemm_ELEMENT(!m, !m, !m)
func.func @f(%a: !m, %b: !m, %c: !m) {
  call @tilewright_gemm_ELEMENT(%a, %b, %c) : (!m, !m, !m) -> () // faults
  return
}"""
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda matrix: np.pad(matrix, 1)[1:-1, 1:-1],
    lambda matrix: np.repeat(matrix[::-1], 2, axis=1)[::-1, ::2],
]


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_adds_the_product_for_any_strides(element, dtype, capfd):
    text = TEXT.replace("ELEMENT", element)
    kernel, random = kernel_of(text), np.random.default_rng(0)
    shapes = [(3, 4, 5), (1, 4, 1), (3, 1, 5), (3, 0, 5), (0, 4, 5)]
    for (m, k, n), layouts in itertools.product(shapes, itertools.product(LAYOUTS, repeat=3)):
        matrices = (random.integers(-4, 5, s).astype(dtype) for s in ((m, k), (k, n), (m, n)))
        a, b, c = (layout(matrix) for layout, matrix in zip(layouts, matrices, strict=True))
        expected = c + a @ b
        kernel.loaded(a, b, c)  # numba would compile a call for each mix of layouts.
        np.testing.assert_array_equal(c, expected)
    assert tuple(capfd.readouterr()) == ("", ""), "BLAS complained of a parameter"
    a, c = np.ones((2, 3), dtype), np.ones((2, 3), dtype)
    assert_faults(text, lambda: kernel(a, a, c), "sizes 3 and 2 for k")
