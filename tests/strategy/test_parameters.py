import numpy as np
import pytest

from tilewright.errors import InputError
from tilewright.protocol import ValidateRequest
from tilewright.strategy import Strategy, check_params_used, load
from tilewright.targets import host

TILE = "params: {a: 1, b: 2}\nsteps: [{tile: {sizes: [$a, $b, $threads]}}]"


def test_the_request_goes_before_the_strategy():
    assert load(TILE, {"b": 7}, threads=3).steps[0].sizes == [1, 7, 3]


def test_numpy_numbers_are_plain_numbers():
    params = ValidateRequest(params={"a": np.int32(4), "b": np.float32(0.5), "c": True}).params
    assert repr(params) == "{'a': 4, 'b': 0.5, 'c': True}"


def test_built_ins_describe_the_host_and_can_be_defaults():
    strategy = load("params: {n: $host_nr}\nsteps: [{tile: {sizes: [$host_mr, $n, $lanes]}}]")
    assert strategy.steps[0].sizes == [*host().register_tile, host().lanes]


def test_a_parameter_keeps_its_type():
    text = "steps: [{lower: {to: $to, when: $on}}]"
    [step] = load(text, {"to": "affine", "on": False}).steps
    assert (step.to, step.when) == ("affine", False)


def test_a_parameter_that_is_only_searched_starts_at_its_first_value():
    strategy = load("search: {n: [8, 4]}\nsteps: [{tile: {sizes: [$n]}}]")
    assert (strategy.steps[0].sizes, strategy.search) == ([8], {"n": [8, 4]})


def test_values_for_the_ir_pass_through():
    strategy = load(TILE, {"M": 24})
    assert (strategy.params["M"], strategy.params["a"]) == (24, 1)
    assert strategy.used_params == {"a", "b"}


def test_a_mapping_is_left_as_it_was():
    source = {"params": {"a": 4}, "steps": [{"tile": {"sizes": ["$a"]}}]}
    assert load(source).steps[0].sizes == [4]
    assert source["steps"] == [{"tile": {"sizes": ["$a"]}}]


def test_an_unused_parameter_is_refused():
    check_params_used(["mr"], {"mr", "nr"})
    with pytest.raises(InputError, match=r"`mrr` is used by neither(.|\n)*did you mean `mr`"):
        check_params_used(["mrr"], {"mr", "nr"})


def test_a_finished_strategy_takes_only_new_parameters():
    strategy = Strategy(params={"M": 4}, steps=["vectorize"])
    assert load(strategy, {"M": 8}).params["M"] == 8
    with pytest.raises(InputError, match="`a` is already set in this Strategy"):
        load(load(TILE), {"a": 5})
