"""Each strategy that ships does its job on the program that it is meant for."""

import pytest

from tests.support.checking import check
from tests.support.examples import EXAMPLES, example
from tests.support.transforming import matmul
from tilewright.strategy import library

PROGRAMS = {
    "auto": matmul(13, 9, 70),
    "batch-matmul": example("kernels/batch_matmul", B=2, M=7, K=9, N=70),
    "conv2d": example("kernels/conv2d"),
    "data-tiling": matmul(13, 9, 70),
    "gemm": matmul(13, 260, 530),
    "gemm-i8": example("kernels/matmul_i8", M=13, K=70, N=70),
    "gemm-parallel": matmul(13, 9, 300),
    "register-tile": example("kernels/dense_relu", M=24, K=32, N=64),
    "row-reduction": example("kernels/row_sum", M=5, N=131),
    "softmax": example("kernels/softmax", M=5, N=131),
    "transpose": example("kernels/transpose", M=70, N=33),
}
CLASSIC = sorted((EXAMPLES / "strategies" / "classic").glob("*.yaml"))


@pytest.mark.parametrize("name", library.names())
def test_library_strategy(name):
    assert "vector." in check(PROGRAMS[name], name, threads=2).ir


@pytest.mark.parametrize("path", CLASSIC, ids=lambda path: path.stem)
def test_classic_strategy(path):
    program = example(f"classic/{path.stem}", M=24, K=64, N=192, ITERS=1)
    assert "vector.contract" in check(program, path.read_text()).ir
