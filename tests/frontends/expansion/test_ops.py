import numpy as np
import pytest

import tilewright
from tests.support import oracle
from tests.support.checking import check
from tests.support.importing import compiled, random
from tilewright.frontends.expansion.indexing import IN_ARITH

INDEXING = """!t = tensor<4x5x6xf32>
!i = tensor<3x2xindex>
func.func @f(%t: !t, %i: !i) -> (tensor<3x5xf32>, tensor<3x1x5x1xf32>, !t) {
  %a = tensor.gather %t[%i] gather_dims([0, 2]) : (!t, !i) -> tensor<3x5xf32>
  %b = tensor.gather %t[%i] gather_dims([0, 2]) : (!t, !i) -> tensor<3x1x5x1xf32>
  %n = arith.negf %a : tensor<3x5xf32>
  %c = tensor.scatter %n into %t[%i] scatter_dims([0, 2]) unique : (tensor<3x5xf32>, !t, !i) -> !t
  return %a, %b, %c : tensor<3x5xf32>, tensor<3x1x5x1xf32>, !t
}"""


def test_slices_are_gathered_and_scattered():
    kernel, t, places = compiled(INDEXING), random(4, 5, 6), np.array([[3, 5], [0, 1], [3, 0]])
    rows, kept, changed = kernel(t, places)
    np.testing.assert_array_equal(rows, t[places[:, 0], :, places[:, 1]])
    np.testing.assert_array_equal(kept[:, 0, :, 0], rows)
    t[places[:, 0], :, places[:, 1]] *= -1
    np.testing.assert_array_equal(changed, t)
    with pytest.raises(tilewright.InputError, match="out of bounds"):
        kernel(t, places + 1)


@pytest.mark.parametrize(("m", "r", "is_flat"), [(2, 3, False), (4, 3, False), (2, 5, True)])
def test_winograds_transforms_make_a_convolution(m, r, is_flat):
    a, (rows, height, tiles, length) = (
        m + r - 1,
        (1, 1, 1, 1) if is_flat else (m + r - 1, r, 2, 2 * m),
    )
    image, filters = random(1, length + height - 1, 2 * m + r - 1, 2), random(3, height, r, 2)
    x, w, y = ("x".join(map(str, it)) for it in (image.shape, filters.shape, (1, length, 2 * m, 3)))
    x, w, y, u, v, p = (
        f"tensor<{it}xf32>"
        for it in (x, w, y, f"{rows}x{a}x2x3", *(f"{rows}x{a}x{tiles}x2x1x{n}" for n in (2, 3)))
    )
    maps = ", ".join(
        f"affine_map<(a,b,y,x,n,f,c) -> ({it})>" for it in ("a,b,y,x,n,c", "a,b,c,f", "a,b,y,x,n,f")
    )
    text = f"""func.func @f(%x: {x}, %w: {w}, %y: {y}) -> {y} {{
      %eu = tensor.empty() : {u}
      %ev = tensor.empty() : {v}
      %zeros = arith.constant dense<0.0> : {p}
      %u = linalg.winograd_filter_transform m({m}) r({r}) ins(%w : {w}) outs(%eu : {u}) -> {u}
      %v = linalg.winograd_input_transform fmr(F_{m}_{r}) ins(%x : {x}) outs(%ev : {v}) -> {v}
      %p = linalg.contract indexing_maps = [{maps}] ins(%v, %u : {v}, {u}) outs(%zeros : {p}) -> {p}
      %r = linalg.winograd_output_transform fmr(F_{m}_{r}) ins(%p : {p}) outs(%y : {y}) -> {y}
      return %r : {y}
    }}"""
    windows = np.lib.stride_tricks.sliding_window_view(image, (height, r), (1, 2))
    start = random(1, length, 2 * m, 3)
    found = compiled(text, "steps: []")(image, filters, start)
    np.testing.assert_allclose(
        found - start, np.einsum("nyxchw,fhwc->nyxf", windows, filters), atol=1e-4
    )


def test_the_index_dialect_computes_what_mlirs_runner_does():
    lines = [f"%{name} = index.{name} %a, %b" for name in IN_ARITH]
    names = [*IN_ARITH, "flag", "bits"]
    text = f"""func.func @f(%x: i32) -> ({", ".join(["index"] * len(names))}) {{
      %a = index.casts %x : i32 to index
      %b = index.constant 5
      {" ".join(lines)}
      %less = index.cmp ult(%a, %b)
      %flag = index.castu %less : i1 to index
      %bits = index.sizeof
      return {", ".join(f"%{name}" for name in names)} : {", ".join(["index"] * len(names))}
    }}"""
    assert list(compiled(text)(-17)) == [int(it) for it in oracle.run(text, [np.int32(-17)])]


BRANCHES = """!t = tensor<?xf32>
func.func @f(%x: !t, %trips: index, %negates: i1) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  cf.br ^head(%x, %c0 : !t, index)
^head(%t: !t, %i: index):
  %more = arith.cmpi slt, %i, %trips : index
  cf.cond_br %more, ^body, ^after
^body:
  %longer = tensor.concat dim(0) %t, %x : (!t, !t) -> !t
  %twice = arith.addf %longer, %longer : !t
  %next = arith.addi %i, %c1 : index
  cf.br ^head(%twice, %next : !t, index)
^after:
  %other = arith.negf %t : !t
  cf.cond_br %negates, ^end(%other : !t), ^end(%t : !t)
^end(%r: !t):
  return %r : !t
}"""


def test_tensors_pass_through_branches():
    kernel, x = compiled(BRANCHES, inputs={1: {"value": 3}}), np.float32([1, 10])
    assert kernel(x, 0, False).tolist() == [1, 10]
    assert kernel(x, 2, True).tolist() == [-4, -40, -4, -40, -2, -20]


def test_what_the_reference_cannot_run_as_written_is_said():
    text = """func.func @f(%m: memref<8xf32>) {
      %i = index.constant 4
      %v = vector.load %m[%i] : memref<8xf32>, vector<2xf32>
      %w = arith.addf %v, %v : vector<2xf32>
      vector.store %w, %m[%i] : memref<8xf32>, vector<2xf32>
      return
    }"""
    assert "not as written: it uses vector.load" in check(text).verification.reason


@pytest.mark.parametrize(("type_", "case"), [("i32", -1), ("i4", -1), ("ui8", 255), ("i1", 1)])
def test_a_switch_with_tensors_meets_a_case_whose_top_bit_is_set(type_, case):
    kernel = compiled(f"""!t = tensor<1xf32>
    func.func @f(%flag: {type_}, %a: !t, %b: !t) -> !t {{
      cf.switch %flag : {type_}, [default: ^end(%a : !t), {case}: ^end(%b : !t)]
    ^end(%r: !t):
      return %r : !t
    }}""")
    assert [kernel(flag, *np.float32([[1], [2]]))[0] for flag in (0, case)] == [1, 2]
