import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.importing import compiled, random
from tests.support.reading import fault
from tilewright.errors import VerificationError
from tilewright.frontends.importing import passes

# A convolution, attention over its rows, and a scan along them, in the forms that JAX prints.
NETWORK = """module @jit_network attributes {mhlo.num_replicas = 1 : i32} {
func.func public @main(%x: tensor<1x6x2xf32>, %k: tensor<3x2x4xf32>) -> (tensor<1x4xf32> {jax.result_info = "result"}) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %c = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [2], pad = [[1, 0]]}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x6x2xf32>, tensor<3x2x4xf32>) -> tensor<1x3x4xf32>
  %t = stablehlo.reshape %c : (tensor<1x3x4xf32>) -> tensor<3x4xf32>
  %s = stablehlo.dot_general %t, %t, contracting_dims = [1] x [1] : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x3xf32> loc("scores")
  %e = stablehlo.logistic %s : tensor<3x3xf32>
  %n = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<3x3xf32>, tensor<f32>) -> tensor<3xf32>
  %b = stablehlo.broadcast_in_dim %n, dims = [0] : (tensor<3xf32>) -> tensor<3x3xf32>
  %p = stablehlo.divide %e, %b : tensor<3x3xf32>
  %a = stablehlo.dot_general %p, %t, contracting_dims = [1] x [0] : (tensor<3x3xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  %h0 = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> tensor<1x4xf32>
  %i0 = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %i0, %h = %h0) : tensor<i32>, tensor<1x4xf32>
  cond {
    %end = stablehlo.constant dense<3> : tensor<i32>
    %more = stablehlo.compare LT, %i, %end, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %a, %i, %i0, sizes = [1, 4] : (tensor<3x4xf32>, tensor<i32>, tensor<i32>) -> tensor<1x4xf32>
    %new = func.call @step(%h, %row) : (tensor<1x4xf32>, tensor<1x4xf32>) -> tensor<1x4xf32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %new : tensor<i32>, tensor<1x4xf32>
  }
  return %r#1 : tensor<1x4xf32>
}
func.func private @step(%h: tensor<1x4xf32>, %v: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %s = stablehlo.add %h, %v : tensor<1x4xf32>
  %y = stablehlo.tanh %s : tensor<1x4xf32>
  return %y : tensor<1x4xf32>
}
}"""  # noqa: E501


def test_a_network_in_stablehlo_is_cut_into_kernels_that_know_their_sources():
    kernel, x, k = tilewright.compile(NETWORK), random(1, 6, 2), random(3, 2, 4)
    assert kernel.verification.reason is None
    assert any("scores" in each.sources for each in kernel.kernels)
    padded = np.pad(x[0], [(1, 0), (0, 0)])
    t = np.stack([np.tensordot(padded[n : n + 3], k, 2) for n in (0, 2, 4)])
    weights, h = 1 / (1 + np.exp(-t @ t.T)), 0
    for row in weights / weights.sum(1, keepdims=True) @ t:
        h = np.tanh(h + row)
    with kernel.on_trial():
        np.testing.assert_allclose(kernel(x, k)[0], h, atol=1e-5)


MOVES = """!t = tensor<4x3xi32>
func.func @main(%x: !t, %i: tensor<2x1xi32>, %u: tensor<5xui8>) -> (!t, tensor<5xui8>) {
  %rows = "stablehlo.gather"(%x, %i) <{slice_sizes = array<i64: 1, 3>, dimension_numbers = #stablehlo.gather<
      offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}>
      : (!t, tensor<2x1xi32>) -> tensor<3x2xi32>
  %y = "stablehlo.scatter"(%x, %i, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %s = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }) : (!t, tensor<2x1xi32>, tensor<3x2xi32>) -> !t
  %sorted = "stablehlo.sort"(%u) <{dimension = 0 : i64}> ({
  ^bb0(%a: tensor<ui8>, %b: tensor<ui8>):
    %c = stablehlo.compare LT, %a, %b, UNSIGNED : (tensor<ui8>, tensor<ui8>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }) : (tensor<5xui8>) -> tensor<5xui8>
  return %y, %sorted : !t, tensor<5xui8>
}"""  # noqa: E501


