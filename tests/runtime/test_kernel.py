"""Calling kernels from Python and from numba."""

import gc
import resource
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numba
import numpy as np
import pytest

from tests.support.kernels import kernel_of
from tilewright.errors import InputError

MATMUL = """
func.func @matmul(%a: memref<?x3xf32>, %b: memref<3x?xf32>, %c: memref<?x?xf32>) {
  linalg.matmul ins(%a, %b : memref<?x3xf32>, memref<3x?xf32>) outs(%c : memref<?x?xf32>)
  return
}"""
DOUBLE = """
func.func @double(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.add ins(%x, %x : tensor<?xf32>, tensor<?xf32>)
    outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}"""


def whole(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.fixture(scope="module")
def matmul():
    return kernel_of(MATMUL)


@pytest.mark.parametrize(("m", "n"), [(5, 7), (1, 1), (0, 4), (4, 0)])
def test_dynamic_shapes_are_compiled_once(matmul, m, n):
    a, b, c = read_only(whole(m, 3)), whole(3, n), whole(m, n)
    expected = c + a @ b
    assert matmul(a, b, c) is None
    np.testing.assert_array_equal(c, expected)


SQUARE = whole(3, 3)
UNALIGNED = np.zeros(37, np.uint8)[1:].view(np.float32).reshape(3, 3)
SHARED = whole(5, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((SQUARE, SQUARE), "takes 3 arguments, but got 2"),
        ((whole(3, 4), SQUARE, None), "argument 0 has size 4 in dimension 1"),
        ((SQUARE.astype("d"), SQUARE, None), "of float32, but is a 2-D array of float64"),
        ((SQUARE.astype(">f4"), SQUARE, None), "argument 0 (has its bytes swapped|must be)"),
        ((SQUARE.astype(ml_dtypes.bfloat16), SQUARE, None), "bfloat16"),
        ((SQUARE, SQUARE[0], None), "argument 1 must be a 2-D array of float32, but is a 1-D"),
        ((SQUARE, SQUARE.tolist(), None), "argument 1 must be a 2-D array"),
        ((SQUARE, [], None), "argument 1 must be a 2-D array"),
        ((SQUARE, SQUARE.T, None), "argument 1 has a stride of 4 bytes in dimension 0"),
        ((UNALIGNED, SQUARE, None), "argument 0 is not aligned"),
        ((SQUARE, SQUARE, read_only(whole(3, 3))), "argument 2 is written, but is read-only"),
        ((SHARED[:3], SQUARE, SHARED[2:]), "argument 2 is written and overlaps argument 0"),
    ],
)  # fmt: skip
def test_bad_arguments_raise_before_anything_runs(matmul, arguments, words):
    arguments = [whole(3, 3) if value is None else value for value in arguments]
    before = arguments[-1].copy()
    for call in (lambda: matmul(*arguments), lambda: matmul.timer(*arguments)(1)):
        with pytest.raises(InputError, match=words):
            call()
    np.testing.assert_array_equal(arguments[-1], before)


def test_swapped_bytes_are_noticed_after_a_call_with_the_same_types(matmul):
    for call in (matmul, matmul.function):
        call(read_only(whole(3, 3)), SQUARE, whole(3, 3))
        call(SQUARE, SQUARE, whole(3, 3))
        for swapped in (SQUARE.astype(">f4"), read_only(SQUARE.astype(">f4"))):
            with pytest.raises(InputError, match="argument 0 has its bytes swapped"):
                call(swapped, SQUARE, whole(3, 3))


def test_inputs_may_overlap_and_an_output_may_touch_them(matmul):
    memory = whole(6, 3)
    expected = memory[3:] + memory[:3] @ memory[:3]
    matmul(memory[:3], memory[:3], memory[3:])
    np.testing.assert_array_equal(memory[3:], expected)


def test_strided_arguments():
    any_ = "memref<?x?xf64, strided<[?, ?], offset: ?>>"
    kernel = kernel_of(
        f"func.func @f(%a: {any_}, %b: {any_}) {{ memref.copy %a, %b : {any_} to {any_} return }}"
    )
    source, target = whole(6, 8, dtype="d")[::-2, 1::3], np.zeros((3, 7))
    kernel(source, target[:, 1::2].T)
    np.testing.assert_array_equal(target[:, 1::2].T, source)
    assert not target[:, ::2].any()
    with pytest.raises(InputError, match="overlaps"):
        kernel(target[::-1], target[:1])


def test_numba_code_calls_a_kernel_and_sees_its_faults():
    function = kernel_of(MATMUL).function
    double = kernel_of(DOUBLE).function

    @numba.njit
    def twice(a, b, c):
        for _ in range(2):
            function(a, b, c)
        return double(c[0])

    gc.collect()
    a, b, c = whole(2, 3), whole(3, 4), np.zeros((2, 4), np.float32)
    np.testing.assert_array_equal(twice(a, b, c), 4 * (a @ b)[0])
    with pytest.raises(InputError, match="does not fit the other sizes"):
        twice(a, b, c[:1])


def test_results_are_the_callers_own_and_outlive_the_kernel():
    kernel, x = kernel_of(DOUBLE), read_only(whole(100))
    first = kernel(x)
    second = kernel(first)
    del kernel
    gc.collect()
    np.testing.assert_array_equal([x, first, second], [whole(100), 2 * x, 4 * x])
    assert first.ctypes.data % 64 == 0


