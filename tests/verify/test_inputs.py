import numpy as np
import pytest

from tests.support.checking import check
from tests.support.evaluating import evaluate
from tests.support.examples import example
from tilewright.errors import InputError
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry
from tilewright.protocol import InputSpec
from tilewright.verify.buffers import Buffer
from tilewright.verify.draws import SIGNED
from tilewright.verify.inputs import Inputs, Style

DYNAMIC_MATMUL = example("kernels/matmul_dynamic")
MIXED = "func.func @f(%a: memref<?x4xf16>, %b: tensor<4096xi8>, %c: i32) { return }"
STYLE = Style((SIGNED,) * 4)


def inputs_of(text, specs=None):
    module = read(text, {}).module
    specs = {position: InputSpec(**spec) for position, spec in (specs or {}).items()}
    return Inputs(module, find_entry(module, None), specs)


def shapes(text, specs=None):
    return [argument.shape for argument in inputs_of(text, specs).make(STYLE)]


def test_inputs_are_seeded_signed_and_span_all_of_i8():
    first, again = inputs_of(MIXED).make(STYLE), inputs_of(MIXED).make(STYLE)
    assert all(map(np.array_equal, first, again))
    assert first[0].min() < 0 < first[0].max()
    assert (first[1].min(), first[1].max()) == (-128, 127)
    assert set(inputs_of(MIXED).make(Style(STYLE.spans, "whole"))[0].flat) == {-3, -2, -1, 1, 2, 3}


def test_the_request_sets_shapes_ranges_and_values():
    specs = {0: {"shape": [50, 4], "range": [2, 3]}, 1: {"range": [-1, 1]}, 2: {"value": 7}}
    a, b, c = inputs_of(MIXED, specs).make(STYLE)
    assert a.shape == (50, 4) and 2 <= a.min() < a.max() <= 3
    assert (set(b), c) == ({-1, 0, 1}, 7)


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ({3: {"value": 1}}, "names argument 3, but @f has 3"),
        ({0: {"shape": [5, 5]}}, r"argument 0 \(memref<\?x4xf16>\): the shape \[5, 5\] does not"),
        ({0: {"shape": [4]}}, "does not fit"),
        ({0: {"value": 1e6}}, "from -65504 to 65504"),
        ({1: {"range": [0, 256]}}, "from -128 to 255"),
        ({2: {"value": 0.5}}, "takes whole numbers"),
        ({0: {"shape": [2**30, 4]}}, "TILEWRIGHT_MAX_BUFFER_BYTES"),
    ],
)
def test_bad_specifications_are_refused(specs, message):
    with pytest.raises(InputError, match=message):
        inputs_of(MIXED, specs).make(STYLE)


def test_dynamic_sizes_agree_with_each_other_and_with_given_ones():
    (m, k), b, c = shapes(DYNAMIC_MATMUL)
    assert (b, c) == ((k, c[1]), (m, b[1])) and len({m, k, c[1]}) == 3
    a, b, c = shapes(DYNAMIC_MATMUL, {1: {"shape": [5, 0]}})
    assert (a[1], b, c) == (5, (5, 0), (a[0], 0))


def test_sizes_are_followed_through_pads_windows_reshapes_and_calls():
    text = """
    func.func @conv(%x: tensor<?xf32>, %w: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %r = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<?xf32>) outs(%y : tensor<?xf32>)
           -> tensor<?xf32>
      return %r : tensor<?xf32>
    }
    func.func @f(%x: tensor<?x4xf32>, %w: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
      %zero = arith.constant 0.0 : f32
      %wide = tensor.pad %flat low[1] high[4] {
      ^bb0(%i: index):
        tensor.yield %zero : f32
      } : tensor<?xf32> to tensor<?xf32>
      %r = call @conv(%wide, %w, %y) : (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""  # noqa: E501
    x, w, y = inputs_of(text).make(STYLE)
    assert (w.size, y.size) == (3, x.size + 5 - 2)
    assert evaluate(text, x, w, y).results[0].shape == y.shape


@pytest.mark.parametrize("element", [-1, 3, 13])
def test_guards_notice_a_write_before_between_or_after_the_rows(element):
    text = "func.func @f(%m: memref<3x3xf32, strided<[5, 1]>>) { return }"
    inputs = inputs_of(text)
    buffer = Buffer(np.ones((3, 3), "f4"), inputs.parameters[0].type)
    buffer.array[...] = 2
    assert buffer.array.strides == (20, 4) and buffer.guards_are_intact()
    np.lib.stride_tricks.as_strided(buffer.array, [2], [4 * element])[1] += 1
    assert not buffer.guards_are_intact()


@pytest.mark.parametrize("tile", ["%tile", "8"])
@pytest.mark.parametrize("padding", ["padding_value(%zero : f32)", ""])
def test_sizes_agree_through_pack_and_unpack(tile, padding):
    packed = "tensor<?x?x?xf32>" if tile == "%tile" else "tensor<?x?x8xf32>"
    tiling = f"outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [{tile}]"
    text = f"""!x = tensor<?x?xf32>
    func.func @f(%x: !x, %out: {packed}, %back: !x, %tile: index) -> !x {{
      %zero = arith.constant 0.0 : f32
      %p = linalg.pack %x {padding} {tiling} into %out : !x -> {packed}
      %u = linalg.unpack %p {tiling} into %back : {packed} -> !x
      return %u : !x
    }}"""
    assert "shapes were chosen" in check(text).verification.reason