def test_an_update_out_of_bounds_is_dropped_and_signs_are_kept():
    x = np.arange(12, dtype=np.int32).reshape(4, 3)
    y, ordered = compiled(MOVES)(x, np.int32([[1], [7]]), np.uint8([200, 3, 255, 128, 3]))
    np.testing.assert_array_equal(y, x * [[1], [2], [1], [1]])
    assert (ordered.tolist(), ordered.dtype) == ([3, 3, 128, 200, 255], np.uint8)


LARGEST = """func.func @main(%x: tensor<1x5xui8>) -> (tensor<1x2xui8>, tensor<1x2xui8>, tensor<1x2xi32>) {
  %v, %i = chlo.top_k(%x, k = 2) : tensor<1x5xui8> -> (tensor<1x2xui8>, tensor<1x2xi32>)
  %n = stablehlo.iota dim = 1 : tensor<1x5xi32>
  %s:2 = "stablehlo.sort"(%x, %n) ({ ^bb0(%a: tensor<ui8>, %b: tensor<ui8>, %c: tensor<i32>, %d: tensor<i32>):
    %g = stablehlo.compare GT, %a, %b : (tensor<ui8>, tensor<ui8>) -> tensor<i1>
    stablehlo.return %g : tensor<i1>
  }) {dimension = 1 : i64, is_stable = true} : (tensor<1x5xui8>, tensor<1x5xi32>) -> (tensor<1x5xui8>, tensor<1x5xi32>)
  %w = stablehlo.slice %s#0 [0:1, 0:2] : (tensor<1x5xui8>) -> tensor<1x2xui8>
  %j = stablehlo.slice %s#1 [0:1, 0:2] : (tensor<1x5xi32>) -> tensor<1x2xi32>
  return %v, %w, %j : tensor<1x2xui8>, tensor<1x2xui8>, tensor<1x2xi32>
}"""  # noqa: E501


def test_the_largest_of_unsigned_integers():
    found = compiled(LARGEST, [])(np.uint8([[3, 200, 127, 255, 0]]))
    assert [it.tolist() for it in found] == [[[255, 200]], [[255, 200]], [[3, 1]]]


def test_the_largest_of_floats_in_their_total_order():
    text = LARGEST.replace("ui8", "f32").replace("%a, %b :", "%a, %b, TOTALORDER :")
    found = compiled(text, [])(np.float32([[-np.nan, -0.0, -1, 0, np.nan]]))
    assert [it.view(np.int32).tolist() for it in found] == [[[0x7FC00000, 0]]] * 2 + [[[4, 3]]]


def test_the_largest_of_a_dynamic_number_of_rows():
    text = """func.func @main(%a: tensor<?x4xf32>) -> tensor<?x2xf32> {
      %v, %i = chlo.top_k(%a, k = 2) : tensor<?x4xf32> -> (tensor<?x2xf32>, tensor<?x2xi32>)
      return %v : tensor<?x2xf32>
    }"""
    assert compiled(text, [])(np.float32([[1, -2, 5, 3]])).tolist() == [[5, 3]]


def test_a_composite_is_its_decomposition():
    text = """!t = tensor<2xf32>
    func.func public @model(%a: !t) -> !t {
      %r = stablehlo.composite "my.square" %a {decomposition = @square} : (!t) -> !t
      return %r : !t
    }
    func.func private @square(%a: !t) -> !t {
      %r = stablehlo.multiply %a, %a : !t
      return %r : !t
    }"""
    assert compiled(text)(np.float32([3, -4])).tolist() == [9, 16]


CHOICE_BY_SIZE = """!f = tensor<f32>
func.func @main(%a: tensor<4xf32>, %g: tensor<2xf32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<0.0> : !f
  %r = "stablehlo.select_and_scatter"(%a, %g, %zero) ({ ^bb0(%x: !f, %y: !f):
    %p = stablehlo.abs %x : !f
    %q = stablehlo.abs %y : !f
    %wins = stablehlo.compare GE, %p, %q : (!f, !f) -> tensor<i1>
    stablehlo.return %wins : tensor<i1>
  }, { ^bb0(%x: !f, %y: !f):
    %sum = stablehlo.add %x, %y : !f
    stablehlo.return %sum : !f
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}
    : (tensor<4xf32>, tensor<2xf32>, !f) -> tensor<4xf32>
  return %r : tensor<4xf32>
}"""


def test_a_corrected_op_in_the_body_of_another():
    found = compiled(CHOICE_BY_SIZE, [])(np.float32([1, -5, 3, 2]), np.float32([7, 8]))
    assert found.tolist() == [0, 7, 8, 0]


