import itertools

import numpy as np
import pytest
import torch

import tilewright
from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.transforming import refusal

ATTENTION = example("pipelines/causal_attention", H=2, N=14, D=3)
ADDED = ATTENTION.replace(
    "%seen = arith.select %is_later, %hidden, %score : f32",
    "%mask = arith.select %is_later, %hidden, %zero : f32\n%seen = arith.addf %score, %mask : f32",
)
WRAPPING = ATTENTION.replace(
    "%is_later = arith.cmpi sgt, %j, %i",
    """%two = arith.constant 2 : index
    %back = arith.subi %i, %two : index
    %is_later = arith.cmpi ugt, %j, %back""",
)
BY_ROWS = [
    {"decompose": {"match": "linalg.softmax"}},
    {"fuse": {"match": {"name": "mixed"}, "sizes": [1, 4]}},
]
SKIP = {"skip_masked": {"match": {"name": "masked"}, "multiple": 2}}


@pytest.mark.parametrize("predicate", ["sgt", "ugt"])
def test_every_op_from_the_scores_to_the_values_stops_at_the_mask(predicate):
    lines = outline(check(ATTENTION.replace("sgt", predicate), [*BY_ROWS, SKIP]).ir).splitlines()
    in_tiles = [line for line in lines if line.startswith("    linalg")]
    assert sum("≤14" in line for line in in_tiles) == 8
    assert not any("x14" in line for line in in_tiles)


@pytest.mark.parametrize("program", [ATTENTION, ADDED], ids=["selected", "added"])
def test_values_that_are_not_finite_spread_as_they_did(program):
    whole, skipping = (
        tilewright.compile(program, {"steps": steps}, verify=False)
        for steps in (BY_ROWS, [*BY_ROWS, SKIP])
    )
    for spoilt, value in itertools.product(range(3), [np.inf, -np.inf, np.nan, 3e38]):
        arrays = np.random.default_rng(0).random((3, 2, 14, 3), "f4")
        arrays[spoilt, 0, 12] = value
        np.testing.assert_array_equal(skipping(*arrays), whole(*arrays))


@pytest.mark.parametrize(
    ("program", "steps", "message"),
    [
        (ATTENTION, BY_ROWS[:1], "some of its rows see all of loop 2"),
        (ATTENTION.replace("0xFF800000", "-9.0"), BY_ROWS, "does not select minus infinity"),
        (WRAPPING, BY_ROWS, "does not select minus infinity"),
        (
            ATTENTION.replace("ins(%weights, %v", "ins(%masked, %v"),
            BY_ROWS,
            "may change the result of linalg.batch_matmul",
        ),
    ],
    ids=["not in tiles", "a finite mask", "unsigned, of a negative number", "no softmax"],
)
def test_it_is_refused_where_the_hidden_part_may_count(program, steps, message):
    assert message in refusal(program, [*steps, SKIP]).message


def test_auto_skips_the_half_that_pytorchs_causal_attention_hides():
    class Causal(torch.nn.Module):
        def forward(self, q, k, v):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    model = tilewright.compile(torch.export.export(Causal(), tuple(torch.rand(3, 1, 2, 256, 8))))
    assert model.verification.status == "passed"
    assert any("skip_masked" in kernel.strategy for kernel in model.kernels)
