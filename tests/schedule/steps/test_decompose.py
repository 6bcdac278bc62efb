import re

import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, refusal

ON_TENSORS = example("kernels/softmax", M=3, N=5)
IN_PLACE = """func.func @f(%x: memref<?x4x3xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<?x4x3xf32>) outs(%x : memref<?x4x3xf32>)
  return
}"""


@pytest.mark.parametrize(
    ("text", "inputs"), [(ON_TENSORS, {}), (IN_PLACE, {"0": {"shape": [2, 4, 3]}})]
)
def test_softmax_becomes_six_parts_that_the_chain_continues_on(text, inputs):
    result = check(text, ["decompose", "mark"], inputs=inputs)
    parts = re.findall(r"linalg\.(fill)|arith\.(max|add|div)|math\.(exp)", result.ir)
    assert ["".join(part) for part in parts] == ["fill", "max", "exp", "fill", "add", "div"]
    assert result.steps[1].matched == 6


def test_large_inputs_do_not_overflow():
    check(ON_TENSORS, ["decompose"], inputs={"0": {"range": [-900, -800]}})


def test_a_loop_step_on_softmax_points_to_decompose():
    steps = [{"tile": {"match": "linalg.softmax", "sizes": [1]}}]
    assert "`decompose`" in refusal(ON_TENSORS, steps).message


def test_another_op_is_refused():
    assert "it has no parts" in refusal(matmul(2, 2, 2), ["decompose"]).message
