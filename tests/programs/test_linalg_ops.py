"""Walks the linalg dialect's list of ops, so that none is forgotten."""

import pytest

from tests.support.checking import check
from tests.support.linalg_ops import program, uses_of
from tests.support.strategies import assert_all_vectorized, tile_and_vectorize
from tilewright.frontends.text.known_ops import dialect_ops

NAMES = sorted(name.removeprefix("linalg.") for name in dialect_ops("linalg"))
# The first two stand in the generic's body; the others in packing.mlir, since they need tensors.
COVERED_ELSEWHERE = {"index", "yield", "pack", "unpack"}
WINOGRAD = [name for name in NAMES if name.startswith("winograd")]
NEED_POSITIVE_INPUTS = ["div_unsigned", "log", "powf", "rsqrt", "sqrt"]
OTHERS = [
    name for name in NAMES if name not in {*COVERED_ELSEWHERE, *WINOGRAD, *NEED_POSITIVE_INPUTS}
]
GROUPS = [
    NEED_POSITIVE_INPUTS,
    *(OTHERS[start : start + 24] for start in range(0, len(OTHERS), 24)),
]


@pytest.mark.parametrize("names", GROUPS, ids=lambda names: f"{names[0]}-to-{names[-1]}")
def test_ops_verify_as_they_are_and_vectorized(names):
    uses = [use for name in names for use in uses_of(name)]
    count = sum(len(use.types) for use in uses)
    positive = {str(n): {"range": [1, 4]} for n in range(count)}
    inputs = positive if names is NEED_POSITIVE_INPUTS else {}
    check(program(uses), inputs=inputs)
    assert_all_vectorized(check(program(uses), tile_and_vectorize(2), inputs=inputs))
