"""Each strategy that ships does its job on the program that it is meant for."""

import itertools
import re

import pytest

from tests.support.checking import check
from tests.support.cpus import NAMES
from tests.support.examples import EXAMPLES, example
from tests.support.transforming import matmul, transformed
from tests.support.vectors import assembly
from tilewright.strategy import library


def bf16_matmul(m, k, n):
    return example("kernels/matmul_f16", M=m, K=k, N=n).replace("xf16", "xbf16")


PROGRAMS = {
    "auto": matmul(13, 9, 70),
    "batch-matmul": example("kernels/batch_matmul", B=2, M=7, K=9, N=70),
    "conv2d": example("kernels/conv2d"),
    "data-tiling": matmul(13, 9, 70),
    "gemm": matmul(13, 260, 530),
    "gemm-bf16": bf16_matmul(13, 71, 70),
    "gemm-i8": example("kernels/matmul_i8", M=13, K=70, N=70),
    "gemm-parallel": matmul(13, 9, 300),
    "register-tile": example("kernels/dense_relu", M=24, K=32, N=64),
    "row-reduction": example("kernels/row_sum", M=5, N=131),
    "softmax": example("kernels/softmax", M=5, N=131),
    "transpose": example("kernels/transpose", M=70, N=33),
}
FOR_CPUS = [name for name in library.names() if not name.startswith(("gpu-", "amx-"))]
CLASSIC = sorted((EXAMPLES / "strategies" / "classic").glob("*.yaml"))


@pytest.mark.parametrize("name", FOR_CPUS)
def test_library_strategy(name):
    assert "vector." in check(PROGRAMS[name], name, threads=2).ir


@pytest.mark.parametrize("path", CLASSIC, ids=lambda path: path.stem)
def test_classic_strategy(path):
    program = example(f"classic/{path.stem}", M=24, K=64, N=192, ITERS=1)
    assert "vector.contract" in check(program, path.read_text()).ir


# Whole tiles on every CPU, and loops long enough to stay loops.
WHOLE_TILES = {
    **dict.fromkeys(["auto", "data-tiling", "gemm", "gemm-parallel"], matmul(24, 64, 128)),
    "batch-matmul": example("kernels/batch_matmul", B=2, M=12, K=64, N=64),
    "conv2d": example("kernels/conv2d"),
    "gemm-bf16": bf16_matmul(12, 64, 64),
    "gemm-i8": example("kernels/matmul_i8", M=12, K=64, N=64),
    "register-tile": matmul(24, 64, 192),
    "row-reduction": example("kernels/row_sum", M=4, N=512),
    "softmax": example("kernels/softmax", M=4, N=512),
    "transpose": example("kernels/transpose", M=64, N=64),
}


@pytest.mark.parametrize(
    ("name", "cpu"),
    [
        *itertools.product(FOR_CPUS, ["avx2", "avx512", "neon"]),
        ("gemm-i8", "vnni"),
        ("gemm-bf16", "zen"),
    ],
)
def test_no_innermost_loop_spills_a_vector(name, cpu):
    text = assembly(transformed(WHOLE_TILES[name], name, target=NAMES[cpu]).ir, cpu)
    blocks = re.split(r"^(?=\.LBB\w+:|\W+ %bb\.)", text, flags=re.MULTILINE)
    loops = "".join(block for block in blocks if "Inner Loop Header" in block)
    assert loops
    assert not re.findall(r"(16|32|64)-byte (Folded )?Spill", loops)
