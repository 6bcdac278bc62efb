import pytest

from tilewright.errors import InputError
from tilewright.strategy import load

EVERY_OPTION = (
    "vectorize anchor-op=linalg.matmul anchor-func=f tile-sizes=64,64,64 tile-interchange=1,0,2 "
    "promote promote-full-tile-pad register-tile-sizes=4,8,1 register-promote=true "
    "register-promote-full-tile-pad=false split-transfers=linalg-copy "
    "vectorize-contraction-to=matrixintrinsics unroll-vector-transfers"
)
ITS_MEANING = """\
steps:
  - tile:
      match: {op: linalg.matmul, function: f, may_be_absent: true}
      sizes: [64, 64, 64]
      interchange: [1, 0, 2]
  - promote: {full_tile: true, alignment: 16}
  - tile: {sizes: [4, 8, 1]}
  - promote: {alignment: 16}
  - vectorize
lowering: {contraction: matmul, transfer_split: linalg_copy, unroll_transfers: true}
"""


@pytest.mark.parametrize("form", ["{}", '-test-linalg-codegen-strategy="{}"'])
def test_every_option_in_the_order_of_the_pass(form):
    assert load(None, flags=[form.format(EVERY_OPTION)]) == load(ITS_MEANING)


def test_steps_from_flags_have_no_line():
    assert {step.position() for step in load(None, flags=[EVERY_OPTION]).steps} == {(None, None)}


def test_several_strings_run_one_after_another():
    flags = ["anchor-op=linalg.matmul register-tile-sizes=12,32,16 vectorize", "vectorize"]
    assert load(None, flags=flags).to_yaml().splitlines()[1:] == [
        "steps:",
        "  - tile: {match: {op: linalg.matmul, may_be_absent: true}, sizes: [12, 32, 16]}",
        "  - vectorize",
        "  - vectorize: {match: {interface: linalg, may_be_absent: true}}",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["vectorise"], "did you mean `vectorize`?"),
        (["tile-sizes=4;8"], "takes whole numbers with commas between"),
        (["tile-sizes=4, 8"], "takes whole numbers with commas between"),
        (["vectorize vectorize"], "`vectorize` is repeated"),
        (["vectorize promote-full-tile-pad"], "has no effect without `promote`"),
        (["anchor-op=linalg.matmul"], "there is nothing to do"),
        (["vectorize split-transfers=linalg_copy"], "did you mean `linalg-copy`?"),
        (["vectorize-contraction-to=dot", "vectorize-contraction-to=outerproduct"], "differs"),
        (["tile-sizes=1,1 tile-interchange=0,2"], "is not a permutation"),
    ],
)
def test_a_bad_string_is_explained(flags, message):
    with pytest.raises(InputError) as raised:
        load(None, flags=flags)
    assert message in str(raised.value)
