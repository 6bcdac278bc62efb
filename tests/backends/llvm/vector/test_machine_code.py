"""The instructions of the innermost loops, for CPUs that this machine need not be."""

import re
from collections import Counter

import pytest

from tests.support.cpus import NAMES
from tests.support.examples import example
from tests.support.transforming import transformed
from tests.support.vectors import assembly


def innermost_loop(cpu, name, sizes, *, along=None, **params):
    """The mnemonics of the longest innermost loop; spills and reloads count as "stack"."""
    vectorize = "vectorize" if along is None else {"vectorize": {"along": along}}
    steps = [{"tile": {"sizes": sizes}}, vectorize]
    text = transformed(example(f"kernels/{name}", **params), steps, target=NAMES[cpu]).ir
    blocks = re.split(r"^(?=\.LBB\w+:|\W+ %bb\.)", assembly(text, cpu), flags=re.MULTILINE)
    loop = max((block for block in blocks if "Inner Loop Header" in block), key=len)
    stack = len(re.findall(r"(16|32|64)-byte (Folded )?(Spill|Reload)", loop))
    return Counter(re.findall(r"^\t(\w+)", loop, re.MULTILINE)) + Counter(stack=stack)


def count(mnemonics, pattern):
    return sum(number for name, number in mnemonics.items() if re.match(pattern, name))


@pytest.mark.parametrize(
    ("cpu", "tile", "multiplies"),
    [
        ("avx512", [6, 64, 1], 24),
        ("avx512", [12, 32, 16], 384),
        ("zen", [12, 32, 16], 384),
        ("avx2", [6, 16, 1], 12),
        ("avx2", [6, 16, 8], 96),
        ("neon", [6, 16, 4], 96),
        ("neon", [6, 16, 1], 24),
    ],
)
def test_a_register_tile_is_only_loads_and_multiply_adds(cpu, tile, multiplies):
    loop = innermost_loop(cpu, "matmul", tile, M=24, K=64, N=192)
    assert count(loop, "vfmadd|fmla") == multiplies
    assert count(loop, "stack|vperm|vshuf|vgather|vblend") == 0
    assert loop.total() < 2 * multiplies + 4


@pytest.mark.parametrize(("cpu", "multiplies", "shuffles"), [("avx512", 96, 32), ("zen", 128, 0)])
def test_half_registers_are_shared_only_where_they_cost_a_whole_one(cpu, multiplies, shuffles):
    loop = innermost_loop(cpu, "matmul", [8, 24, 8], M=192, K=64, N=24)
    assert count(loop, "vfmadd") == multiplies
    assert count(loop, "vperm|vshuf|vinsert|vblend") == shuffles


@pytest.mark.parametrize(
    ("cpu", "columns", "instruction", "expected"),
    [("vnni", 32, "vpdpbusd", 8 + 4), ("avx2", 8, "vpmaddwd", 8), ("neon", 16, "sdot", 16)],
)
def test_bytes_use_dot_product_instructions(cpu, columns, instruction, expected):
    loop = innermost_loop(cpu, "matmul_i8", [4, columns, 4], M=24, K=64, N=192)
    # VNNI has no product of two signed bytes, so each row of A needs a correction.
    assert loop[instruction] == expected
    assert count(loop, "stack|vpmull|mla|mul") == 0


@pytest.mark.parametrize(("cpu", "side"), [("avx512", 16), ("avx2", 8), ("neon", 4)])
def test_a_transpose_is_a_butterfly_of_shuffles(cpu, side):
    loop = innermost_loop(cpu, "transpose", [side, side], M=64, N=64)
    shuffles = count(loop, "vperm|vshuf|vunpck|vinsert|vblend|vmov[slhd]+dup|zip|trn|uzp")
    assert side <= shuffles <= 1.5 * side * (side.bit_length() - 1)
    assert count(loop, "stack|vgather|vscatter") == 0


def test_rows_share_the_instructions_of_their_sums():
    loop = innermost_loop("avx512", "row_sum", [16, 16], along=1, M=64, N=16)
    assert count(loop, "vadd") == 16
