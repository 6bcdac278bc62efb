"""Pads that crop, and `materialize_in_destination`, against values that are worked out here."""

import itertools

import numpy as np
import pytest

from tests.support.transforming import refusal, transformed
from tilewright import InputError, pipeline
from tilewright.protocol import TransformRequest

STRATEGIES = ["steps: []", "auto"]
AMOUNTS = [(-1, 2), (2, -3), (-2, -2), (-7, 3), (-9, 5), (5, -9), (-3, -4)]
X = np.arange(1, 8, dtype=np.float32)


def kernel_for(text, strategy="steps: []"):
    return pipeline.transformation.Transformation.of(
        TransformRequest(ir=text, strategy=strategy)
    ).build()


def pad(result, source, low, high, sizes):
    return f"""%{result} = tensor.pad %{source} low[{low}] high[{high}] {{
      ^bb0(%i: index): tensor.yield %fill : f32
    }} : tensor<{sizes[0]}xf32> to tensor<{sizes[1]}xf32>"""


def padded(low, high):
    return [X[i - low] if 0 <= i - low < 7 else -1 for i in range(7 + low + high)]


def function(arguments, body, size):
    return f"""func.func @f({arguments}) -> tensor<{size}xf32> {{
    %fill = arith.constant -1.0 : f32
    {body}
    return %r : tensor<{size}xf32> }}"""


@pytest.mark.parametrize(("low", "high"), AMOUNTS)
def test_a_negative_amount_crops(low, high):
    size = 7 + low + high
    text = function("%x: tensor<7xf32>", pad("r", "x", low, high, (7, size)), size)
    assert kernel_for(text, "auto")(X).tolist() == padded(low, high)


@pytest.mark.parametrize("size", [7, "?"])
def test_a_dynamic_amount_may_be_negative(size):
    arguments = f"%x: tensor<{size}xf32>, %low: index, %high: index"
    kernel = kernel_for(function(arguments, pad("r", "x", "%low", "%high", (size, "?")), "?"))
    for low, high in itertools.product(range(-10, 11), repeat=2):
        if low + high >= -7:
            assert kernel(X, low, high).tolist() == padded(low, high), (low, high)
    with pytest.raises(InputError, match="crops more elements"):
        kernel(X, -4, -4)


def test_what_was_cropped_does_not_come_back_with_the_next_pad():
    pads = pad("p", "x", -2, 0, (7, 5)) + pad("q", "p", 2, 0, (5, 7))
    negate = "%r = linalg.negf ins(%q : tensor<7xf32>) outs(%x : tensor<7xf32>) -> tensor<7xf32>"
    kernel = kernel_for(function("%x: tensor<7xf32>", pads + negate, 7), "steps: [generalize]")
    assert kernel(X).tolist() == [1, 1, -3, -4, -5, -6, -7]


T, M = "tensor<2x4xf32>", "memref<2x4xf32>"


def writing(body):
    return f"""func.func @f(%m: {M}, %other: {M}, %first: i1) {{
    %two = arith.constant 2.0 : f32
    %t = bufferization.to_tensor %m restrict writable : {M} to {T}
    {body}
    return }}"""


def filling(target, type_=T, into=None):
    return f"""%new = linalg.fill ins(%two : f32) outs({target} : {type_}) -> {type_}
    %kept = bufferization.materialize_in_destination %new in {into or target}
      : ({type_}, {type_}) -> {type_}"""


WRITES = [
    (filling("%t"), np.s_[:]),
    (filling("%t", into="%new"), np.s_[:]),
    (
        f"%s = tensor.extract_slice %t[1, 0] [1, 2] [1, 2] : {T} to tensor<2xf32>\n"
        + filling("%s", "tensor<2xf32>"),
        np.s_[1, ::2],
    ),
    (
        f"%s = tensor.collapse_shape %t [[0, 1]] : {T} into tensor<8xf32>\n"
        + filling("%s", "tensor<8xf32>"),
        np.s_[:],
    ),
    (
        f"%r = affine.for %i = 0 to 2 iter_args(%p = %t) -> {T} {{\n"
        + f"{filling('%p')}\naffine.yield %kept : {T} }}",
        np.s_[:],
    ),
]


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("body", "written"), WRITES, ids=range(len(WRITES)))
def test_the_data_lands_in_the_memref_of_a_writable_tensor(body, written, strategy):
    memory, other, expected = np.ones((3, 2, 4), np.float32)
    kernel_for(writing(body), strategy)(memory, other, True)
    expected[written] = 2
    assert memory.tolist() == expected.tolist()


def test_a_destination_that_depends_on_a_branch_is_refused():
    choice = f"""%u = bufferization.to_tensor %other restrict writable : {M} to {T}
    %either = arith.select %first, %t, %u : {T}\n"""
    assert "depends on a branch" in refusal(writing(choice + filling("%either")), "auto").message


def test_the_packing_ops_of_the_tensor_dialect_are_those_of_linalg():
    tiles = "inner_dims_pos = [0] inner_tiles = [4]"
    text = f"""func.func @f(%x: tensor<8xf32>, %out: {T}) -> ({T}, tensor<8xf32>) {{
      %p = tensor.pack %x {tiles} into %out : tensor<8xf32> -> {T}
      %u = tensor.unpack %p {tiles} into %x : {T} -> tensor<8xf32>
      return %p, %u : {T}, tensor<8xf32> }}"""
    x = np.arange(8, dtype=np.float32)
    packed, unpacked = kernel_for(text)(x, np.zeros((2, 4), np.float32))
    assert (packed.tolist(), unpacked.tolist()) == (x.reshape(2, 4).tolist(), x.tolist())
    assert transformed(text, [{"mark": {"match": "tensor.pack"}}]).steps[0].matched == 1
