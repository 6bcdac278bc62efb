import itertools

import pytest

import tilewright
from tests.graph.test_layouts import assert_same_when_cut
from tests.graph.test_partition import plan_of
from tests.support.image_networks import Network

SIDE = 4


def network(window, stride, offset, margin):
    """`margin` zeros follow the last pixel."""
    net = Network((2, 3, SIDE, SIDE))
    size = offset + stride * (SIDE - 1) + 1 + margin - (window - 1)
    return net, [net.transposed_conv("%x", 8, window, stride, offset, size)]


@pytest.mark.parametrize(("window", "stride"), [(2, 2), (4, 2), (3, 3), (3, 2)])
def test_any_padding_gives_the_same_result(window, stride):
    for offset, margin in itertools.product(range(window + 1), (0, window - 1, window + 2)):
        assert_same_when_cut(*network(window, stride, offset, margin))


def test_no_zeros_are_inserted():
    net, results = network(4, 2, 2, 2)
    text = net.text(*results)
    assert not any("insert_slice" in it.name for it in plan_of(text, net.weights).kernels)
    assert tilewright.compile(text, weights=net.weights).verification.status == "passed"


def test_a_batch_loop_may_be_called_a_reduction():
    net, results = network(4, 2, 2, 2)
    steps = "steps: [{generalize: {match: linalg.conv_2d_nchw_fchw}}]"
    generic = tilewright.compile(net.text(*results), steps, weights=net.weights).ir
    text = generic.replace('["parallel"', '["reduction"', 1)
    assert not any("insert_slice" in it.name for it in plan_of(text, net.weights).kernels)
    assert tilewright.compile(text, weights=net.weights).verification.status == "passed"
