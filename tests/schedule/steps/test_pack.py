import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, refusal, remarks, transformed

SIZES = {"B": 2, "M": 5, "K": 6, "N": 9}
UNSIGNED = "linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}"


def pack(tiles, **keys):
    return {"pack": {"match": {"interface": "contraction"}, "tiles": tiles, **keys}}


@pytest.mark.parametrize(
    ("name", "tiles", "packed"),
    [
        ("kernels/matmul", [5, 3, 2], "memref<1x3x5x2xf32>, memref<3x3x3x2xf32>"),
        ("kernels/dense_relu", [2, 4, 4], "tensor<3x2x2x4xf32>, tensor<3x2x4x4xf32>"),
        ("classic/matmul_column_major", [8, 2, 1], "memref<1x6x8x1xf32>, memref<5x6x2x1xf32>"),
        ("kernels/batch_matmul", [2, 4, 1], "memref<2x3x6x2x1xf32>, memref<2x3x6x4x1xf32>"),
    ],
)
def test_the_product_runs_on_tiles(name, tiles, packed):
    result = check(example(name, **SIZES), [pack(tiles)])
    (line,) = [line for line in result.ir.splitlines() if "mmt4d" in line]
    assert packed in line
    oracle.assert_accepted(result.ir)


def test_dynamic_sizes_and_slices():
    shapes = {"0": {"shape": [5, 6]}, "1": {"shape": [6, 9]}, "2": {"shape": [5, 9]}}
    steps = [{"tile": {"sizes": [4, 0, 4]}}, {"pack": {"tiles": [2, 4, 1]}}]
    assert "linalg.mmt4d" in check(matmul("?", "?", "?"), steps, inputs=shapes).ir


def test_unsigned_inputs_stay_unsigned_and_the_chain_goes_on():
    text = example("kernels/matmul_i8", **SIZES).replace("linalg.matmul", UNSIGNED)
    result = check(text, [pack([2, 16, 4]), {"tile": {"sizes": [1, 1, 1]}}, "vectorize"])
    assert "a linalg.generic with its loops" in remarks(result)
    assert "vector.contract" in result.ir


def test_the_copies_take_markers():
    steps = [pack([2, 4, 1], copy_in_mark=["a", "b", "c"], copy_out_mark="out")]
    ir = transformed(matmul(5, 6, 9), {"steps": steps, "keep_markers": True}).ir
    assert [part.split('"')[1] for part in ir.split("_transform__")[1:]] == ["a", "b", "c", "out"]


@pytest.mark.parametrize(
    ("name", "keys", "reason"),
    [
        ("kernels/row_sum", {}, "no sum of products"),
        ("kernels/conv2d", {}, "its loops are not m, n and k"),
        ("kernels/matmul", {"copy_in_mark": ["a", "b"]}, "`copy_in_mark` lists 2 markers"),
        ("kernels/matmul", {"tiles": [99999, 99999, 1]}, "MAX_BUFFER_BYTES"),
    ],
)
def test_refusals(name, keys, reason):
    steps = [{"pack": {"tiles": [2, 2, 2], **keys}}]
    assert reason in refusal(example(name, **SIZES), steps).message
