"""Programs whose ops are hard to cut apart mean the same as kernels as they do whole."""

import numpy as np
import pytest

import tilewright
from tilewright.errors import InputError

X = np.linspace(-1, 1, 4, dtype="f4")
W = np.array([1, 2, 3, 4], "f4")
LOOP = "scf.for %k = %c0 to %c3 step %c1"
WEIGHT = "%w = arith.constant dense_resource<w> : !x"


def program(ops):
    """`ops` make `%y`. Another result makes it worth cutting."""
    return f"""!x = tensor<4xf32>
    #each = affine_map<(i) -> (i)>
    func.func @f(%x: !x) -> (!x, !x) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : !x
      %negated = arith.negf %x : !x
      {ops}
      return %y, %negated : !x, !x
    }}"""


CASES = {
    "a loop that gives a scalar too": (
        f"""%r:2 = {LOOP} iter_args(%a = %x, %s = %zero) -> (!x, f32) {{
          %twice = arith.addf %a, %a : !x
          %first = tensor.extract %a[%c0] : !x
          scf.yield %twice, %first : !x, f32
        }}
        %all = tensor.splat %r#1 : !x
        %y = arith.addf %r#0, %all : !x""",
        8 * X + 4 * X[0],
    ),
    "a weight inside a loop": (
        f"""%y = {LOOP} iter_args(%a = %x) -> !x {{
          {WEIGHT}
          %sum = arith.addf %a, %w : !x
          scf.yield %sum : !x
        }}""",
        X + 3 * W,
    ),
    "a weight inside a body": (
        f"""%y = linalg.generic {{indexing_maps = [#each], iterator_types = ["parallel"]}}
            outs(%empty : !x) {{
        ^bb0(%o: f32):
          {WEIGHT}
          %i = linalg.index 0 : index
          %v = tensor.extract %w[%i] : !x
          linalg.yield %v : f32
        }} -> !x""",
        W,
    ),
    "a zero in a weight that nothing divides by": (
        """%d = arith.constant dense<[1, 0, 2, 0, 3, 0, 4, 0, 0]> : tensor<9xi32>
        %y = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i)>, #each],
            iterator_types = ["parallel"]} ins(%d : tensor<9xi32>) outs(%x : !x) {
        ^bb0(%divisor: i32, %o: f32):
          %twelve = arith.constant 12 : i32
          %quotient = arith.divsi %twelve, %divisor : i32
          %float = arith.sitofp %quotient : i32 to f32
          %sum = arith.addf %float, %o : f32
          linalg.yield %sum : f32
        } -> !x""",
        X + 12 / W,
    ),
    "a destination that another kernel would make": (
        """%square = arith.mulf %x, %x : !x
        %y = bufferization.materialize_in_destination %negated in %square : (!x, !x) -> !x""",
        -X,
    ),
    "names whose number looks like a shape": (
        """%s = tensor.extract_slice %x[0] [1] [1] : !x to tensor<f32>
        %p = tensor.extract_slice %x[0] [2] [1] : !x to tensor<2xf32>
        %a = arith.addf %s, %s : tensor<f32>
        %n = arith.negf %s : tensor<f32>
        %b = arith.addf %a, %n : tensor<f32>
        %c = arith.addf %p, %p : tensor<2xf32>
        %t = tensor.insert_slice %a into %x[0] [1] [1] : tensor<f32> into !x
        %u = tensor.insert_slice %b into %t[1] [1] [1] : tensor<f32> into !x
        %y = tensor.insert_slice %c into %u[2] [2] [1] : tensor<2xf32> into !x""",
        [2 * X[0], X[0], *2 * X[:2]],
    ),
}


@pytest.mark.parametrize(("ops", "expected"), CASES.values(), ids=CASES)
def test_it_gives_the_right_result(ops, expected):
    model = tilewright.compile(program(ops), weights={"w": W})
    np.testing.assert_allclose(model.loaded(X)[0], expected, atol=1e-6)
    assert len({kernel.name for kernel in model.kernels}) == len(model.kernels)


def test_a_window_that_only_gives_a_shape_is_no_prepared_weight():
    ops = """%window = tensor.empty() : tensor<2xf32>
    %row = tensor.expand_shape %x [[0, 1, 2]] output_shape [1, 4, 1] : !x into tensor<1x4x1xf32>
    %start = arith.constant dense<0.0> : tensor<1x3x1xf32>
    %sums = linalg.pooling_nwc_sum ins(%row, %window : tensor<1x4x1xf32>, tensor<2xf32>)
        outs(%start : tensor<1x3x1xf32>) -> tensor<1x3x1xf32>
    %flat = tensor.collapse_shape %sums [[0, 1, 2]] : tensor<1x3x1xf32> into tensor<3xf32>
    %y = tensor.insert_slice %flat into %x[0] [3] [1] : tensor<3xf32> into !x"""
    model = tilewright.compile(program(ops), 'kernels: {"*": {steps: []}}')
    np.testing.assert_allclose(model.loaded(X)[0], [*X[:3] + X[1:], X[3]], atol=1e-6)


def test_an_assertion_holds_in_an_op_whose_result_nothing_uses():
    ops = """%unused = linalg.map ins(%x : !x) outs(%empty : !x) (%a: f32, %o: f32) {
      %limit = arith.constant 50.0 : f32
      %is_small = arith.cmpf olt, %a, %limit : f32
      cf.assert %is_small, "too large"
      linalg.yield %a : f32
    }
    %y = arith.mulf %x, %x : !x"""
    with pytest.raises(InputError, match="too large"):
        tilewright.compile(program(ops)).loaded(X + 60)


def test_work_on_constants_that_is_taken_alone_gets_the_steps_and_runs_every_time():
    text = program("""%twos = arith.constant dense<2.0> : !x
    %roots = linalg.sqrt ins(%twos : !x) outs(%empty : !x) -> !x
    %y = arith.mulf %x, %roots : !x""")
    steps = "steps: [{vectorize: {match: linalg.sqrt}}]"
    alone = tilewright.compile(text, steps, kernel="sqrt_4")
    assert [(it.name, it.calls) for it in alone.kernels] == [("sqrt_4", 1)]
    np.testing.assert_allclose(alone.loaded(), np.sqrt([2] * 4))


def test_returned_ir_that_passes_a_position_to_a_kernel_verifies_again():
    text = program("""%part = tensor.extract_slice %negated[%at] [2] [1] : !x to tensor<2xf32>
    %y = tensor.insert_slice %part into %x[0] [2] [1] : tensor<2xf32> into !x""")
    returned = tilewright.transform(text.replace("%x: !x", "%x: !x, %at: index")).ir
    result, _ = tilewright.compile(returned, "steps: []").loaded(X, 2)
    np.testing.assert_array_equal(result, [*-X[2:], *X[2:]])


def test_returned_ir_without_its_large_constant_says_where_that_is():
    data = np.arange(1 << 15, dtype="f4").tobytes().hex()
    text = f"""func.func @f() -> tensor<32768xf32> {{
      %c = arith.constant dense<"0x{data}"> : tensor<32768xf32>
      return %c : tensor<32768xf32>
    }}"""
    with pytest.raises(InputError, match=r"is missing\n.*`tilewright import` of the original"):
        tilewright.transform(tilewright.transform(text, "steps: []").ir)
