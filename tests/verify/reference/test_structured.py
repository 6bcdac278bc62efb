import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.evaluating import evaluate, numbers
from tilewright.errors import InputError
from tilewright.verify.reference import spaces

MATMUL = """
func.func @f(%a: memref<?x?x${I}>, %b: memref<?x?x${I}>, %c: memref<?x?x${O}>) {
  linalg.matmul {cast = #linalg.type_fn<${CAST}>}
    ins(%a, %b : memref<?x?x${I}>, memref<?x?x${I}>) outs(%c : memref<?x?x${O}>)
  return
}"""
F32 = {"I": "f32", "O": "f32", "CAST": "cast_signed"}


def generic(types, maps, kinds, body, outputs=1):
    """A function that is one linalg.generic on memrefs. The body's arguments are %x0, %x1, ..."""
    names = [f"%m{n}" for n in range(len(types))]
    memrefs = [f"memref<{type_}>" for type_ in types]
    loops = ", ".join("ijkl"[: len(kinds)])
    iterators = ", ".join('"parallel"' if kind == "p" else '"reduction"' for kind in kinds)
    scalars = [f"%x{n}: {type_.split('x')[-1]}" for n, type_ in enumerate(types)]
    return f"""
func.func @f({", ".join(map(": ".join, zip(names, memrefs, strict=True)))}) {{
  linalg.generic {{iterator_types = [{iterators}],
      indexing_maps = [{", ".join(f"affine_map<({loops}) -> ({results})>" for results in maps)}]}}
    ins({", ".join(names[:-outputs])} : {", ".join(memrefs[:-outputs])})
    outs({", ".join(names[-outputs:])} : {", ".join(memrefs[-outputs:])}) {{
  ^bb0({", ".join(scalars)}):
    {body}
  }}
  return
}}"""


@pytest.fixture(autouse=True, params=["whole", "in blocks"])
def block_size(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr(spaces, "MOST_BLOCK_ELEMENTS", 20)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("f32", np.float32), ("bf16", ml_dtypes.bfloat16), ("i64", np.int64), ("f16", np.float16)],
)
def test_matmul_adds_to_its_output_and_counts_two_operations_a_point(element, dtype):
    a, b, c = numbers(5, 3, dtype=dtype), numbers(3, 7, dtype=dtype), numbers(5, 7, dtype=dtype)
    wanted = c.astype(int) + a.astype(int) @ b.astype(int)
    run = evaluate(MATMUL, a, b, c, params=F32 | {"I": element, "O": element})
    assert_array_equal(c.astype(int), wanted)
    assert run.work.operations == {element: 2 * 5 * 3 * 7}


@pytest.mark.parametrize(("cast", "as_type"), [("cast_signed", "i1"), ("cast_unsigned", "u1")])
def test_i8_is_extended_as_the_op_says(cast, as_type):
    a, b, c = numbers(4, 9, dtype="i1") * 14, numbers(9, 6, dtype="i1") * 14, np.zeros((4, 6), "i4")
    run = evaluate(MATMUL, a, b, c, params={"I": "i8", "O": "i32", "CAST": cast})
    assert_array_equal(c, a.view(as_type).astype(int) @ b.view(as_type).astype(int))
    assert list(run.work.operations) == ["i8"]


def test_integer_products_beyond_f64_wrap_exactly():
    a, c = np.array([[2**62 + 1, 3]]), np.zeros((1, 1), np.int64)
    evaluate(MATMUL, a, np.array([[5], [7]]), c, params=F32 | {"I": "i64", "O": "i64"})
    assert c.item() == (5 * (2**62 + 1) + 21) % 2**64


def test_sizes_that_disagree_are_a_fault_with_a_line():
    with pytest.raises(InputError, match=r"ir:3:3: the operands disagree on loop 2"):
        evaluate(MATMUL, numbers(2, 3), numbers(4, 2), numbers(2, 2), params=F32)


def test_an_empty_reduction_leaves_the_output():
    c = numbers(2, 3)
    evaluate(MATMUL, numbers(2, 0), numbers(0, 3), c, params=F32)
    assert_array_equal(c, numbers(2, 3))


def test_strided_dilated_convolution():
    image, kernel, out = numbers(1, 9, 9, 2), numbers(2, 2, 2, 3), np.zeros((1, 3, 3, 3), "f4")
    text = """
    func.func @f(%i: memref<1x9x9x2xf32>, %k: memref<2x2x2x3xf32>, %o: memref<1x3x3x3xf32>) {
      linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<3> : tensor<2xi64>}
        ins(%i, %k : memref<1x9x9x2xf32>, memref<2x2x2x3xf32>) outs(%o : memref<1x3x3x3xf32>)
      return
    }"""  # noqa: E501
    evaluate(text, image, kernel, out)
    taps = [(y, x) for y in (0, 1) for x in (0, 1)]
    wanted = sum(image[:, 3 * y :: 2, 3 * x :: 2][:, :3, :3] @ kernel[y, x] for y, x in taps)
    assert_array_equal(out, wanted)


def test_a_reduction_that_depends_on_order_runs_in_order():
    x, y = numbers(6, 5), numbers(6)
    wanted = y.copy()
    for column in x.T:
        wanted = column - wanted
    body = "%d = arith.subf %x0, %x1 : f32\nlinalg.yield %d : f32"
    evaluate(generic(["6x5xf32", "6xf32"], ["i, j", "i"], "pr", body), x, y)
    assert_array_equal(y, wanted)


