"""Hand-written vector code shows what the clean-ups may move and what they must leave."""

import pytest

from tests.support.checking import check
from tests.support.transforming import generic
from tilewright.schedule import cleanups

LOOP = """func.func @f(%x: memref<8x4xf32>, %y: memref<8xf32>, %z: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %pad = arith.constant 0.0 : f32
  %low = memref.subview %y[0] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1]>>
  %other = memref.subview %y[START] [4] [1] : memref<8xf32> to !other
  scf.for %i = %c0 to %c8 step %c1 {
    %sum = vector.transfer_read %low[%c0], %pad : memref<4xf32, strided<[1]>>, vector<4xf32>
    %row = vector.transfer_read %x[%i, %c0], %pad : memref<8x4xf32>, vector<4xf32>
    %next = arith.addf %sum, %row : vector<4xf32>
    vector.transfer_write %next, %low[%c0] : vector<4xf32>, memref<4xf32, strided<[1]>>
    linalg.add ins(%other, %z : !other, memref<4xf32>) outs(%z : memref<4xf32>)
  }
  return
}"""
TEMPORARY = """func.func @f(%x: memref<8xf32>, %y: memref<8xf32>) {
  %t = memref.alloc() : memref<8xf32>
  linalg.negf ins(%x : memref<8xf32>) outs(%t : memref<8xf32>)
  BETWEEN
  linalg.abs ins(%t : memref<8xf32>) outs(%y : memref<8xf32>)
  memref.dealloc %t : memref<8xf32>
  return
}"""
STORE = """%c3 = arith.constant 3 : index
  %seven = arith.constant 77.0 : f32
  memref.store %seven, %t[%c3] : memref<8xf32>"""


@pytest.mark.parametrize(("start", "is_hoisted"), [(4, True), (3, False)])
def test_an_accumulator_leaves_its_loop_only_if_no_alias_is_touched_there(start, is_hoisted):
    program = f"!other = memref<4xf32, strided<[1], offset: {start}>>\n" + LOOP
    text = check(program.replace("START", str(start)), ["generalize"]).ir
    assert ("iter_args" in text) == is_hoisted


def test_a_temporary_that_is_read_at_once_stays_in_registers():
    text = check(TEMPORARY.replace("BETWEEN", ""), ["vectorize"]).ir
    assert "memref.alloc" not in text


def test_a_write_in_between_stops_the_forwarding():
    text = check(TEMPORARY.replace("BETWEEN", STORE), ["vectorize"]).ir
    assert text.count("vector.transfer_read") == 2


IDLE = """func.func @f(%x: memref<8xindex>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  LOOP
  return
}"""
FILL = "linalg.fill ins(%q : index) outs(%x : memref<8xindex>)"
IDLE_LOOPS = {
    "remainder": f"""scf.for %i = %c0 to %n step %c1 {{
      %q = arith.remsi %c1, %n : index
      {FILL} }}""",
    "map": f"""scf.for %i = %c0 to %n step %c1 {{
      %q = affine.apply affine_map<()[s] -> (7 mod s)>()[%n]
      {FILL} }}""",
    "while": f"""scf.while (%i = %c0) : (index) -> index {{
      %go = arith.cmpi slt, %i, %n : index
      scf.condition(%go) %i : index
    }} do {{ ^bb0(%i: index):
      %q = arith.floordivsi %c1, %n : index
      {FILL}
      scf.yield %n : index }}""",
    "allocation": f"""%less = arith.subi %n, %c1 : index
    scf.for %i = %c0 to %n step %c1 {{
      %t = memref.alloc(%less) : memref<?xindex>
      linalg.fill ins(%i : index) outs(%t : memref<?xindex>)
      %q = memref.load %t[%c0] : memref<?xindex>
      {FILL}
      memref.dealloc %t : memref<?xindex> }}""",
    "tile": """%none = memref.subview %x[0] [%n] [1]
      : memref<8xindex> to memref<?xindex, strided<[1]>>
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%none : memref<?xindex, strided<[1]>>) { ^bb0(%old: index):
      %q = arith.remui %c1, %n : index
      linalg.yield %q : index }""",
}


@pytest.mark.parametrize("loop", IDLE_LOOPS)
def test_what_may_fault_stays_in_a_loop_that_makes_no_trip(loop):
    steps = [{"tile": {"sizes": [4]}}, "vectorize"]
    check(IDLE.replace("LOOP", IDLE_LOOPS[loop]), steps, inputs={"1": {"value": 0}})


def test_tensors_whose_sizes_differ_stay_in_a_loop_that_makes_no_trip():
    program = """!t = tensor<?xf32>
    func.func @f(%a: !t, %b: !t, %n: index) -> !t {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %a) -> !t {
        %term = linalg.exp ins(%b : !t) outs(%a : !t) -> !t
        %new = linalg.add ins(%term, %old : !t, !t) outs(%old : !t) -> !t
        scf.yield %new : !t
      }
      return %last : !t
    }"""
    inputs = {"0": {"shape": [3]}, "1": {"shape": [4]}, "2": {"value": 0}}
    check(program, ["generalize"], inputs=inputs)


def test_the_rounds_do_not_grow_with_the_accumulators(monkeypatch):
    monkeypatch.setattr(cleanups, "MAX_ROUNDS", 12)
    add = "%r = arith.addf %a, %b : f32\n linalg.yield %r : f32"
    row_sums = generic(["16x8xf32", "16xf32"], ["i, j", "i"], add, reduced="j")
    tiles = [{"tile": {"sizes": sizes}} for sizes in ([0, 4], [1])]
    text = check(row_sums, [*tiles, "vectorize", {"unroll": {"factor": "full"}}]).ir
    assert ":16 = scf.for" in text


def test_a_reduction_leaves_a_loop_that_counts_in_i32():
    program = """func.func @f(%x: memref<5x8xf32>, %y: memref<8xf32>, %n: i32, %s: f32) -> f32 {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %sum = scf.for %i = %zero to %n step %one iter_args(%old = %s) -> f32 : i32 {
        %row = arith.index_cast %i : i32 to index
        %terms = vector.transfer_read %x[%row, %c0], %s : memref<5x8xf32>, vector<8xf32>
        %new = vector.multi_reduction <add>, %terms, %old [0] : vector<8xf32> to f32
        linalg.negf ins(%y : memref<8xf32>) outs(%y : memref<8xf32>)
        scf.yield %new : f32
      }
      return %sum : f32
    }"""
    text = check(program, ["generalize"], inputs={"2": {"value": 5}}).ir
    assert text.index("scf.yield") < text.index("vector.multi_reduction")
