"""Kernels of one text are verified against another, to see what is caught and what is not."""

import contextlib
import time

import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.examples import example
from tests.support.verifying import verifier_of, verify
from tilewright.errors import InputError, VerificationError
from tilewright.protocol import InputSpec

DOT = """
func.func @f(%a: memref<8x4096x${T}>, %b: memref<4096x8x${T}>, %c: memref<8x8x${T}>) {
  %x = memref.subview %a[0, 0] [8, ${K}] [1, 1]
       : memref<8x4096x${T}> to memref<8x${K}x${T}, strided<[4096, 1]>>
  %y = memref.subview %b[0, 0] [${K}, 8] [1, 1]
       : memref<4096x8x${T}> to memref<${K}x8x${T}, strided<[8, 1]>>
  linalg.matmul ins(%x, %y : memref<8x${K}x${T}, strided<[4096, 1]>>,
                             memref<${K}x8x${T}, strided<[8, 1]>>) outs(%c : memref<8x8x${T}>)
  return
}"""


def elementwise(body, source="f32", target="f32"):
    return f"""func.func @f(%a: memref<500x{source}>, %b: memref<500x{target}>) {{
      linalg.map ins(%a : memref<500x{source}>) outs(%b : memref<500x{target}>)
        (%x: {source}, %old: {target}) {{
        {body}
        linalg.yield %y : {target}
      }}
      return
    }}"""


@pytest.mark.parametrize("element", ["f32", "f64", "f16", "bf16", "i8"])
def test_one_dropped_term_in_4096_is_caught_and_rounding_is_not(element):
    verifier = verifier_of(DOT, T=element, K=4096)
    assert verify(verifier, DOT, T=element, K=4096).status == "passed"
    with pytest.raises(VerificationError, match=r"argument 2 is .* at \[\d, \d\] instead of"):
        verify(verifier, DOT, T=element, K=4095)


@pytest.mark.parametrize("spec", [InputSpec(value=0.1), InputSpec(range=(0.5, 1.5))])
def test_that_holds_on_inputs_whose_roundings_all_lean_one_way(spec):
    verifier = verifier_of(DOT, {0: spec, 1: spec, 2: spec}, T="f32", K=4096)
    assert verify(verifier, DOT, T="f32", K=4096).max_abs_error > 0
    with pytest.raises(VerificationError):
        verify(verifier, DOT, T="f32", K=4095)


def test_lost_precision_is_caught():
    verifier = verifier_of(elementwise("%y = math.exp %x : f32"))
    rounded = "%h = arith.truncf %e : f32 to f16\n%y = arith.extf %h : f16 to f32"
    with pytest.raises(VerificationError):
        verify(verifier, elementwise(f"%e = math.exp %x : f32\n{rounded}"))


def test_integers_must_be_equal_however_large():
    body = "%big = arith.constant ${N} : i64\n%y = arith.addi %x, %big : i64"
    text = elementwise(body, "i64", "i64")
    with pytest.raises(VerificationError, match="500 of 500 elements"):
        verify(verifier_of(text, N=2**62), text, N=2**62 + 1)


def test_an_integer_may_differ_only_where_a_float_is_on_its_edge():
    body = """%e = math.exp %x : f32
    %k = arith.constant ${K} : f32
    %s = arith.mulf %e, %k : f32
    %y = arith.fptosi %s : f32 to i32"""
    text = elementwise(body, target="i32")
    verifier = verifier_of(text, K="100000.0")
    assert verify(verifier, text, K="100000.01").max_abs_error == 1
    with pytest.raises(VerificationError):
        verify(verifier, text, K="100001.0")


def test_a_changed_tensor_argument_is_caught():
    text = "func.func @f(%t: tensor<4xf32>) { return }"

    class Vandal:
        def __call__(self, tensor):
            tensor[0] += 1

        on_trial = contextlib.nullcontext

        def take_output(self):
            return ""

    with pytest.raises(VerificationError, match="changed argument 0, which is a tensor"):
        verifier_of(text).verify(None, Vandal())


def test_positive_inputs_are_used_and_said_so_where_signed_ones_give_nan_or_fault():
    assert "give NaN" in check(elementwise("%y = math.sqrt %x : f32")).verification.reason
    body = """%zero = arith.constant 0 : i8
    %ok = arith.cmpi sgt, %x, %zero : i8
    cf.assert %ok, "positive"
    %y = arith.divsi %old, %x : i8"""
    assert "make the program fault" in check(elementwise(body, "i8", "i8")).verification.reason
    with pytest.raises(InputError, match=r"ir:6:.*positive"):
        check(elementwise(body, "i8", "i8"), inputs={0: {"value": 0}})


def test_nothing_but_nan_verifies_nothing():
    text, inputs = elementwise("%y = math.sqrt %x : f32"), {0: {"range": [-2, -1]}}
    with pytest.raises(InputError, match="NaN or infinite throughout"):
        check(text, inputs=inputs)


def test_a_gathers_indices_span_its_table():
    text = """func.func @f(%table: tensor<11xf32>, %at: tensor<200xi32>) -> tensor<200xf32> {
      %e = tensor.empty() : tensor<200xf32>
      %r = linalg.map ins(%at : tensor<200xi32>) outs(%e : tensor<200xf32>) (%i: i32, %o: f32) {
        %n = arith.index_cast %i : i32 to index
        %v = tensor.extract %table[%n] : tensor<11xf32>
        linalg.yield %v : f32
      }
      return %r : tensor<200xf32>
    }"""
    verifier = verifier_of(text)
    assert np.array_equal(np.unique(verifier.cases.best.arguments[1]), range(11))
    assert verify(verifier, text).reason is None


def test_a_main_has_its_prints_verified_the_clocks_too():
    text = """func.func private @rtclock() -> f64
    func.func @f() {
      %now = call @rtclock() : () -> f64
      vector.print %now : f64
      %x = arith.constant ${X} : f32
      vector.print %x : f32
      return
    }"""
    verifier = verifier_of(text, X="0.123456789")
    assert verify(verifier, text, X="0.123456789").reason is None
    assert float(check(text, params={"X": 0.5}).stdout.split()[0]) == pytest.approx(
        time.monotonic(), abs=600
    )
    with pytest.raises(VerificationError, match=r"the printed output is 0.1235 at \[1\]"):
        verify(verifier, text, X="0.1235")


def test_a_global_starts_afresh_in_each_run():
    text = """memref.global "private" @total : memref<f32> = dense<1.0>
    func.func @f(%x: f32) -> f32 {
      %total = memref.get_global @total : memref<f32>
      %old = memref.load %total[] : memref<f32>
      %new = arith.addf %old, %x : f32
      memref.store %new, %total[] : memref<f32>
      return %new : f32
    }"""
    kernel = tilewright.compile(text)
    assert [kernel(2), kernel(2)] == [3, 5]


@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
def test_softmax_raises_no_false_alarm(element):
    text = example("kernels/softmax").replace("f32", element)
    assert check(text, "auto", params={"M": 9, "N": 1000}).verification.reference == "numpy"


def test_a_bf16_sum_that_stalls_raises_no_false_alarm():
    text = example("kernels/softmax").replace("f32", "bf16")
    assert check(text, params={"M": 1, "N": 3000}).verification.status == "passed"


def test_the_transformer_block_is_checked_closely_and_without_a_false_alarm():
    text = example("pytorch/transformer_block").replace("@forward", "@f")
    verifier = verifier_of(text)
    assert verify(verifier, text).reason is None
    with pytest.raises(VerificationError):
        verify(verifier, text.replace("8.000000e+00", "8.1"))
