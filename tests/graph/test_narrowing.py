import ml_dtypes
import numpy as np
import pytest

import tilewright
from tests.graph.test_partition import plan_of
from tests.support.networks import layers, run_layers
from tilewright import graph, pipeline, tuning
from tilewright.graph import narrowing
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import CompileRequest, TransformRequest, TuneRequest
from tilewright.targets import host

WIDTHS = [256, 320, 256]
MATRICES = ["layer0.weight", "layer1.weight"]
TYPES = {"bf16": ml_dtypes.bfloat16, "f16": np.float16}


@pytest.fixture(autouse=True)
def _small_weights_count(monkeypatch):
    monkeypatch.setattr(narrowing, "FEWEST_ELEMENTS", 100_000)


def network(stored_as="bf16", rows=1, widths=WIDTHS):
    text, weights = layers(widths, rows=rows)
    for name in MATRICES:
        weights[name] = weights[name].astype(TYPES[stored_as]).astype("f4")
    return text, weights


def narrowed(kernel):
    return [it.name for it in kernel.kernels if it.name.startswith("truncf")]


def assert_computes(kernel, weights, rows=1):
    x = np.random.default_rng(1).normal(size=(rows, WIDTHS[0])).astype("f4")
    np.testing.assert_allclose(kernel(x), run_layers(x.astype("f8"), weights), atol=5e-6)


@pytest.mark.parametrize(("stored_as", "rows"), [("bf16", 1), ("f16", 4)])
def test_weights_that_16_bits_hold_are_read_in_16_bits(stored_as, rows):
    text, weights = network(stored_as, rows)
    kernel = tilewright.compile(text, weights=weights)
    assert narrowed(kernel) == ["truncf_256x320", "truncf_320x256"]
    assert f"x{stored_as}>" in kernel.ir
    assert_computes(kernel, weights, rows)


def test_one_last_value_with_one_bit_more_keeps_its_weight_whole():
    text, weights = network()
    weights["layer0.weight"][-1, -1] = 1 + 2.0**-8
    weights["layer0.weight"][0, 0] = 2.0**-30
    kernel = tilewright.compile(text, weights=weights)
    assert narrowed(kernel) == ["truncf_320x256"]
    assert_computes(kernel, weights)


def test_a_denormal_weight_keeps_its_value():
    text, weights = network()
    for name in weights:
        weights[name][:] = 0
    weights["layer0.weight"][7, 5], weights["layer1.weight"][3, 7] = 2.0**-130, 2.0**100
    kernel = tilewright.compile(text, weights=weights)
    assert narrowed(kernel) and kernel(np.full((1, 256), 2.0**30, "f4"))[0, 3] == 1


@pytest.mark.parametrize("changes", [{"rows": 8}, {"widths": [256, 64, 256]}])
def test_weights_that_are_used_often_or_are_small_stay_as_they_are(changes):
    text, weights = network(**changes)
    assert not narrowed(tilewright.compile(text, weights=weights, verify=False))


def test_returned_ir_refuses_weights_that_it_would_round():
    text, weights = network()
    returned = tilewright.compile(text, weights=weights, verify=False).ir
    assert_computes(tilewright.compile(returned, "steps: []", weights=weights), weights)
    _, finer = layers(WIDTHS, rows=1)
    kernel = tilewright.compile(returned, "steps: []", weights=finer, verify=False)
    with pytest.raises(tilewright.InputError, match="values that bf16 cannot hold"):
        kernel(np.ones((1, 256), "f4"))


def test_a_returned_strategy_names_the_weights_that_it_is_for():
    text, weights = network()
    returned = pipeline.transform(TransformRequest(ir=text, weights=weights)).strategy
    _, finer = layers(WIDTHS, rows=1)
    with pytest.raises(tilewright.InputError, match="for weights that 16 bits hold exactly"):
        tilewright.compile(text, returned, weights=finer)


def test_the_rate_counts_the_bytes_that_are_read():
    text, weights = network()
    request = CompileRequest(ir=text, weights=weights, benchmark={"seconds": 0.05})
    figures = pipeline.compile(request).benchmark
    in_16_bits = sum(2 * weights[name].size for name in MATRICES)
    assert figures.gbytes_per_s * 1e9 * figures.median_s == pytest.approx(in_16_bits, rel=0.02)


@pytest.mark.parametrize("target", ["x86-64", "haswell", "neoverse-n1", "cuda:sm_80"])
def test_f16_is_for_targets_that_can_widen_it(target):
    text, weights = network("f16")
    result = pipeline.compile(
        CompileRequest(ir=text, weights=weights, target=target, benchmark=None)
    )
    assert bool(narrowed(result)) == (target != "x86-64")
    assert result.verification.status == "passed"


def test_a_weight_that_several_matmuls_read_is_stored_once():
    text, weights = network(widths=[320, 320, 320])
    text = text.replace("ins(%w1 :", "ins(%w0 :")
    request = CompileRequest(ir=text, weights=weights, benchmark=None)
    plan = Transformation.of(request).schedule.plan
    assert sum(call.narrows for call in plan.calls) == 1
    assert pipeline.compile(request).verification.status == "passed"


def test_a_kernel_can_be_taken_alone():
    text, weights = network()
    for name in ("matmul_relu_320x256", "truncf_320x256"):
        request = CompileRequest(ir=text, weights=weights, kernel=name, benchmark=None)
        result = pipeline.compile(request)
        assert "bf16" in result.ir and result.verification.status == "passed"


def test_steps_of_ones_own_widen_no_whole_weight():
    text, weights = network()
    strategy = "kernels: {'matmul_*': {steps: [tile: {match: linalg.matmul, sizes: [1, 16, 16]}]}}"
    kernel = tilewright.compile(text, strategy, weights=weights)
    assert "memref<16x16xbf16" in kernel.ir or "tensor<16x16xbf16" in kernel.ir
    assert_computes(kernel, weights)


def test_a_narrowed_model_can_be_tuned():
    text, weights = network()
    result = tuning.tune(TuneRequest(ir=text, weights=weights, budget_s=2))
    assert_computes(tilewright.compile(text, result.strategy, weights=weights), weights)


def test_a_product_of_weights_alone_is_left_as_it_is():
    text, weights = network()
    fixed = "%x = arith.constant dense_resource<x> : tensor<1x256xf32>\n%zero ="
    text = text.replace("%zero =", fixed).replace("ins(%x0,", "ins(%x,")
    kernel = tilewright.compile(text, weights=weights | {"x": np.ones((1, 256), "f4")})
    assert "bf16" not in kernel.ir


def test_a_kernel_alone_is_the_one_of_its_program():
    plan = plan_of(*network())
    for call in (it for it in plan.calls if not it.is_fixed):
        name = call.kernel.name
        alone = graph.partition(graph.isolate(call), graph.name_alone(name), {}, host(), name)
        assert alone.calls[-1].kernel.text == call.kernel.text
