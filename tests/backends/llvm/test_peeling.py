"""Full tiles run without masks, and partial ones do no more than they must."""

import re

import numpy as np
import pytest

from tests.support.kernels import kernel_of, parse
from tilewright.backends.llvm.flow.peeling import MAX_VARIANTS
from tilewright.runtime import compile_object
from tilewright.targets import host

TILES = """
!m = memref<ROWSxCOLUMNSxf32>
func.func @double(%a: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c7 = arith.constant 7 : index
  %pad = arith.constant 0.0 : f32
  %rows = memref.dim %a, %c0 : !m
  %columns = memref.dim %a, %c1 : !m
  scf.for %block = %c0 to %rows step %c7 {
    %height = affine.min affine_map<(i)[n] -> (7, n - i)>(%block)[%rows]
    scf.for %i = %c0 to %height step %c3 {
      %m = affine.min affine_map<(i)[n] -> (3, n - i)>(%i)[%height]
      %row = arith.addi %block, %i : index
      LOOP {
        %n = affine.min affine_map<(j)[n] -> (4, n - j)>(%j)[%columns]
        %mask = vector.create_mask %m, %n : vector<3x4xi1>
        %v = vector.transfer_read %a[%row, %j], %pad, %mask {in_bounds = [true, true]}
          : !m, vector<3x4xf32>
        %w = arith.addf %v, %v : vector<3x4xf32>
        vector.transfer_write %w, %a[%row, %j], %mask {in_bounds = [true, true]}
          : vector<3x4xf32>, !m
      }
    }
  }
  return
}"""
LOOPS = {
    "for": "scf.for %j = %c0 to %columns step %c4",
    "parallel": "scf.parallel (%j) = (%c0) to (%columns) step (%c4)",
    "affine": "affine.for %j = 0 to %columns step 4",
}


def tiles(rows, columns, loop="for"):
    return TILES.replace("ROWS", rows).replace("COLUMNS", columns).replace("LOOP", LOOPS[loop])


def emitted(text):
    return compile_object(parse(text), None, host()).llvm_source


def assert_doubles(kernel, rows, columns):
    memory = np.arange(rows * columns + 8, dtype=np.float32)
    expected = memory.copy()
    expected[: rows * columns] *= 2
    kernel(memory[: rows * columns].reshape(rows, columns))
    np.testing.assert_array_equal(memory, expected)


@pytest.mark.parametrize(("loop", "threads"), [("for", 1), ("affine", 1), ("parallel", 2)])
def test_every_dynamic_size_is_covered_once(loop, threads):
    kernel = kernel_of(tiles("?", "?", loop), threads=threads)
    for rows in range(16):
        for columns in (0, 1, 4, 7, 8):
            assert_doubles(kernel, rows, columns)


@pytest.mark.parametrize(("rows", "columns"), [(2, 3), (7, 8), (12, 9), (14, 6)])
def test_static_sizes(rows, columns):
    assert_doubles(kernel_of(tiles(str(rows), str(columns))), rows, columns)


def test_known_remainders_need_no_masks_and_no_checks():
    llvm = emitted(tiles("12", "8"))
    assert "llvm.masked" not in llvm
    # Blocks of 7 and 5 rows have tiles of 3, 1 and 2 rows.
    added = sum(int(lanes) for lanes in re.findall(r"fadd contract <(\d+) x", llvm))
    assert added == 4 * (3 + 1 + 2)
    # The only faults are those of a bad argument.
    assert llvm.count("\nfault") == 5


def test_the_copies_of_a_deep_nest_are_capped():
    depth = 6
    loops = "".join(
        f"scf.for %i{d} = %c0 to %n step %c2 {{\n"
        f"%m{d} = affine.min affine_map<(i)[n] -> (2, n - i)>(%i{d})[%n]\n"
        for d in range(depth)
    )
    text = f"""func.func @f(%n: index) {{
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      {loops}
      %mask = vector.create_mask {", ".join(f"%m{d}" for d in range(depth))}
        : vector<{"2x" * depth}i1>
      vector.print str "body"
      {"}" * depth}
      return
    }}"""
    assert emitted(text).count('call i32 @"tilewright_print"') == MAX_VARIANTS
