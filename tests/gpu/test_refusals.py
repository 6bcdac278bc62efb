"""Mappings that would race, or that no GPU could launch."""

import pytest

from tests.gpu.cases import TARGET, steps
from tests.support.transforming import generic, matmul, refusal

BLOCKS = "tile: {sizes: [64, 64], loop: blocks}"
THREADS = "tile: {sizes: [4, 4], loop: threads}"
WARPS = "tile: {sizes: [32, 32], loop: warps}"
PROMOTE = "promote: {operands: [0, 1], memory_space: workgroup}"
PRODUCT = matmul(128, 512, 128)
WINDOWS = generic(["64x64xf32", "127xf32"], ["i, j", "i + j"], "linalg.yield %a : f32")


@pytest.mark.parametrize(
    ("text", "lines", "reason"),
    [
        (WINDOWS, ["tile: {sizes: [8, 8], loop: blocks}"], "would race"),
        (PRODUCT, [BLOCKS, THREADS, PROMOTE], "would race for one workgroup buffer"),
        (PRODUCT, [BLOCKS, "tile: {sizes: [1, 1], loop: threads}"], "needs 4096 threads"),
        (PRODUCT, [BLOCKS, PROMOTE], "bytes of workgroup memory, and cuda:sm_90 has 232448"),
        (PRODUCT, [THREADS], "threads exist only inside a block"),
        (PRODUCT, [PROMOTE], "workgroup memory exists only inside a block"),
        (PRODUCT, ["tile: {sizes: [0, 0, 8]}", BLOCKS], "blocks cannot wait for each other"),
        (PRODUCT, [BLOCKS, THREADS, "tile: {sizes: [2, 2], loop: warps}"], "cannot hold warps"),
        (PRODUCT, [BLOCKS, WARPS, "lower: {to: warp}"], "two f16 or two bf16 operands"),
        (PRODUCT, ["lower: {to: library_call}"], "GPU"),
        (matmul("?", 8, 8), ["tile: {sizes: [4, 4], loop: blocks}"], "has a dynamic size"),
        (
            PRODUCT,
            [
                BLOCKS,
                "tile: {sizes: [0, 0, 8]}",
                "promote: {operands: [2], memory_space: workgroup, stages: 2}",
            ],
            "cannot be copied ahead",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_it_is_refused_with_the_reason(text, lines, reason):
    diagnostic = refusal(text, steps(*lines), target=TARGET)
    assert reason in diagnostic.message
    assert (diagnostic.source, diagnostic.line) == ("strategy", 1 + len(lines))
