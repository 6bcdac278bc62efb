import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.programs import function, indexed, op, reduction
from tests.support.transforming import matmul, refusal, remarks, transformed

LIBRARY = {"lower": {"to": "library_call"}}
SUM_OF_ALL = reduction(["4x4xf32", "f32"], "arith.addf %a, %b", ["i, j", ""], reduced="i, j")


def lower(to, **keys):
    return {"lower": {"to": to, **keys}}


@pytest.mark.parametrize(
    ("to", "expected"),
    [
        ("loops", "for 0..5|for 0..4|for 0..3|memref.store"),
        ("affine", "affine.for 0..5|affine.for 0..4|affine.for 0..3|affine.store"),
        ("parallel", "parallel 0..5, 0..3|for 0..4|memref.store"),
    ],
)
def test_each_kind_of_loop_in_a_chosen_order(to, expected):
    program = indexed(["3x4x5xi64", "3x5xi64"], ["i, j, k", "i, k"], loops="i, j, k", reduced="j")
    result = check(program, [lower(to, interchange=[2, 1, 0])], threads=2)
    assert "|".join(map(str.strip, outline(result.ir).splitlines())) == expected
    assert ("stay inside the parallel ones" in remarks(result)) == (to == "parallel")
    oracle.assert_same_results(program, result.ir)


def test_an_op_whose_iterations_depend_on_each_other_keeps_its_order():
    program = function("x:4x4", "linalg.transpose ins(x) outs(x) permutation = [1, 0]")
    oracle.assert_same_results(program, transformed(program, ["lower"]).ir)
    assert "may overlap" in refusal(program, [lower("parallel")]).message


def test_an_op_without_loops():
    program = function("x:1", op("abs", "x", "x")).replace("1xf32", "f32")
    assert outline(check(program, ["lower"]).ir) == "memref.store"


@pytest.mark.parametrize(
    ("program", "steps", "expected"),
    [
        (matmul(5, 6, 7).replace("f32", "f64"), [], "func.call @tilewright_gemm_f64"),
        (
            function("a:6x5 b:7x6 c:7x5", op("matmul_column_major", "a, b", "c")),
            [{"tile": {"sizes": [4]}}, {"promote": {"operands": [0], "memory_space": 3}}],
            "  func.call @tilewright_gemm_f32",
        ),
        (
            function("a:2x5x6 b:2x6x7 c:2x5x7", op("batch_matmul", "a, b", "c")),
            [],
            "for 0..2\n  func.call @tilewright_gemm_f32",
        ),
    ],
)
def test_a_library_call_takes_any_layout_and_batch(program, steps, expected):
    result = check(program, [*steps, LIBRARY])
    assert outline(result.ir).endswith(expected)
    oracle.assert_accepted(result.ir)


OWN_GEMM = "func.func private @tilewright_gemm_f32() { return }\n"


@pytest.mark.parametrize(
    ("program", "steps", "message"),
    [
        (SUM_OF_ALL, [lower("parallel")], "would race\nuse `split_reduction` first"),
        (
            SUM_OF_ALL,
            [lower("loops", interchange=[0])],
            "`interchange` lists 1 loops, but it has 2",
        ),
        (SUM_OF_ALL, [{"tile": {"sizes": [3]}}, lower("affine")], "depends on an scf loop"),
        (SUM_OF_ALL, [LIBRARY], "it is no sum of products of two inputs\nuse `to: loops`"),
        (example("kernels/matmul_i8", M=4, K=4, N=4), [LIBRARY], "its operands are i8, i8, i32"),
        (function("a:4x4 x:4 y:4", op("matvec", "a, x", "y")), [LIBRARY], "it has no loop for n"),
        (example("kernels/conv2d"), [LIBRARY], "operand 0 is no matrix"),
        (OWN_GEMM + matmul(4, 4, 4), [LIBRARY], "has an @tilewright_gemm_f32 of its own"),
        (
            matmul(4, 4, 4),
            [lower("library_call", interchange=[0, 1, 2])],
            "no loops to interchange",
        ),
    ],
)
def test_refusals(program, steps, message):
    assert message in refusal(program, steps).message
