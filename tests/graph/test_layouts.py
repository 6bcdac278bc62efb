import numpy as np
import pytest

import tilewright
from tests.graph.test_partition import names, plan_of
from tests.support.evaluating import evaluate
from tests.support.image_networks import Network
from tilewright import graph
from tilewright.targets import host


def random_network(seed):
    random = np.random.default_rng(seed)
    net = Network((random.integers(1, 3), random.choice([3, 8]), 7, 9), seed)
    layers = [
        lambda x: net.conv(x, random.choice([4, 8, 9]), random.choice([1, 3])),
        lambda x: net.conv(x, 8, 3, *random.permutation([1, 2])),
        lambda x: net.add(x, net.relu(net.conv(x, net.shapes[x][1]))),
        lambda x: net.concat(net.conv(x, 8, 1), x),
        lambda x: net.add_index(x, random.integers(4)),
        lambda x: net.pool(x, 1),
        lambda x: net.resize(x, 1.25),
        lambda x: net.every_other_channel(x) if min(net.shapes[x][1::2]) > 1 else x,
        *(net.depthwise, net.relu, net.scale),
    ]
    values = [net.conv("%x", 8)]
    for number in random.integers(len(layers), size=6):
        values.append(layers[number](values[-1]))
    ends = [net.flatten, net.relu, lambda x: net.total(x, [1]), lambda x: net.total(x, [2, 3])]
    return net, [ends[seed % 4](values[-1]), values[random.integers(len(values))]]


def assert_same_when_cut(net, results):
    x = net.random.normal(size=net.shapes["%x"]).astype("f4")
    text = net.text(*results)
    rewritten = str(plan_of(text, net.weights).module)
    found, wanted = (evaluate(it, x, weights=net.weights).results for it in (rewritten, text))
    for pair in zip(found, wanted, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_layouts_change_no_result(seed):
    net, results = random_network(seed)
    assert_same_when_cut(net, results)


@pytest.mark.parametrize("seed", [1, 2])
def test_their_kernels_are_right_too(seed):
    net, results = random_network(seed)
    model = tilewright.compile(net.text(*results), weights=net.weights)
    assert model.verification.status == "passed"


@pytest.mark.parametrize("seed", range(8))
def test_a_kernel_that_is_taken_alone_stays_what_it_was(seed):
    net, results = random_network(seed)
    plan = plan_of(net.text(*results), net.weights)
    for call in (call for call in plan.calls if not call.is_fixed):
        name = call.kernel.name
        alone = graph.partition(graph.isolate(call), f"{name}_alone", {}, host(), name)
        assert alone.calls[-1].kernel.text == call.kernel.text


def test_nothing_is_copied_between_convolutions():
    net = Network((1, 3, 12, 10))
    plan = plan_of(net.text(net.conv(net.relu(net.conv("%x", 16)), 8)), net.weights)
    assert names(plan) == ["conv3x3_relu_16x12x10", "conv3x3_8x12x10"]
    first, second = (call.kernel.text for call in plan.calls)
    assert plan.calls[0].outputs[0].shape == [1, 14, 12, 16]
    assert first.count("tensor.pad") == 1
    assert "tensor.pad" not in second


def test_a_pointwise_convolution_alone_keeps_its_layout():
    net = Network((1, 16, 6, 6))
    (kernel,) = plan_of(net.text(net.relu(net.conv("%x", 16, 1))), net.weights).kernels
    assert "linalg.conv_2d_nchw_fchw" in kernel.text
