"""Hand-written vector code shows what the clean-ups may move and what they must leave."""

import pytest

from tests.support.checking import check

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
