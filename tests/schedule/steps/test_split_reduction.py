import numpy as np
import pytest

import tilewright
from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.programs import function, indexed, op, reduction
from tests.support.transforming import matmul, refusal, remarks, transformed

CONVOLUTION = function("x:? w:? y:?", op("conv_1d", "x, w", "y"))


def split(factor, **keys):
    return {"split_reduction": {"factor": factor, **keys}}


@pytest.mark.parametrize(
    ("inner", "partial", "buffer"), [(True, "3x5x4 -> 3x4", "3x4"), (False, "3x4x5 -> 4x3", "4x3")]
)
def test_partial_results_for_lanes_or_for_threads(inner, partial, buffer):
    steps = [split(4, inner=inner, mark="partial", merge_mark="merge")]
    result = check(example("kernels/row_sum", M=3, N=20), {"steps": steps, "keep_markers": True})
    assert outline(result.ir).splitlines() == [
        f"memref.alloc {buffer}",
        f"linalg.fill -> {buffer}",
        f"linalg.generic {partial}  [partial]",
        f"linalg.generic {buffer} -> 3  [merge]",
    ]


@pytest.mark.parametrize("inner", [True, False])
def test_every_dynamic_size(inner):
    program = indexed(["2x?xi64", "2xi64"], ["i, j", "i"], reduced="j")
    kernel = tilewright.compile(program, {"steps": [split(4, inner=inner)]})
    for size in range(11):
        x, y = np.arange(1, 2 * size + 1).reshape(2, size), np.array([5, 7])
        rows, columns = np.indices(x.shape)
        expected = y + (x * ((31 + rows) * 31 + columns)).sum(axis=1)
        kernel(x, y)
        np.testing.assert_array_equal(y, expected)


def test_the_chain_takes_both_partial_ops_to_threads_and_vectors():
    steps = [
        split(2, inner=False),
        {"tile": {"sizes": [0, 0, 0, 1], "loop": "parallel"}},
        "vectorize",
    ]
    result = check(matmul(3, 11, 8), steps, threads=2)
    assert result.steps[-1].applied == 2
    assert "a second partial op takes what 2 leaves over" in remarks(result)
    oracle.assert_same_results(matmul(3, 11, 8), result.ir)


def test_a_vector_whose_slice_has_the_identity_layout():
    check(function("a:2x9 x:9 y:2", op("matvec", "a, x", "y")), [split(4)])


@pytest.mark.parametrize("inner", [True, False])
def test_an_input_of_dynamic_size_that_repeats_one_element(inner):
    program = """func.func @f(%x: memref<?xi64, strided<[0]>>, %y: memref<i64>) {
      linalg.reduce {arith.addi} ins(%x: memref<?xi64, strided<[0]>>) outs(%y: memref<i64>)
        dimensions = [0]
      return
    }"""
    kernel = tilewright.compile(program, {"steps": [split(4, inner=inner)]})
    y = np.array(5)
    kernel(np.broadcast_to(np.array(3), 10), y)
    assert y == 35


def test_a_chosen_loop_in_a_sum_of_indices():
    program = function("x:9x9 w:5x3 y:5x7", op("conv_2d", "x, w", "y"))
    assert "(d0 + d2 * 2 + d4, d1 + d3)" in check(program, [split(2, loop=2)]).ir


@pytest.mark.parametrize(("size", "remark"), [(3, "so the factor is 3"), (0, "no iterations")])
def test_a_short_loop(size, remark):
    assert remark in remarks(transformed(matmul(2, size, 2), [split(8)]))


@pytest.mark.parametrize(
    ("program", "keys", "message"),
    [
        (example("kernels/transpose", M=4, N=4), {}, "no loop along which all its outputs are"),
        (matmul(4, 4, 4), {"loop": 1}, "which are [2]\nuse for example `loop: 2`"),
        (
            reduction(["4x4xf32", "4xf32"], "arith.subf %a, %b"),
            {},
            "cannot be merged\n`tile` keeps",
        ),
        (CONVOLUTION, {}, "loop 1 has a dynamic size, and shares an index of operand 0"),
    ],
)
def test_refusals(program, keys, message):
    assert message in refusal(program, [split(2, **keys)]).message
