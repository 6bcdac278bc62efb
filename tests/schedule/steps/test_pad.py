import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import generic, matmul, refusal, remarks

ROW_MAXIMUM = generic(
    ["5x7xf32", "5xf32"],
    ["i, j", "i"],
    "%m = arith.maximumf %a, %b : f32\nlinalg.yield %m : f32",
    reduced="j",
)
WINDOW = generic(
    ["15xf32", "3xf32", "7xf32"],
    ["i * 2 + j", "j", "i"],
    "%p = arith.mulf %a, %b : f32\n%s = arith.addf %c, %p : f32\nlinalg.yield %s : f32",
    reduced="j",
)
SUM_OF_EXP = generic(
    ["5x7xf32", "5xf32"],
    ["i, j", "i"],
    "%e = math.exp %a : f32\n%s = arith.addf %e, %b : f32\nlinalg.yield %s : f32",
    reduced="j",
)
DIVISION = generic(
    ["7xi32", "7xi32"],
    ["i", "i"],
    "%q = arith.divsi %b, %a : i32\nlinalg.yield %q : i32",
    loops="i",
)


def padded(*multiples):
    return [{"pad": {"multiples": list(multiples)}}]


@pytest.mark.parametrize(
    ("ir", "steps", "line"),
    [
        (matmul(5, 6, 7), padded(4, 4, 4), "linalg.matmul 8x8, 8x8 -> 8x8"),
        (matmul(5, 6, 7), padded(0, 4), "linalg.matmul 5x6, 6x8 -> 5x8"),
        (matmul(5, 6, 7), [{"tile": {"sizes": [2, 4, 4]}}, "pad"], "matmul 2x4, 4x4 -> 2x4"),
        (WINDOW, padded(4), "linalg.generic 17, 3 -> 8"),
        (SUM_OF_EXP, padded(4), "linalg.generic 8x7 -> 8"),
    ],
)
def test_the_op_has_the_padded_sizes(ir, steps, line):
    assert line in check(ir, steps, emit=["outline"]).outline


def test_a_maximum_of_negative_numbers_is_not_padded_with_zeros():
    negative = {number: {"range": [-9, -1]} for number in (0, 1)}
    assert "5x8 -> 5" in check(ROW_MAXIMUM, padded(0, 4), inputs=negative, emit=["outline"]).outline


def test_dynamic_sizes_are_rounded_up_and_need_no_masks():
    shapes = {n: {"shape": it} for n, it in enumerate([[5, 6], [6, 7], [5, 7]])}
    steps = [*padded(4, 8, 2), {"tile": {"sizes": [4, 8, 2]}}, "vectorize"]
    assert "mask" not in check(example("kernels/matmul_dynamic"), steps, inputs=shapes).ir


def test_whole_tiles_get_a_remark():
    assert "no loop needs padding" in remarks(check(matmul(4, 4, 4), padded(4, 2)))


@pytest.mark.parametrize(
    ("ir", "multiples", "said"),
    [
        (SUM_OF_EXP, [0, 4], "no padding would leave its reduction unchanged"),
        (WINDOW, [0, 4], "operand 0 has an index of which loop 1 is only a part"),
        (DIVISION, [4], "its arith.divsi could fault on the padding"),
        (WINDOW, [1, 1, 1], "there are 3 multiples, but it has 2 loops"),
        (matmul(5, 6, 7), [1 << 30, 1 << 30], "bytes, past"),
    ],
)
def test_refusals(ir, multiples, said):
    assert said in refusal(ir, padded(*multiples)).message