QUOTIENTS = """!c = tensor<4xcomplex<f32>>
!z = tensor<complex<f32>>
func.func @main(%a: !c, %b: !c) -> (!c, tensor<4xf32>, !z) {
  %q = stablehlo.divide %a, %b : !c
  %m = stablehlo.abs %b : (!c) -> tensor<4xf32>
  %one = stablehlo.constant dense<(1.0, 0.0)> : !z
  %large = stablehlo.slice %a [0:1] : (!c) -> tensor<1xcomplex<f32>>
  %r = stablehlo.reduce(%large init: %one) across dimensions = [0]
      : (tensor<1xcomplex<f32>>, !z) -> !z reducer(%x: !z, %y: !z) {
    %sum = stablehlo.add %x, %y : !z
    %whole = stablehlo.divide %sum, %sum : !z
    stablehlo.return %whole : !z
  }
  return %q, %m, %r : !c, tensor<4xf32>, !z
}"""


def test_complex_quotients_and_magnitudes_keep_the_whole_range():
    a, b = np.complex64([[1e30j, 1, 1 + 1j, 1], [3e30 + 4e30j, 3e-30 + 4e-30j, 0, np.inf]])
    quotients, magnitudes, in_a_body = compiled(QUOTIENTS)(a, b)
    wanted = [0.16 + 0.12j, 1.2e29 - 1.6e29j, complex(np.inf, np.inf), 0]
    np.testing.assert_allclose(quotients, wanted, rtol=1e-6)
    np.testing.assert_allclose(magnitudes, [5e30, 5e-30, 0, np.inf], rtol=1e-6)
    np.testing.assert_allclose(in_a_body, 1, rtol=1e-6)


RARE_FORMS = """!f = tensor<1x3x2xf32>
func.func @main(%x: !f, %k: tensor<2x1x2xf32>, %base: tensor<3xi32>, %power: tensor<3xi32>, %u: tensor<2xui4>)
    -> (tensor<1x2x2xf32>, tensor<3xi32>, tensor<2xui4>) {
  %c = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {reverse = [true]}
      {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (!f, tensor<2x1x2xf32>) -> tensor<1x2x2xf32>
  %p = stablehlo.power %base, %power : tensor<3xi32>
  %r = stablehlo.reverse %u, dims = [0] : tensor<2xui4>
  %m = stablehlo.maximum %u, %r : tensor<2xui4>
  return %c, %p, %m : tensor<1x2x2xf32>, tensor<3xi32>, tensor<2xui4>
}"""  # noqa: E501


def test_a_reversed_depthwise_window_a_power_of_zero_and_unsigned_nibbles():
    x, k = np.float32([[[1, 2], [3, 4], [5, 6]]]), np.float32([[[1, 1]], [[10, 10]]])
    bases, exponents = np.int32([0, 0, -1]), np.int32([64, 0, 65])
    found = compiled(RARE_FORMS, [])(x, k, bases, exponents, np.array([3, 12], ml_dtypes.uint4))
    assert [it.tolist() for it in found] == [[[[13, 24], [35, 46]]], [0, 1, -1], [12, 12]]


FAR_PLACES = """!t = tensor<300xi32>
func.func @main(%x: !t, %far: tensor<ui64>, %i: tensor<1xui8>) -> (tensor<1xi32>, !t) {
  %last = stablehlo.dynamic_slice %x, %far, sizes = [1] : (!t, tensor<ui64>) -> tensor<1xi32>
  %y = "stablehlo.scatter"(%x, %i, %last) <{scatter_dimension_numbers = #stablehlo.scatter<
      update_window_dims = [0], scatter_dims_to_operand_dims = [0]>}> ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    stablehlo.return %new : tensor<i32>
  }) : (!t, tensor<1xui8>, tensor<1xi32>) -> !t
  return %last, %y : tensor<1xi32>, !t
}"""


def test_an_unsigned_index_is_never_negative():
    far = np.array(2**63 + 1, np.uint64)
    last, y = compiled(FAR_PLACES, [])(np.arange(300, dtype=np.int32), far, np.uint8([200]))
    assert (last[0], y[200]) == (299, 299)


