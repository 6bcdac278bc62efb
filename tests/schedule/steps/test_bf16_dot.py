import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, refusal, transformed

TARGET = "znver4"


def product(m, k, n):
    return example("kernels/matmul_f16", M=m, K=k, N=n).replace("xf16", "xbf16")


def in_pairs(sizes, **keys):
    return [
        {"tile": {"match": "linalg.matmul", "sizes": sizes}},
        {"vectorize": {"bf16_dot": True, **keys}},
    ]


# Unless the machine is one, Sapphire Rapids is emulated.
@pytest.mark.parametrize("target", [TARGET, "sapphirerapids"])
@pytest.mark.parametrize("sizes", [[4, 32, 2], [3, 8, 4], [1, 20, 6]])
def test_pairs_give_the_right_sums_in_partial_tiles_too(sizes, target):
    result = check(product(7, 13, 37), in_pairs(sizes, along=1), target=target, emit=["asm"])
    assert "vdpbf16ps" in result.asm


def test_auto_keeps_denormals():
    result = transformed(product(12, 64, 64), "auto", target=TARGET, emit=["asm"])
    assert "vfmadd" in result.asm
    assert "vdpbf16ps" not in result.asm


def test_the_returned_ir_runs_on_a_cpu_without_the_instruction():
    returned = transformed(product(7, 13, 37), "gemm-bf16", target=TARGET).ir
    assert "may_flush" in returned
    check(returned, target="x86-64-v3")


@pytest.mark.parametrize(
    ("program", "steps", "target", "reason"),
    [
        (product(8, 8, 32), in_pairs([4, 16, 2]), "x86-64-v4", "x86-64-v4 has no bf16 dot"),
        (matmul(8, 8, 32), in_pairs([4, 16, 2]), TARGET, "two bf16 operands"),
        (product(8, 9, 32), in_pairs([4, 16, 3]), TARGET, "pairs of terms"),
        (product(8, 32, 32), in_pairs([2, 2, 16], along=2), TARGET, "a parallel loop"),
    ],
    ids=["cpu", "type", "odd", "along"],
)
def test_what_cannot_use_the_instruction_is_refused(program, steps, target, reason):
    assert reason in refusal(program, steps, target=target).message
