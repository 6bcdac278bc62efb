import re

import numpy as np
import pytest

import tilewright
from tests.support.attention import attention
from tests.support.checking import check
from tests.support.transforming import matmul, refusal


def online(**keys):
    return [{"online_softmax": {"match": "linalg.softmax", **keys}}]


@pytest.mark.parametrize(
    ("program", "keys"),
    [
        (attention(4, 6), {"pack": True}),
        (attention(5, 7, "causal", adds=True), {"rows": 2, "columns": 3}),
        (attention(4, 8, "mask", "guard", element="f64"), {"rows": 1, "columns": 2}),
        (attention(5, 7, "mask", "less the largest"), {"rows": 3}),
    ],
)
def test_only_a_tile_of_the_scores_is_stored(program, keys):
    result = check(program, online(**keys), threads=2)
    assert "tensor<2x3x" not in result.ir


@pytest.mark.parametrize("after", [None, "guard"])
def test_masked_rows_and_huge_values_give_what_they_did(after):
    program, random = attention(4, 6, "mask", after), np.random.default_rng(0)
    q, k, v = (random.normal(size=s).astype("f4") for s in [(6, 4, 8), (6, 8, 6), (6, 6, 8)])
    q[0], v[0] = 0, 3e38
    mask = np.zeros((4, 6), "f4")
    mask[0, :4], mask[1], mask[2, 2:] = -np.inf, -np.inf, -np.inf
    kernels = (
        tilewright.compile(program, {"steps": steps}, verify=False)
        for steps in ([], online(columns=2))
    )
    wanted, got = (kernel(q, k, v, mask) for kernel in kernels)
    assert np.isnan(wanted[:, 1]).all() == (after is None)
    assert np.isfinite(wanted[:, [0, 2, 3]]).all()
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6)


def test_auto_makes_one_kernel_of_it_and_its_steps_can_be_posted_again():
    program = attention(20, 9, "mask", "guard").replace(
        "return %y", "%z = arith.negf %y : tensor<6x20x8xf32>\nreturn %z"
    )
    result = check(program, "auto")
    assert "online_softmax" in result.strategy
    assert len(result.kernels) == 1
    assert tilewright.transform(program, result.strategy).ir == result.ir


@pytest.mark.parametrize(
    ("program", "steps", "reason"),
    [
        (attention(4, 6, after="less the largest"), online(columns=2), "needs whole rows"),
        (attention(4, 6, element="f16"), online(), "not of f32 or f64"),
        (attention(4, 6).replace("dimension(3)", "dimension(2)"), online(), "its last dimension"),
        (attention(8, 8).replace("ins(%folded, %v", "ins(%v, %folded"), online(), "one matmul"),
        (attention(8, 8).replace("return %y", "return %folded"), online(), "one matmul|whole"),
        (matmul(2, 2, 2), online(match="linalg.matmul"), "no `linalg.softmax` on tensors"),
    ],
)
def test_refusals(program, steps, reason):
    assert re.search(reason, refusal(program, steps).message)
