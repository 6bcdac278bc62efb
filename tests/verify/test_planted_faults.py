"""Each program passes as it is, and fails with a fault planted in it."""

import pytest

from tests.support.verifying import verifier_of, verify
from tilewright.errors import VerificationError
from tilewright.verify.reference import interpreter

FLOATS = ["f16", "bf16", "f32", "f64"]
TYPES = [*FLOATS, "i8", "i16", "i32", "i64"]
NONE = {"DROP": -1, "EDGE": 1 << 40, "SWAP": "false"}

# c[i, j] += (a[i, k] - b[k, j]) * a[i, k]. A fault drops one k, leaves the columns from EDGE on
# without their last term, or swaps the operands of the difference.
PRODUCT = """
!a = memref<${M}x${K}x${T}>
!b = memref<${K}x${N}x${T}>
!c = memref<${M}x${N}x${T}>
func.func @f(%a: !a, %b: !b, %c: !c) {
  %drop = arith.constant ${DROP} : index
  %edge = arith.constant ${EDGE} : index
  %last = affine.apply affine_map<() -> (${K} - 1)>()
  %swap = arith.constant ${SWAP}
  linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
                                   affine_map<(i, j, k) -> (k, j)>,
                                   affine_map<(i, j, k) -> (i, j)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : !a, !b) outs(%c : !c) {
  ^bb0(%x: ${T}, %y: ${T}, %sum: ${T}):
    %j = linalg.index 1 : index
    %k = linalg.index 2 : index
    %left = arith.select %swap, %y, %x : ${T}
    %right = arith.select %swap, %x, %y : ${T}
    %twice = arith.add${F} %left, %left : ${T}
    %term = arith.sub${F} %twice, %right : ${T}
    %at_edge = arith.cmpi sge, %j, %edge : index
    %lost = arith.select %at_edge, %last, %drop : index
    %skips = arith.cmpi eq, %k, %lost : index
    %zero = arith.sub${F} %x, %x : ${T}
    %kept = arith.select %skips, %zero, %term : ${T}
    %new = arith.add${F} %sum, %kept : ${T}
    linalg.yield %new : ${T}
  }
  return
}"""
SOFTMAX = """
!x = tensor<1x${K}x${T}>
!s = tensor<1x${T}>
#all = affine_map<(i, k) -> (i, k)>
#row = affine_map<(i, k) -> (i)>
func.func @f(%x: !x) -> !x {
  %drop = arith.constant ${DROP} : index
  %zero = arith.constant 0.0 : ${T}
  %e = math.exp %x : !x
  %start = tensor.splat %zero : !s
  %sums = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%e : !x) outs(%start : !s) {
  ^bb0(%term: ${T}, %sum: ${T}):
    %k = linalg.index 1 : index
    %skips = arith.cmpi eq, %k, %drop : index
    %kept = arith.select %skips, %zero, %term : ${T}
    %new = arith.addf %sum, %kept : ${T}
    linalg.yield %new : ${T}
  } -> !s
  %r = linalg.generic {indexing_maps = [#row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%sums : !s) outs(%e : !x) {
  ^bb0(%sum: ${T}, %weight: ${T}):
    %y = arith.divf %weight, %sum : ${T}
    linalg.yield %y : ${T}
  } -> !x
  return %r : !x
}"""
# Reduces the first KEPT columns.
REDUCTION = """
!part = memref<${M}x${KEPT}x${T}, strided<[${K}, 1]>>
func.func @f(%a: memref<${M}x${K}x${T}>, %c: memref<${M}x${T}>) {
  %part = memref.subview %a[0, 0] [${M}, ${KEPT}] [1, 1] : memref<${M}x${K}x${T}> to !part
  linalg.reduce { arith.${OP} } ins(%part : !part) outs(%c : memref<${M}x${T}>) dimensions = [1]
  return
}"""


def assert_caught(text, faults, **params):
    verifier = verifier_of(text, **params)
    verification = verify(verifier, text, **params)
    assert verification.status == "passed"
    for fault in faults:
        with pytest.raises(VerificationError):
            verify(verifier, text, **params | fault)
    return verification


def product_params(element, rows, terms, columns):
    return NONE | {
        "T": element,
        "F": "f" if "f" in element else "i",
        "M": rows,
        "K": terms,
        "N": columns,
    }


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("sizes", [(5, 3000, 19), (1, 70_000, 1)], ids=["matrix", "one sum"])
def test_a_dropped_term_a_wrong_edge_and_swapped_operands(element, sizes):
    faults = [{"DROP": 1234}, {"EDGE": sizes[2] - 1}, {"SWAP": "true"}]
    assert_caught(PRODUCT, faults, **product_params(element, *sizes))


@pytest.mark.parametrize("element", FLOATS)
def test_a_term_dropped_from_a_long_softmax(element):
    assert_caught(SOFTMAX, [{"DROP": 4321}], T=element, K=20_000, DROP=-1)


@pytest.mark.parametrize(
    ("op", "element"),
    [
        *[(op, "i1") for op in ("andi", "ori", "maxui", "minui")],
        *[(op, "i32") for op in ("andi", "ori", "muli", "maxsi")],
        *[(op, "f32") for op in ("mulf", "maximumf", "minnumf")],
    ],
)
@pytest.mark.parametrize("rows", [1, 5])
def test_the_last_term_of_a_reduction_that_random_terms_saturate(op, element, rows):
    assert_caught(REDUCTION, [{"KEPT": 499}], OP=op, T=element, M=rows, K=500, KEPT=500)


@pytest.mark.parametrize("element", ["f32", "i32"])
def test_faults_in_work_that_is_checked_on_a_sample(element, monkeypatch):
    monkeypatch.setattr(interpreter, "MOST_STEPS", 8000)
    monkeypatch.setattr("tilewright.verify.original.SAMPLED_OPERATIONS", 1e6)
    faults = [{"DROP": 17}, {"EDGE": 255}, {"SWAP": "true"}]
    verification = assert_caught(PRODUCT, faults, **product_params(element, 400, 128, 256))
    assert verification.reference == "numpy" and "on a sample" in verification.reason


def test_equal_weights_raise_no_false_alarm_and_hide_no_fault():
    text = """!x = tensor<16x1024xf32>
    !w = tensor<1024x1024xf32>
    func.func @f(%x0: !x) -> !x {
      %w = arith.constant dense<1.0> : !w
      %last = arith.constant dense<${W}> : !w
      %z = arith.constant dense<0.0> : !x
      %x1 = linalg.matmul ins(%x0, %w : !x, !w) outs(%z : !x) -> !x
      %x2 = linalg.matmul ins(%x1, %w : !x, !w) outs(%z : !x) -> !x
      %x3 = linalg.matmul ins(%x2, %last : !x, !w) outs(%z : !x) -> !x
      return %x3 : !x
    }"""
    assert_caught(text, [{"W": 1023 / 1024}], W="1.0")
