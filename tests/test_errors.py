"""A caller tells a limit from other bad input by the error's type."""

import pytest

from tests.support.transforming import matmul, transformed
from tilewright import InputError
from tilewright.errors import LimitError

UNROLL = [{"tile": {"sizes": [1, 1, 1]}}, {"unroll": {"factor": "full"}}]
HUGE_VECTOR = "func.func @f(%a: vector<4096x4096xf32>) { return }"


@pytest.mark.parametrize(
    ("program", "strategy"),
    [
        (matmul(512, 512, 512), ["vectorize"]),
        (matmul(2, 1_000_000, 2), UNROLL),
        (matmul(1 << 20, 1 << 20, 2), []),
        (HUGE_VECTOR, []),
        ("func.func @f() {" + "(" * 1000, []),
        (matmul(2, 2, 2), "steps: " + "[" * 200 + "]" * 200),
    ],
    ids=["vectorize", "unroll", "buffer", "vector", "brackets", "yaml"],
)
def test_input_past_a_limit_is_a_limit_error(program, strategy):
    with pytest.raises(LimitError):
        transformed(program, strategy)


def test_naming_a_limit_does_not_make_an_error_one():
    with pytest.raises(InputError) as raised:
        transformed(matmul(2, 2, 2), "steps: [TILEWRIGHT_MAX_OPS]")
    assert "TILEWRIGHT_MAX_OPS" in str(raised.value)
    assert not isinstance(raised.value, LimitError)