def test_a_faulty_lowering_of_stablehlo_does_not_pass(monkeypatch):
    run = passes.run
    monkeypatch.setattr(passes, "run", lambda *a, **k: run(*a, **k).replace(".tanh", ".atan"))
    step = NETWORK[NETWORK.index("func.func private") : -1].replace("private ", "")
    with pytest.raises(VerificationError, match="rewritten wrongly"):
        check(step)


CUSTOM_CALLS = """!t = tensor<3x3xf32>
func.func @main(%x: !t) -> !t {
  %a = stablehlo.custom_call @solve(%x) : (!t) -> !t
  %b = stablehlo.tanh %a : !t
  %c = stablehlo.custom_call @invert(%b) : (!t) -> !t loc("jit(f)/inv")
  return %c : !t
}"""


def test_each_op_that_cannot_be_lowered_is_named_with_its_line():
    message = fault(CUSTOM_CALLS).message
    assert 'custom_call at `line 3`: it calls "solve"' in message
    assert "`jit(f)/inv, line 5`" in message
    assert "tanh" not in message


def test_such_a_refusal_reads_no_op_of_a_freed_module():
    overwriting = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
    code = "import sys, tilewright; tilewright.transform(sys.argv[1])"
    command = [sys.executable, "-c", code, CUSTOM_CALLS]
    ended = subprocess.run(command, env=os.environ | overwriting, capture_output=True, text=True)
    assert 'it calls "solve"' in ended.stderr


TOSA = """func.func @main(%x: tensor<1x4x4x2xf32>, %w: tensor<3x3x3x2xf32>) -> tensor<1x2x2x3xf32> {
  %bias = "tosa.const"() <{values = dense<[0.5, -1.0, 2.0]> : tensor<3xf32>}> : () -> tensor<3xf32>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %c = tosa.conv2d %x, %w, %bias, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>,
      pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<1x4x4x2xf32>, tensor<3x3x3x2xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x3xf32>
  %r = tosa.clamp %c {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
  %p = tosa.max_pool2d %r {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>}
      : (tensor<1x4x4x3xf32>) -> tensor<1x2x2x3xf32>
  return %p : tensor<1x2x2x3xf32>
}"""  # noqa: E501


def test_a_network_in_tosa_computes_what_it_says():
    kernel, x, w = tilewright.compile(TOSA), random(1, 4, 4, 2), random(3, 3, 3, 2)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x[0], [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1)
    )
    sums = np.einsum("yxchw,fhwc->yxf", windows, w) + np.array([0.5, -1, 2])
    with kernel.on_trial():
        found = kernel(x, w)
    np.testing.assert_allclose(
        found[0], sums.clip(0, 6).reshape(2, 2, 2, 2, 3).max((1, 3)), atol=1e-5
    )


def test_quantized_tosa_rounds_as_its_specification_says():
    text = """!b = tensor<1x2x2x1xi8>
    func.func @main(%sums: tensor<2x2xi32>, %x: !b) -> (tensor<2x2xui8>, tensor<1x1x1x1xi8>, tensor<1x2x4x1xi32>) {
      %m = "tosa.const"() <{values = dense<1073741824> : tensor<2xi32>}> : () -> tensor<2xi32>
      %s = "tosa.const"() <{values = dense<[32, 30]> : tensor<2xi8>}> : () -> tensor<2xi8>
      %none = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
      %middle = "tosa.const"() <{values = dense<128> : tensor<1xui8>}> : () -> tensor<1xui8>
      %r = tosa.rescale %sums, %m, %s, %none, %middle {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = true,
          input_unsigned = false, output_unsigned = true}
          : (tensor<2x2xi32>, tensor<2xi32>, tensor<2xi8>, tensor<1xi32>, tensor<1xui8>) -> tensor<2x2xui8>
      %z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
      %a = tosa.avg_pool2d %x, %z, %z {acc_type = i32, kernel = array<i64: 2, 2>, stride = array<i64: 1, 1>,
          pad = array<i64: 0, 0, 0, 0>} : (!b, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x1x1xi8>
      %scale = tosa.const_shape {values = dense<[1, 1, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
      %offset = tosa.const_shape {values = dense<[0, -1]> : tensor<2xindex>} : () -> !tosa.shape<2>
      %border = tosa.const_shape {values = dense<[0, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
      %w = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR}
          : (!b, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x2x4x1xi32>
      return %r, %a, %w : tensor<2x2xui8>, tensor<1x1x1x1xi8>, tensor<1x2x4x1xi32>
    }"""  # noqa: E501
    image = np.int8([10, 20, -1, 2]).reshape(1, 2, 2, 1)
    scaled, mean, wider = run_tosa(text, np.int32([[5, 200], [-6, -200]]), image)
    assert scaled == [130, 255, 126, 0]
    assert mean == [8]
    assert wider == [40, 50, 70, 80, -4, -1, 5, 8]


