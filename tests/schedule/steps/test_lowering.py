import re

import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.outline import outline
from tests.support.transforming import matmul, refusal, remarks, transformed
from tilewright.schedule import vector_lowering as lowering_module
from tilewright.settings import Limits

EDGES = matmul(7, 5, 11)
STEPS = [{"tile": {"sizes": [3, 4, 2]}}, "vectorize"]
N_D_TRANSFER = re.compile(r"vector\.transfer_.*vector<\d+x\d+x")
# Batched, transposed, with two summed loops and narrow factors; then down to a scalar.
CONTRACTIONS = """#first = [affine_map<(b, m, n, k, l) -> (k, b, l, m)>,
  affine_map<(b, m, n, k, l) -> (b, n, l, k)>, affine_map<(b, m, n, k, l) -> (n, b, m)>]
#second = [affine_map<(m) -> (m)>, affine_map<(m) -> (m)>, affine_map<(m) -> ()>]
func.func @f(%a: memref<2x2x2x3xi8>, %b: memref<2x4x2x2xi8>, %c: memref<4x2x3xi32>, %s: i32)
    -> i32 {
  %o = arith.constant 0 : index
  %p = arith.constant 0 : i8
  %x = vector.transfer_read %a[%o, %o, %o, %o], %p : memref<2x2x2x3xi8>, vector<2x2x2x3xi8>
  %y = vector.transfer_read %b[%o, %o, %o, %o], %p : memref<2x4x2x2xi8>, vector<2x4x2x2xi8>
  %z = vector.transfer_read %c[%o, %o, %o], %s : memref<4x2x3xi32>, vector<4x2x3xi32>
  %r = vector.contract {indexing_maps = #first,
      iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction"]}
    %x, %y, %z : vector<2x2x2x3xi8>, vector<2x4x2x2xi8> into vector<4x2x3xi32>
  vector.transfer_write %r, %c[%o, %o, %o] : vector<4x2x3xi32>, memref<4x2x3xi32>
  %row = vector.extract %r[1, 1] : vector<3xi32> from vector<4x2x3xi32>
  %t = vector.contract {indexing_maps = #second, iterator_types = ["reduction"],
    kind = #vector.kind<add>} %row, %row, %s : vector<3xi32>, vector<3xi32> into i32
  return %t : i32
}"""
# A transposed and repeated read, and a write, that both reach past their buffers.
OVERHANG = """func.func @f(%a: memref<3x5xf32>, %b: memref<2x3x4xf32>, %p: f32) {
  %o = arith.constant 0 : index
  %i = arith.constant 1 : index
  %v = vector.transfer_read %a[%i, %i], %p {in_bounds = [false, true, false],
      permutation_map = affine_map<(r, c) -> (c, 0, r)>} : memref<3x5xf32>, vector<5x2x3xf32>
  vector.transfer_write %v, %b[%o, %o, %o] {permutation_map = affine_map<(x, y, z) -> (z, x, y)>}
    : vector<5x2x3xf32>, memref<2x3x4xf32>
  return
}"""


def lowered(program, steps, **lowering):
    result = check(program, {"steps": steps, "lowering": lowering})
    # MLIR cannot run CONTRACTIONS as it is written, so it runs the `dot` form beside this one.
    baseline = transformed(program, {"lowering": {"contraction": "dot"}})
    oracle.assert_same_results(baseline.ir, result.ir)
    return result.ir


@pytest.mark.parametrize(
    ("program", "steps"), [(EDGES, STEPS), (CONTRACTIONS, [])], ids=["made", "written"]
)
@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("outerproduct", "vector.outerproduct"),
        ("dot", "vector.reduction"),
        ("matmul", "matrix.multiply"),
    ],
)
def test_contractions(program, steps, form, name):
    text = lowered(program, steps, contraction=form)
    assert name in text
    assert "vector.contract" not in text


@pytest.mark.parametrize(
    ("program", "steps"), [(EDGES, STEPS), (OVERHANG, [])], ids=["made", "written"]
)
@pytest.mark.parametrize("way", ["vector_transfers", "linalg_copy"])
def test_edges_go_through_a_padded_buffer(program, steps, way):
    text = lowered(program, steps, transfer_split=way)
    assert "memref.alloca" in text
    assert ("linalg.copy" in text, "_mask" in text) == (way == "linalg_copy", way != "linalg_copy")


def test_the_fast_path_has_no_mask_and_each_thread_has_its_own_buffers():
    steps = [{"tile": {"sizes": [3, 4], "loop": "parallel"}}, "vectorize"]
    strategy = {"steps": steps, "lowering": {"transfer_split": "vector_transfers"}}
    text = check(EDGES, strategy, threads=2).ir
    assert outline(text).startswith("parallel 0..7 by 3, 0..11 by 4\n  memref.alloca")
    assert re.search(
        r"scf\.if.*\n.*transfer_read %\w+\[[^]]*\], %\w+ \{in_bounds = \[true, true", text
    )


@pytest.mark.parametrize(
    ("program", "steps"), [(EDGES, STEPS), (OVERHANG, [])], ids=["made", "written"]
)
@pytest.mark.parametrize("unrolled", [True, False])
def test_transfers_become_rows(program, steps, unrolled):
    text = lowered(program, steps, unroll_transfers=unrolled)
    assert not N_D_TRANSFER.search(text)
    assert (text.count("scf.for") == 3 * bool(steps)) == unrolled


def test_none_leaves_the_transfers_as_they_are():
    strategy = {"steps": STEPS, "lowering": {"transfer_split": "none"}}
    assert transformed(EDGES, strategy).ir == transformed(EDGES, STEPS).ir


def test_a_key_that_finds_nothing_says_so():
    lowering = {"contraction": "dot", "transfer_split": "linalg_copy", "unroll_transfers": True}
    assert remarks(transformed(EDGES, {"lowering": lowering})).count("changes nothing") == 3


def test_what_is_left_as_it_is_is_reported():
    program = CONTRACTIONS.replace("kind<add>", "kind<maxsi>")
    text = remarks(transformed(program, {"lowering": {"contraction": "matmul"}}))
    assert "leaves vector.contract at ir:16:8 as it is: the matrix intrinsic only adds" in text


def test_too_many_ops_are_refused(monkeypatch):
    monkeypatch.setattr(lowering_module, "limits", lambda: Limits(max_ops=100))
    strategy = {"steps": ["vectorize"], "lowering": {"contraction": "dot"}}
    assert "`contraction` makes more ops than the limit of 100" in refusal(EDGES, strategy).message
