import numpy as np
import pytest

import tilewright
from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import generic, matmul, refusal, remarks, transformed
from tilewright.ir import build
from tilewright.ir.edit import create

TILE = {"tile": {"sizes": [4, 8, 5]}}
ROW_MAXIMUM = generic(
    ["5x13xf32", "5xf32"],
    ["i, j", "i"],
    "%m = arith.maximumf %a, %b : f32\n linalg.yield %m : f32",
    reduced="j",
)
SUM_OF_EXP = ROW_MAXIMUM.replace(
    "%m = arith.maximumf %a,", "%e = math.exp %a : f32\n%m = arith.addf %e,"
)


def promote(**keys):
    return {"promote": keys}


def test_buffers_are_made_once_outside_the_loops():
    text = check(matmul(9, 11, 19), [TILE, promote(alignment=16)]).ir
    assert text.count("memref.alloc() {alignment = 16 : i64}") == 3
    assert text.rindex("memref.alloc()") < text.index("scf.for")
    assert text.count("linalg.copy") == 4


def test_each_thread_has_its_own_buffer():
    steps = [{"tile": {"sizes": [4, 8, 5], "loop": "parallel"}}, promote()]
    text = check(matmul(33, 11, 19), steps, threads=2).ir
    assert text.index("scf.parallel") < text.index("memref.alloc") < text.index("scf.for")


def test_stack_and_memory_space():
    steps = [TILE, promote(operands=[0], allocation="stack", memory_space=3)]
    text = check(matmul(8, 10, 16), steps).ir
    assert "memref.alloca() {alignment = 64 : i64} : memref<4x5xf32, 3>" in text
    assert "dealloc" not in text


def test_full_tiles_give_the_op_static_sizes():
    text = check(matmul(9, 11, 19), [TILE, promote(full_tile=True)]).ir
    assert ": memref<4x5xf32>, memref<5x8xf32>) outs(" in text


def test_one_padded_operand_leaves_the_op_on_the_real_part():
    result = check(matmul(9, 11, 19), [TILE, promote(full_tile=[True, False, False])])
    assert "operand 1 is not padded too" in remarks(result)


def test_a_maximum_is_padded_with_its_identity():
    steps = [{"tile": {"sizes": [2, 4]}}, promote(full_tile=True)]
    negative = {0: {"range": [-9, -1]}, 1: {"range": [-9, -8]}}
    assert "0xFF800000" in check(ROW_MAXIMUM, steps, inputs=negative).ir


def test_padding_never_enters_a_sum_of_exponentials():
    result = check(SUM_OF_EXP, [{"tile": {"sizes": [2, 4]}}, promote(full_tile=True)])
    assert "no padding would leave its reduction unchanged" in remarks(result)


def test_an_output_that_is_wholly_overwritten_is_not_copied_in():
    steps = [{"tile": {"sizes": [4, 4]}}, promote(operands=[1])]
    assert check(example("kernels/transpose", M=9, N=7), steps).ir.count("linalg.copy") == 1


@pytest.mark.parametrize("sizes", [(13, 10, 37), ("?", "?", "?")])
def test_every_operand_in_panels(sizes):
    panels = promote(
        inner_tiles={0: [4, 2], 1: [2, 16], 2: [4, 16]},
        outer_order={1: [1, 0]},
        inner_order={0: [1, 0]},
    )
    inputs = {0: {"shape": [13, 10]}, 1: {"shape": [10, 37]}, 2: {"shape": [13, 37]}}
    steps = [panels, {"tile": {"sizes": [4, 32, 4]}}, "vectorize"]
    check(matmul(*sizes), steps, inputs=inputs)


def test_panels_have_the_stated_layout_and_the_op_keeps_its_name():
    steps = [promote(operands=[1], inner_tiles={1: [0, 32]}), {"mark": {"match": "linalg.matmul"}}]
    assert "memref<3x10x32xf32>" in transformed(matmul(4, 10, 70), steps).ir


def test_flipped_signs_are_exact_over_the_whole_range():
    flip = promote(operands=[1], inner_tiles={1: [4, 16]}, inner_order={1: [1, 0]}, flip_sign=True)
    steps = [flip, {"tile": {"sizes": [4, 16, 4]}}, "vectorize"]
    assert "arith.extui" in check(example("kernels/matmul_i8", M=9, K=70, N=21), steps).ir


