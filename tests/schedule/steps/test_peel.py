import numpy as np
import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, refusal, remarks

TILE = {"tile": {"sizes": [4, 8]}}
COUNTING = """func.func @f(%range: memref<2xindex>, %out: memref<index>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %start = memref.load %range[%c0] : memref<2xindex>
  %stop = memref.load %range[%c1] : memref<2xindex>
  %sum = scf.for %i = %start to %stop step %c4 iter_args(%s = %c0) -> index {
    %t = arith.addi %s, %i : index
    scf.yield %t : index
  }
  memref.store %sum, %out[] : memref<index>
  return
}"""


def lines(ir, steps, **fields):
    outline = check(ir, steps, emit=["outline"], **fields).outline
    return [line.strip() for line in outline.splitlines()]


def test_the_last_trip_stands_apart_and_has_a_name():
    assert lines(matmul(8, 3, 20), [TILE, "peel"])[1:] == [
        "for 0..16 by 8",
        "linalg.matmul 4x3, 3x8 -> 4x8  %matmul",
        "linalg.matmul 4x3, 3x4 -> 4x4  %matmul.rest",
    ]


def test_the_first_trip():
    assert lines(matmul(8, 3, 24), [TILE, {"peel": {"front": True}}])[1:3] == [
        "linalg.matmul 4x3, 3x8 -> 4x8  %matmul.first",
        "for 8..24 by 8",
    ]


def test_the_chain_goes_on_with_all_copies_and_none_needs_a_mask():
    ir = check(matmul(9, 3, 20), [TILE, "peel", {"peel": {"depth": 2}}, "vectorize"]).ir
    assert "linalg." not in ir
    assert "mask" not in ir


def test_a_dynamic_loop_has_whole_tiles():
    shapes = {n: {"shape": it} for n, it in enumerate([[5, 6], [6, 19], [5, 19]])}
    found = lines(
        example("kernels/matmul_dynamic"), [{"tile": {"sizes": [0, 8]}}, "peel"], inputs=shapes
    )
    assert "linalg.matmul ?x?, ?x8 -> ?x8  %matmul" in found


@pytest.mark.parametrize("front", [False, True])
@pytest.mark.parametrize("ends", [[1, 11], [1, 9], [9, 2]])
def test_a_loop_of_the_program_with_any_bounds(ends, front):
    steps = [{"peel": {"match": "scf.for", "front": front}}]
    assert check(COUNTING, steps, inputs={0: {"array": np.array(ends)}}).steps[0].applied == 1


def test_whole_trips_get_a_remark():
    assert "only whole ones" in remarks(check(matmul(8, 3, 16), [TILE, "peel"]))


def test_threads_are_not_peeled():
    steps = [{"tile": {"sizes": [4, 8], "loop": "parallel"}}, "peel"]
    assert "only scf.for and affine.for are peeled" in refusal(matmul(9, 3, 20), steps).message
