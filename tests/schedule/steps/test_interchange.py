import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.programs import reduction
from tests.support.transforming import generic, matmul, refusal, remarks, transformed


def interchange(*order, **keys):
    return {"interchange": {"order": list(order), **keys}}


def test_maps_and_loop_kinds_follow_the_order():
    text = check(matmul(3, 4, 5), [interchange(2, 0, 1)]).ir
    assert 'iterator_types = ["reduction", "parallel", "parallel"]' in text
    assert "(d0, d1, d2) -> (d1, d0)" in text


def test_a_tensor_program_stays_on_tensors():
    program = example("kernels/dense_relu", M=3, K=4, N=5)
    assert "memref" not in check(program, [interchange(1, 2, 0, match="linalg.matmul")]).ir


def test_the_order_that_an_op_has_is_reported():
    assert "in this order already" in remarks(transformed(matmul(3, 4, 5), [interchange(0, 1, 2)]))


IN_PLACE = generic(["4x4xf32"] * 2, ["j, i", "i, j"], "linalg.yield %a : f32").replace(
    "outs(%mb", "outs(%ma"
)
ORDERED = reduction(["4x4xf32", "f32"], "arith.subf %a, %b", ["i, j", ""], reduced="i, j")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (matmul(3, 4, 5), "`order` lists 2 loops, but it has 3\nlist all its loops"),
        (IN_PLACE, "operand 0 may overlap operand 1"),
        (ORDERED, "depends on the order of its updates"),
    ],
)
def test_refusals(program, message):
    assert message in refusal(program, [interchange(1, 0)]).message
