import itertools
from collections import Counter
from random import Random

import numpy as np
import pytest
from iree.compiler import ir

from tests.support.examples import example
from tests.support.networks import layers, line_of
from tilewright import frontends, graph
from tilewright.graph.memory import plan_arena
from tilewright.ir.context import new_context
from tilewright.ir.edit import symbol_name
from tilewright.ir.entry import find_entry
from tilewright.targets import host


def plan_of(text, weights=None):
    program = frontends.load(text, weights)
    entry = symbol_name(find_entry(program.module, None))
    return graph.partition(program.module, entry, program.weights, host())


def names(plan, *, fixed=False):
    return [call.kernel.name for call in plan.calls if call.is_fixed == fixed]


def test_equal_layers_are_one_kernel_with_other_weights():
    text, weights = layers([16, 32, 32, 32, 8])
    plan = plan_of(text, weights)
    middle = "matmul_relu_8x32x32"
    assert names(plan) == ["matmul_relu_8x32x16", middle, middle, "matmul_relu_8x8x32"]
    assert len(plan.kernels) == 3
    assert set(plan.calls[1].inputs).isdisjoint(plan.calls[2].inputs)
    assert line_of(text, "linalg.matmul", 2) in plan.calls[2].lines


def test_a_transformer_block_is_cut_at_its_products_and_its_rows():
    stems = [
        name.rpartition("_")[0] for name in names(plan_of(example("pytorch/transformer_block")))
    ]
    assert Counter(stems) == Counter(matmul=5, batch_matmul=2, softmax=1, norm=2, matmul_gelu=1)


def test_what_a_batch_norm_makes_of_its_weights_is_a_kernel_that_runs_once():
    text = """!x = tensor<4x16xf32>
    !c = tensor<16xf32>
    #all = affine_map<(i, j) -> (i, j)>
    func.func @f(%x: !x) -> !x {
      %variance = arith.constant dense_resource<variance> : !c
      %y = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (j)>, #all],
          iterator_types = ["parallel", "parallel"]} ins(%x, %variance : !x, !c) outs(%x : !x) {
      ^bb0(%a: f32, %v: f32, %o: f32):
        %epsilon = arith.constant 1.0e-5 : f32
        %sum = arith.addf %v, %epsilon : f32
        %scale = math.rsqrt %sum : f32
        %r = arith.mulf %a, %scale : f32
        linalg.yield %r : f32
      } -> !x
      return %y : !x
    }"""
    plan = plan_of(text, {"variance": np.ones(16, "f4")})
    assert names(plan, fixed=True) == ["rsqrt_16"]
    assert "rsqrt" not in plan.calls[-1].kernel.text


@pytest.mark.parametrize(
    "text",
    [
        example("kernels/matmul", M=4, K=4, N=4),
        example("pytorch/mlp_dynamic_batch"),
        "func.func @f(%x: f32) -> f32 { return %x : f32 }",
    ],
    ids=["buffers", "dynamic sizes", "scalars"],
)
def test_what_is_no_flow_of_known_tensors_stays_whole(text):
    assert plan_of(text) is None


@pytest.mark.parametrize("seed", range(20))
def test_tensors_that_are_alive_together_share_no_byte(seed):
    random, tensors, calls = Random(seed), [], []
    with new_context():
        for _ in range(40):
            made = graph.Tensor("computed", ir.Type.parse(f"tensor<{random.randint(1, 900)}xi16>"))
            inputs = random.sample(tensors[-6:], min(len(tensors), random.randint(0, 3)))
            calls.append(graph.Call(None, inputs, [made], [], [], False, None, [], []))
            tensors.append(made)
        offsets, size = plan_arena(calls, set())
        spans = {it: range(offsets[it], offsets[it] + it.byte_count) for it in tensors}
    last = {it: n for n, call in enumerate(calls) for it in call.inputs + call.outputs}
    for (_, early), (birth, late) in itertools.combinations(enumerate(tensors), 2):
        if birth <= last[early]:
            assert spans[early].stop <= spans[late].start or spans[late].stop <= spans[early].start
    assert max(span.stop for span in spans.values()) <= size < sum(map(len, spans.values())) / 3
    assert all(offset % 64 == 0 for offset in offsets.values())
