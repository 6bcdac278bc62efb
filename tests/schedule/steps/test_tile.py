import pytest

import tilewright
from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import generic, matmul, refusal, remarks, transformed

COPY = "linalg.yield %a : f32"
KEEP_LAST = generic(["5x6x7xf32", "5xf32"], ["i, j, k", "i"], COPY, loops="i, j, k", reduced="j, k")


def tile(*sizes, **keys):
    return {"tile": {"sizes": list(sizes), **keys}}


@pytest.mark.parametrize(
    ("loop", "op"), [("for", "scf.for"), ("affine", "affine.for"), ("parallel", "scf.parallel")]
)
def test_three_levels_of_partial_tiles_in_each_kind_of_loop(loop, op):
    steps = [tile(9, 16, 7, loop=loop, interchange=[1, 0, 2]), tile(4, 5, loop=loop), tile(3, 0, 2)]
    result = check(matmul(21, 17, 37), steps, threads=2)
    assert op in result.ir
    assert "linalg.matmul" in result.ir


def test_dynamic_sizes():
    inputs = {0: {"shape": [7, 9]}, 1: {"shape": [9, 11]}, 2: {"shape": [7, 11]}}
    check(matmul("?", "?", "?"), [tile(4, 8, 5), tile(3, 0, 2)], inputs=inputs)


def test_even_tiles_have_static_types_and_no_minimum():
    text = transformed(matmul(24, 64, 192), [tile(12, 32, 16), tile(4, 8)]).ir
    assert "memref<4x8xf32" in text
    assert "affine.min" not in text


def test_a_loop_of_one_trip_is_inlined():
    assert transformed(matmul(10, 8, 8), [tile(4, 100), tile(4)]).ir.count("scf.for") == 1


def test_interchange_orders_the_loops():
    text = transformed(matmul(24, 64, 192), [tile(12, 32, 16, interchange=[2, 0, 1])]).ir
    steps = [line.split("step ")[1].split()[0] for line in text.splitlines() if "scf.for" in line]
    assert steps == ["%c16", "%c12", "%c32"]


def test_an_affine_loop_carries_its_minimum_in_the_bound():
    text = transformed(matmul(21, 8, 8), [tile(8, loop="affine"), tile(3, loop="affine")]).ir
    assert " to min " in text


def test_parallel_keeps_reductions_inside_and_says_so():
    result = transformed(matmul(8, 8, 8), [tile(4, 4, 4, loop="parallel", interchange=[2, 0, 1])])
    assert result.ir.index("scf.parallel") < result.ir.index("scf.for")
    assert "stay inside the parallel ones" in remarks(result)


def test_all_zero_sizes_are_reported():
    assert "no loop was made" in remarks(transformed(matmul(8, 8, 8), [tile(0, 0)]))


def test_sizes_may_be_computed_from_the_op():
    def halves(op):
        return [size // 2 for size in op.operands[2].type.shape]

    strategy = tilewright.Strategy(steps=[{"tile": {"sizes": halves}}])
    assert "memref<4x10xf32" in tilewright.transform(matmul(8, 6, 20), strategy).ir


@pytest.mark.parametrize(
    "index", ["9 - i, j", "i floordiv 3, j mod 4", "(i + j) mod 10, 2", "i, (j * 2 + 1) floordiv 3"]
)
def test_irregular_input_maps(index):
    program = generic(["10x9xf32", "10x9xf32"], [index, "i, j"], COPY)
    check(program, [tile(4, 5), tile(3, 2), "vectorize"])


def test_updates_that_must_stay_in_order_may_be_tiled_in_order():
    check(KEEP_LAST, [tile(2, 1, 4)])


OVERLAPPING = """func.func @f(%m: memref<9xf32>) {
  %from = memref.subview %m[0] [8] [1] : memref<9xf32> to memref<8xf32, strided<[1]>>
  %to = memref.subview %m[1] [8] [1] : memref<9xf32> to memref<8xf32, strided<[1], offset: 1>>
  linalg.copy ins(%from : memref<8xf32, strided<[1]>>)
    outs(%to : memref<8xf32, strided<[1], offset: 1>>)
  return
}"""
PANELS = {"promote": {"operands": [1], "inner_tiles": {1: [0, 32]}}}
REVERSED_OUTPUT = generic(["10x9xf32", "10x9xf32"], ["i, j", "9 - i, j"], COPY)


@pytest.mark.parametrize(
    ("program", "steps", "message"),
    [
        (matmul(8, 8, 8), [tile(1, 2, 3, 4)], "4 tile sizes, but it has 3 loops\ngive at most 3"),
        (matmul(8, 8, 8), [tile(2, interchange=[1, 0])], "lists 2 loops, but it has 3"),
        (matmul(8, 8, 8), [tile(0, 0, 2, loop="parallel")], "would race\ngive a size to one of"),
        (matmul(9, 8, 8), [tile(4), tile(3, loop="affine")], "depends on an scf loop"),
        (matmul(8, 8, 96), [PANELS, tile(0, 48)], "tiles of 48 along loop 1 would straddle"),
        (KEEP_LAST, [tile(0, 2, 4)], "loop 2 would run outside loop 1"),
        (OVERLAPPING, [tile(4)], "operand 0 may overlap operand 1"),
        (REVERSED_OUTPUT, [tile(4)], "give the loops [0] a tile size of 1"),
        (example("kernels/softmax", M=4, N=4), [tile(2, match="linalg.softmax")], "`decompose`"),
    ],
)
def test_refusals(program, steps, message):
    assert message in refusal(program, steps).message


@pytest.mark.parametrize(
    ("shapes", "index"),
    [(["5x7xf32", "11xf32"], "i + j"), (["6x8xf32", "3x4xf32"], "i floordiv 2, j floordiv 2")],
)
def test_sums_at_a_compound_index_may_round_in_another_order(shapes, index):
    add = "%r = arith.addf %a, %b : f32\n linalg.yield %r : f32"
    program = generic(shapes, ["i, j", index], add, reduced="j")
    check(program, [tile(4, 4)])
    check(program, [tile(1, 1, interchange=[1, 0])])


def test_an_affine_loop_takes_a_size_that_multiplies_symbols():
    program = """func.func @f(%m: memref<9xf32>, %n: index, %x: f32) {
      %size = affine.min affine_map<()[s] -> (s * s, 9)>()[%n]
      %part = memref.subview %m[0] [%size] [1] : memref<9xf32> to memref<?xf32, strided<[1]>>
      linalg.fill ins(%x : f32) outs(%part : memref<?xf32, strided<[1]>>)
      return
    }"""
    check(program, [tile(3, loop="affine")], inputs={"1": {"value": 2}})


def test_panels_of_panels():
    again = {"promote": {"operands": [1], "inner_tiles": {1: [2, 0, 0]}}}
    check(matmul(3, 4, 100), [PANELS, again, tile(2, 32), "vectorize"])