def test_arg_max_has_two_outputs_and_keeps_the_first():
    body = """%j = linalg.index 1 : index
    %n = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %x0, %x1 : f32
    %v = arith.select %wins, %x0, %x1 : f32
    %w = arith.select %wins, %n, %x2 : i32
    linalg.yield %v, %w : f32, i32"""
    x, best, where = numbers(30, 9), np.full(30, -99, "f4"), np.zeros(30, "i4")
    text = generic(["30x9xf32", "30xf32", "30xi32"], ["i, j", "i", "i"], "pr", body, outputs=2)
    evaluate(text, x, best, where)
    assert_array_equal(best, x.max(1))
    assert_array_equal(where, x.argmax(1))


def test_outputs_that_swap_each_see_the_old_values():
    text = generic(["4xf32"] * 3, ["i"] * 3, "p", "linalg.yield %x2, %x1 : f32, f32", outputs=2)
    first, second = np.zeros(4, "f4"), np.ones(4, "f4")
    evaluate(text, numbers(4), first, second)
    assert (first.tolist(), second.tolist()) == ([1] * 4, [0] * 4)


def test_a_term_that_ignores_the_reduced_loop_is_added_each_time():
    body = "%s = arith.addf %x2, %x1 : f32\nlinalg.yield %s : f32"
    y = np.zeros(6, "f4")
    text = generic(["6x7xf32", "6xf32", "6xf32"], ["i, j", "i", "i"], "pr", body)
    evaluate(text, numbers(6, 7), numbers(6), y)
    assert_array_equal(y, 7 * numbers(6))


def test_maps_that_reverse_divide_and_overlap():
    x, y = numbers(30), np.zeros(30, "f4")
    evaluate(generic(["30xf32"] * 2, ["29 - i", "i"], "p", "linalg.yield %x0 : f32"), x, y)
    assert_array_equal(y, x[::-1])
    text = generic(
        ["5x6xf32", "30xf32"], ["i mod 5, i floordiv 5", "i"], "p", "linalg.yield %x0 : f32"
    )
    evaluate(text, x.reshape(5, 6), y)
    assert_array_equal(y, x.reshape(5, 6).T.ravel())
    body = "%p = arith.mulf %x0, %x1 : f32\n%s = arith.addf %p, %x2 : f32\nlinalg.yield %s : f32"
    y = np.zeros(8, "f4")
    evaluate(generic(["5xf32", "4xf32", "8xf32"], ["i", "j", "i + j"], "pp", body), x[:5], x[:4], y)
    assert_array_equal(y, np.convolve(x[:5], x[:4]))


def test_overlapping_views_see_earlier_writes():
    text = """
    func.func @f(%m: memref<6xf32>) {
      %from = memref.subview %m[0] [5] [1] : memref<6xf32> to memref<5xf32, strided<[1]>>
      %to = memref.subview %m[1] [5] [1] : memref<6xf32> to memref<5xf32, strided<[1], offset: 1>>
      linalg.copy ins(%from : memref<5xf32, strided<[1]>>)
                  outs(%to : memref<5xf32, strided<[1], offset: 1>>)
      return
    }"""
    memory = np.arange(1, 7, dtype="f4")
    evaluate(text, memory)
    assert memory.tolist() == [1] * 6


def test_a_gather_checks_its_indices():
    body = """%n = arith.index_cast %x0 : i32 to index
    %v = memref.load %m0[%n] : memref<4xi32>
    linalg.yield %v : i32"""
    text, y = generic(["4xi32"] * 2, ["i"] * 2, "p", body), np.zeros(4, "i4")
    evaluate(text, np.array([3, 0, 1, 1], "i4"), y)
    assert y.tolist() == [1, 3, 0, 0]
    with pytest.raises(InputError, match="out of bounds"):
        evaluate(text, np.array([-1, 0, 1, 1], "i4"), y)


def test_softmax_pack_and_unpack():
    text = """
    func.func @f(%x: tensor<5x7xf32>) -> (tensor<5x7xf32>, tensor<2x3x4x2xf32>, tensor<5x7xf32>) {
      %e = tensor.empty() : tensor<5x7xf32>
      %s = linalg.softmax dimension(0) ins(%x : tensor<5x7xf32>) outs(%e : tensor<5x7xf32>)
           -> tensor<5x7xf32>
      %pad = arith.constant 77.0 : f32
      %t = tensor.empty() : tensor<2x3x4x2xf32>
      %p = linalg.pack %x padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]
           inner_tiles = [4, 2] into %t : tensor<5x7xf32> -> tensor<2x3x4x2xf32>
      %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2]
           into %e : tensor<2x3x4x2xf32> -> tensor<5x7xf32>
      return %s, %p, %u : tensor<5x7xf32>, tensor<2x3x4x2xf32>, tensor<5x7xf32>
    }"""
    x = numbers(5, 7)
    soft, packed, unpacked = evaluate(text, x).results
    assert_allclose(soft, np.exp(x) / np.exp(x).sum(0), rtol=1e-6)
    for (column, row, inner_column, inner_row), value in np.ndenumerate(packed):
        i, j = 2 * row + inner_row, 4 * column + inner_column
        assert value == (x[i, j] if i < 5 and j < 7 else 77)
    assert_array_equal(unpacked, x)
