import pytest

from tests.support.importing import assert_matches_source, onnx_file, random
from tilewright import frontends


def imported(folder, nodes):
    return frontends.load(onnx_file(folder, f"(float[3,3,3] x) => (float[3,3,3] y) {{ {nodes} }}"))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_softmax_stays_one_op(tmp_path, axis):
    program = imported(tmp_path, f"y = Softmax<axis={axis}>(x)")
    assert f"linalg.softmax dimension({axis % 3})" in str(program.module)
    assert_matches_source(program, random(3, 3, 3))


@pytest.mark.parametrize(("axis", "keeps"), [(1, 1), (1, 0), (0, 0)])
def test_what_only_looks_like_one_is_left(tmp_path, axis, keeps):
    nodes = f"""first = Constant<value_ints=[1]>()
        second = Constant<value_ints=[{axis}]>()
        m = ReduceMax<keepdims={keeps}>(x, first)
        d = Sub(x, m)
        e = Exp(d)
        s = ReduceSum<keepdims={keeps}>(e, second)
        y = Div(e, s)"""
    program = imported(tmp_path, nodes)
    assert keeps or "linalg.softmax" not in str(program.module)
    assert_matches_source(program, random(3, 3, 3))