def test_repeated_runs_touch_no_new_pages():
    kernel, x = kernel_of(DOUBLE), read_only(np.ones(10 << 20, np.float32))
    kernel(x)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    kernel(x)
    kernel(x)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 10


def test_results_that_are_views_arguments_or_twins_are_copied():
    kernel = kernel_of("""
    !odd = memref<2xi16, strided<[2], offset: 1>>
    func.func @f(%a: memref<4xi16>)
        -> (memref<4xi16>, memref<4xi16>, memref<4xi16>, !odd, memref<i1>) {
      %b = memref.alloc() : memref<4xi16>
      memref.copy %a, %b : memref<4xi16> to memref<4xi16>
      %odd = memref.subview %b[1] [2] [2] : memref<4xi16> to !odd
      %fresh = memref.alloc() : memref<i1>
      return %a, %b, %b, %odd, %fresh
        : memref<4xi16>, memref<4xi16>, memref<4xi16>, !odd, memref<i1>
    }""")
    a = np.arange(4, dtype=np.int16)
    results = kernel(a)
    assert [result.tolist() for result in results] == [[0, 1, 2, 3]] * 3 + [[1, 3], False]
    assert len({array.ctypes.data for array in (a, *results)}) == 6


def test_scalars_and_halves():
    types = "i1, i8, index, f16, f32, tensor<2xbf16>, tensor<f16>"
    kernel = kernel_of(f"""
    func.func @f(%a: i1, %b: i8, %c: index, %d: f16, %e: f32, %f: tensor<2xbf16>, %g: tensor<f16>)
        -> ({types}) {{
      return %a, %b, %c, %d, %e, %f, %g : {types}
    }}""")
    arrays = np.array([1.5, -2], ml_dtypes.bfloat16), np.array(0.25, np.float16)
    *scalars, f, g = kernel(True, 255, -(2**63), np.float16(0.1), 3, *arrays)
    assert scalars == [True, -1, -(2**63), float(np.float16(0.1)), 3.0]
    np.testing.assert_array_equal(f, arrays[0], strict=True)
    np.testing.assert_array_equal(g, arrays[1], strict=True)
    with pytest.raises(InputError, match="argument 1 is 256, which does not fit i8"):
        kernel(True, 256, 0, 0.1, 3, *arrays)
    with pytest.raises(InputError, match="argument 2 must be an integer"):
        kernel(True, 1, 0.5, 0.1, 3, *arrays)
    with pytest.raises(InputError, match="argument 5 must be a 1-D array of bfloat16"):
        kernel(True, 1, 0, 0.1, 3, arrays[0].view(np.float16), arrays[1])


def test_the_timer_makes_as_many_calls_as_it_is_told(matmul):
    a, b, c = whole(2, 3), whole(3, 2), np.zeros((2, 2), np.float32)
    assert matmul.timer(a, b, c)(7) > 0
    np.testing.assert_array_equal(c, 7 * a @ b)


def test_the_stages_of_compilation_can_be_read(matmul):
    assert "linalg.matmul" in matmul.ir
    assert "fmul contract" in matmul.llvm and "ptr noalias" in matmul.llvm
    assert "tilewright_entry:" in matmul.asm


def test_a_tensor_made_from_a_view_holds_the_views_elements():
    kernel = kernel_of("""
    !view = memref<2xf32, strided<[?], offset: 1>>
    func.func @f(%a: memref<8xf32>, %step: index) -> memref<2xf32> {
      %view = memref.subview %a[1] [2] [%step] : memref<8xf32> to !view
      %t = bufferization.to_tensor %view restrict : !view to tensor<2xf32>
      %b = bufferization.to_buffer %t read_only : tensor<2xf32> to memref<2xf32>
      %c = memref.cast %b : memref<2xf32> to memref<2xf32>
      return %c : memref<2xf32>
    }""")
    a = np.arange(8, dtype=np.float32)
    assert [kernel(a, step).tolist() for step in (1, 3)] == [[1, 2], [1, 4]]


def test_python_threads_share_a_kernel():
    kernel = kernel_of(DOUBLE)

    def work(number):
        x = np.full(1000 + number % 3, number, np.float32)
        return all((kernel(x) == 2 * number).all() for _ in range(200))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_the_function_is_a_numba_dispatcher():
    function = kernel_of(DOUBLE).function
    assert isinstance(function, numba.core.dispatcher.Dispatcher)
    compiled = function.compile((numba.types.Tuple([numba.float32[::1]]),))
    assert compiled((whole(3),)).tolist() == function(whole(3)).tolist() == (2 * whole(3)).tolist()
    assert len(function.signatures) == 1


def test_swapped_bytes_are_noticed_inside_numba_code():
    double = kernel_of(DOUBLE).function
    through = numba.njit(lambda x: double(double(x)), nogil=True)
    assert through(read_only(whole(3))).tolist() == (4 * whole(3)).tolist()
    with pytest.raises((InputError, numba.TypingError), match=r"bytes swapped|>f4|pyobject"):
        through(read_only(whole(3).astype(">f4")))
