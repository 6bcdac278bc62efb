import pytest

from tests.support.checking import check
from tests.support.transforming import generic, matmul, refusal

PRODUCT = "%p = arith.mulf %a, %b : f32\n%s = arith.addf %c, %p : f32\nlinalg.yield %s : f32"


def convolution(image, result):
    shapes = [f"{image}x2xf32", "3x2x5xf32", f"{result}x5xf32"]
    maps = ["x * 2 + w, c", "w, c, f", "x, f"]
    return generic(shapes, maps, PRODUCT, loops="x, f, w, c", reduced="w, c")


def test_a_convolution_becomes_a_product_with_the_same_loops():
    steps = ["im2col", {"tile": {"match": {"interface": "contraction"}, "sizes": [0, 0, 1]}}]
    outline = check(convolution(15, 7), steps, emit=["outline"]).outline
    assert "linalg.generic 15x2 -> 7x3x2" in outline
    assert "linalg.generic 7x1x2, 1x2x5 -> 7x5" in outline


@pytest.mark.parametrize("pixels", [0, 4])
def test_dynamic_sizes(pixels):
    inputs = {0: {"shape": [9, 2]}, 2: {"shape": [pixels, 5]}}
    assert check(convolution("?", "?"), ["im2col"], inputs=inputs).steps[0].applied == 1


def test_an_op_without_a_window_is_refused():
    assert "it reads no input through a window" in refusal(matmul(4, 4, 4), ["im2col"]).message