def run_tosa(text, *arguments):
    kernel = tilewright.compile(text, {"steps": []})
    with kernel.on_trial():
        return [result.ravel().tolist() for result in kernel(*arguments)]


def test_tosa_keeps_infinities():
    text = """!t = tensor<1x1x3x1xf32>
    func.func @main(%x: !t) -> (!t, !t, tensor<1x1x1xi32>, !t) {
      %p = tosa.max_pool2d %x {kernel = array<i64: 1, 2>, pad = array<i64: 0, 0, 0, 1>, stride = array<i64: 1, 1>,
          nan_mode = IGNORE} : (!t) -> !t
      %n = tosa.abs %p : (!t) -> !t
      %m = tosa.reduce_min %n {axis = 3 : i32} : (!t) -> !t
      %i = tosa.argmax %x {axis = 2 : i32, nan_mode = IGNORE} : (!t) -> tensor<1x1x1xi32>
      %zeros = "tosa.const"() <{values = dense<0.0> : !t}> : () -> !t
      %s = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
      %z = tosa.mul %x, %zeros, %s : (!t, !t, tensor<1xi8>) -> !t
      return %p, %m, %i, %z : !t, !t, tensor<1x1x1xi32>, !t
    }"""  # noqa: E501
    found = run_tosa(text, np.float32([np.nan, -np.inf, np.nan]).reshape(1, 1, 3, 1))
    expected = [[-np.inf, -np.inf, np.nan], [np.inf, np.inf, np.nan], [1], [np.nan] * 3]
    np.testing.assert_equal(found, expected)


def test_tosa_fills_the_gaps_of_a_convolution_with_its_zero_point():
    text = """!x = tensor<1x1x2x1xi8>
    !k = tensor<1x1x1x1xi8>
    !y = tensor<1x1x3x1xi32>
    !z = tensor<1xi8>
    func.func @main(%x: !x, %k: !k, %b: tensor<1xi32>) -> (!y, !y) {
      %z = "tosa.const"() <{values = dense<-2> : !z}> : () -> !z
      %t = tosa.transpose_conv2d %x, %k, %b, %z, %z {acc_type = i32, stride = array<i64: 1, 2>,
          out_pad = array<i64: 0, 0, 0, 0>} : (!x, !k, tensor<1xi32>, !z, !z) -> !y
      %d = tosa.depthwise_conv2d %x, %k, %b, %z, %z {acc_type = i32, stride = array<i64: 1, 1>,
          dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>} : (!x, !k, tensor<1xi32>, !z, !z) -> !y
      return %t, %d : !y, !y
    }"""  # noqa: E501
    x, k = np.int8([1, 5]).reshape(1, 1, 2, 1), np.int8([[[[8]]]])
    assert run_tosa(text, x, k, np.int32([1])) == [[31, 1, 71], [1, 31, 71]]


def test_a_scan_from_the_end_and_the_gradient_of_overlapping_windows():
    text = """!t = tensor<4xui8>
    !s = tensor<ui8>
    func.func @main(%x: !t, %g: !t) -> (!t, !t) {
      %zero = stablehlo.constant dense<0> : !s
      %c = "stablehlo.reduce_window"(%x, %zero) ({ ^bb0(%a: !s, %b: !s):
        %m = stablehlo.maximum %a, %b : !s
        stablehlo.return %m : !s
      }) {window_dimensions = array<i64: 4>, padding = dense<[[0, 3]]> : tensor<1x2xi64>} : (!t, !s) -> !t
      %d = "stablehlo.select_and_scatter"(%x, %g, %zero) ({ ^bb0(%a: !s, %b: !s):
        %keeps = stablehlo.compare GE, %a, %b : (!s, !s) -> tensor<i1>
        stablehlo.return %keeps : tensor<i1>
      }, { ^bb0(%a: !s, %b: !s):
        %sum = stablehlo.add %a, %b : !s
        stablehlo.return %sum : !s
      }) {window_dimensions = array<i64: 3>, padding = dense<1> : tensor<1x2xi64>} : (!t, !t, !s) -> !t
      return %c, %d : !t, !t
    }"""  # noqa: E501
    largest, gradient = compiled(text, [])(np.uint8([0, 200, 200, 7]), np.uint8([1, 2, 4, 8]))
    assert (largest.tolist(), gradient.tolist()) == ([200, 200, 200, 7], [0, 7, 8, 0])