def test_marked_copies_can_be_matched():
    steps = [
        TILE,
        promote(copy_in_mark=["a", "b", "c"], copy_out_mark="back"),
        {"vectorize": {"match": {"marker": ["b", "back"]}}},
    ]
    result = check(matmul(9, 11, 19), steps)
    assert (result.steps[2].applied, result.ir.count("linalg.copy")) == (2, 2)


def test_callbacks_allocate_and_copy():
    def copy(source, destination):
        create("memref.copy", [source, destination])

    callbacks = promote(
        allocate=lambda sizes, scalar: build.alloc(sizes, scalar, alignment=256),
        deallocate=build.dealloc,
        copy_in=copy,
        copy_out=copy,
    )
    kernel = tilewright.compile(matmul(9, 11, 19), tilewright.Strategy(steps=[TILE, callbacks]))
    assert (kernel.ir.count("alignment = 256"), kernel.ir.count("memref.copy")) == (3, 4)
    a, b = (np.arange(m * n, dtype="f").reshape(m, n) % 7 for m, n in ((9, 11), (11, 19)))
    c = np.ones((9, 19), "f")
    kernel(a, b, c)
    np.testing.assert_array_equal(c, a @ b + 1)


FILL = """func.func @f(%x: f32, %m: memref<4xf32>) {
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  return
}"""


@pytest.mark.parametrize(
    ("program", "keys", "message"),
    [
        (FILL, {"operands": [0]}, "operand 0 is a scalar, so there is nothing to promote"),
        (matmul(4, 4, 4), {"operands": [3]}, "operand 3 does not exist"),
        (matmul(4, 4, 4), {"operands": [0], "inner_tiles": {1: [0, 2]}}, "which is not promoted"),
        (matmul(4, 4, 4), {"inner_tiles": {1: [2]}}, "1 numbers for operand 1, whose rank is 2"),
        (matmul(4, 4, 4), {"full_tile": [True]}, "1 values, but 3 operands are promoted"),
        (matmul("?", 4, 4), {"full_tile": True}, "without a constant bound"),
        (matmul(1024, 1024, 4), {"allocation": "stack"}, "or `allocation: heap`"),
        (matmul(4, 4, 4), {"inner_tiles": {1: [0, 2**30]}}, "TILEWRIGHT_MAX_BUFFER_BYTES"),
        (matmul(4, 4, 4), {"operands": [1], "flip_sign": True}, "two sign-extended inputs"),
    ],
)
def test_refusals(program, keys, message):
    assert message in refusal(program, [promote(**keys)]).message


def test_full_tile_keeps_to_a_size_that_another_operand_fixes():
    program = """!part = memref<?xf32, strided<[1]>>
    func.func @f(%a: memref<9xf32>, %b: memref<4xf32>, %n: index) {
      %size = affine.min affine_map<(n) -> (n, 8)>(%n)
      %part = memref.subview %a[0] [%size] [1] : memref<9xf32> to !part
      linalg.copy ins(%part : !part) outs(%b : memref<4xf32>)
      return
    }"""
    result = check(program, [promote(full_tile=True)], inputs={"2": {"value": 4}})
    assert "differ in their bound" in remarks(result)


@pytest.mark.parametrize(
    ("shapes", "maps"),
    [
        (["3x4xi8", "4x5xi8", "3x3x5xi32"], ["i, k", "k, j", "i, i, j"]),
        (["3x4x4xi8", "4x5xi8", "3x5xi32"], ["i, k, k", "k, j", "i, j"]),
    ],
)
def test_flip_sign_refuses_a_diagonal_since_its_correction_would_leave_it(shapes, maps):
    body = """%x = arith.extsi %a : i8 to i32
      %y = arith.extsi %b : i8 to i32
      %p = arith.muli %x, %y : i32
      %r = arith.addi %c, %p : i32
      linalg.yield %r : i32"""
    program = generic(shapes, maps, body, loops="i, j, k", reduced="k")
    assert "as in a matmul" in refusal(program, [promote(operands=[1], flip_sign=True)]).message
