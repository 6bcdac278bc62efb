import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.transforming import matmul, refusal, remarks, transformed

BY_SIZE = """steps:
  - tile: {sizes: [size(0) // 2], when: size(0) >= 16}
  - tile: {sizes: [0, "min(size(1), 4)"]}
"""


def test_one_strategy_follows_each_programs_sizes():
    large, small = (transformed(matmul(m, 8, 8), BY_SIZE) for m in (16, 8))
    assert outline(large.ir).startswith("for 0..16 by 8\n  for 0..8 by 4")
    assert outline(small.ir).startswith("for 0..8 by 4\n  linalg.matmul 8x8")
    assert remarks(small) == ""
    assert transformed(matmul(16, 8, 8), small.strategy).ir == large.ir


def test_each_op_has_its_own_sizes():
    program = example("kernels/dense_relu", M=8, K=2, N=4)
    result = check(program, "steps: [{tile: {sizes: [4], when: size(-1) == 2}}]")
    assert (result.steps[0].matched, result.steps[0].applied) == (3, 1)
    result = check(program, "steps: [{auto: {when: size(-1) == 2}}]")
    assert "vector.contract" in result.ir and "linalg.generic" in result.ir


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("sizes: [1], when: size(0) > 4", "`specialize` picks at run time"),
        ("sizes: [size(0) // 2]", "only the run knows"),
        ("sizes: [size(3)]", "none of its 3 loops"),
        ("sizes: [size(1) - 9]", "must be at least 0"),
    ],
)
def test_a_size_that_does_not_fit_is_a_refusal(keys, message):
    assert message in refusal(matmul("?", 8, 8), f"steps: [{{tile: {{{keys}}}}}]").message


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("size(0) == 1", "1"),
        ("4 > size(0)", "≤3"),
        ("size(0) % 2 == 0 and size(0) <= 4 and size(1) == 8", "≤4"),
        ("not (size(0) + size(1) > 11 or size(2) == 1)", "?"),
    ],
)
def test_specialize_tells_its_version_the_sizes_and_picks_at_run_time(condition, rows):
    steps = [{"specialize": {"condition": condition, "else_mark": "rest"}}]
    lines = outline(transformed(matmul("?", 8, 8), steps).ir).splitlines()
    assert [lines[0], lines[1].split()[1], lines[2]] == ["if", f"{rows}x8,", "else"]
    steps += [{"tile": {"sizes": [2]}}, {"vectorize": {}}, {"lower": {"match": {"marker": "rest"}}}]
    kernel = tilewright.compile(matmul("?", 8, 8), {"steps": steps})
    for count in range(7):
        a, b = np.arange(count * 8, dtype="f4").reshape(count, 8), np.eye(8, dtype="f4")
        kernel(a, b, c := np.ones((count, 8), "f4"))
        assert np.array_equal(c, a + 1)


def test_specialize_makes_no_branch_for_known_sizes():
    steps = "steps: [{specialize: {condition: size(0) == 1}}, {tile: {sizes: [0, 4]}}]"
    assert outline(transformed(matmul(1, 8, 8), steps).ir).startswith("for 0..8 by 4")
    assert "does not hold" in remarks(transformed(matmul(2, 8, 8), steps))