def test_unsigned_factors_rows_out_of_range_and_floats_that_do_not_fit():
    text = """!u = tensor<2xui8>
    !f = tensor<2xf32>
    func.func @main(%u: !u, %x: !f, %i: tensor<2x1xi32>) -> (tensor<i32>, tensor<f32>, !f, !u, !u) {
      %n = stablehlo.dot_general %u, %u, contracting_dims = [0] x [0] : (!u, !u) -> tensor<i32>
      %w = stablehlo.convert %u : (!u) -> !f
      %p = stablehlo.dot_general %w, %x, contracting_dims = [0] x [0] : (!f, !f) -> tensor<f32>
      %r = "stablehlo.gather"(%x, %i) <{slice_sizes = array<i64: 1>, dimension_numbers = #stablehlo.gather<
          collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}> : (!f, tensor<2x1xi32>) -> !f
      %b = stablehlo.optimization_barrier %u : !u
      %ones = stablehlo.popcnt %b : !u
      %zeros = stablehlo.count_leading_zeros %ones : !u
      %c = stablehlo.convert %x : (!f) -> !u
      return %n, %p, %r, %zeros, %c : tensor<i32>, tensor<f32>, !f, !u, !u
    }"""  # noqa: E501
    found = compiled(text, [])(np.uint8([200, 1]), np.float32([-1, 300]), np.int32([[9], [-1]]))
    assert [it.tolist() for it in found] == [40001, 100, [300, -1], [6, 7], [0, 255]]


def test_fourier_transforms_along_several_axes():
    text = """!c = tensor<3x3xcomplex<f32>>
    func.func @main(%x: tensor<3x4xf32>) -> (!c, tensor<3x5xf32>) {
      %f = stablehlo.fft %x, type = RFFT, length = [3, 4] : (tensor<3x4xf32>) -> !c
      %y = stablehlo.fft %f, type = IRFFT, length = [5] : (!c) -> tensor<3x5xf32>
      return %f, %y : !c, tensor<3x5xf32>
    }"""
    spectrum, rows = compiled(text, [])(x := random(3, 4))
    np.testing.assert_allclose(spectrum, np.fft.rfft2(x), atol=1e-5)
    np.testing.assert_allclose(rows, np.fft.irfft(np.fft.rfft2(x), 5), atol=1e-5)


def test_tosa_keeps_infinities_where_its_shapes_must_be_inferred():
    text = """!t = tensor<1x1x2x1xf32>
    !any = tensor<?x?x?x?xf32>
    func.func @main(%x: !t) -> (!any, !any) {
      %p = tosa.max_pool2d %x {kernel = array<i64: 1, 2>, pad = array<i64: 0, 0, 1, 0>, stride = array<i64: 1, 1>}
          : (!t) -> !any
      %m = tosa.reduce_max %p {axis = 3 : i32} : (!any) -> !any
      %s = tosa.add %m, %m : (!any, !any) -> !any
      return %m, %s : !any, !any
    }"""  # noqa: E501
    found = run_tosa(text, np.float32([-np.inf, 3]).reshape(1, 1, 2, 1))
    assert found == [[-np.inf, 3], [-np.inf, 6]]


def test_tosa_ignores_nan_where_its_shapes_must_be_inferred():
    text = """func.func @main(%x: tensor<2xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
      %m = tosa.reduce_max %x {axis = 0 : i32, nan_mode = IGNORE} : (tensor<2xf32>) -> tensor<?xf32>
      return %m, %m : tensor<?xf32>, tensor<?xf32>
    }"""
    assert np.isnan(run_tosa(text, np.float32([np.nan, np.nan]))).all()


def test_an_invalid_op_of_tosa_is_not_called_unknown():
    text = """func.func @main(%x: tensor<3xf32>) -> tensor<4xf32> {
      %r = tosa.add %x, %x : (tensor<3xf32>, tensor<3xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    assert "not broadcast compatible" in fault(text).message
