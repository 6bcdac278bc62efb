import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import generic, matmul, refusal, remarks, transformed
from tilewright import InputError


def tiled(*sizes, **keys):
    return [{"tile": {"sizes": list(sizes)}}, {"vectorize": keys}]


def binary(name, type_="f32"):
    return f"%r = {name} %a, %b : {type_}\n linalg.yield %r : {type_}"


CONVOLUTION = """func.func @f(%i: memref<1x12x15x3xf32>, %w: memref<2x3x3x5xf32>,
    %o: memref<1x5x6x5xf32>) {
  linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>,
    dilations = dense<2> : tensor<2xi64>}
    ins(%i, %w : memref<1x12x15x3xf32>, memref<2x3x3x5xf32>) outs(%o : memref<1x5x6x5xf32>)
  return
}"""
INDICES = """%i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = affine.apply affine_map<(i, j) -> ((i * 7 - j) mod 5 + j floordiv 2)>(%i, %j)
    %r = arith.index_cast %k : index to i32
    linalg.yield %r : i32"""
GATHER = """%k = arith.index_cast %a : i32 to index
    %r = memref.load %ma[%k] : memref<11xi32>
    linalg.yield %r : i32"""
ARG_MAX = """%j = linalg.index 1 : index
    %k = arith.index_cast %j : index to i32
    %more = arith.cmpf ogt, %a, %b : f32
    %value = arith.select %more, %a, %b : f32
    %place = arith.select %more, %k, %c : i32
    linalg.yield %value, %place : f32, i32"""
TWO_SUMS = """%row = arith.addf %a, %b : f32
    %column = arith.maximumf %a, %c : f32
    linalg.yield %row, %column : f32, f32"""
PROGRAMS = {
    "matmul": (matmul(13, 11, 37), tiled(6, 16, 4)),
    "lanes on k": (matmul(5, 37, 3), tiled(2, 2, 16, along=2)),
    "lanes on m": (matmul(21, 5, 3), tiled(16, 2, 1, along=0)),
    "window": (CONVOLUTION, tiled(1, 2, 4, 4)),
    "lanes on a strided window": (CONVOLUTION, tiled(1, 1, 4, 2, along=2)),
    "transpose": (example("kernels/transpose", M=19, N=21), tiled(8, 8)),
    "index": (generic(["7x19xi32"], ["i, j"], INDICES), tiled(3, 8)),
    "diagonal": (
        generic(["7x7xf32", "7x9xf32"], ["i, i", "i, j"], binary("arith.addf")),
        tiled(3, 8),
    ),
    "to a scalar": (
        generic(["7x19xf32", "f32"], ["i, j", ""], binary("arith.addf"), reduced="i, j"),
        tiled(2, 8),
    ),
    "in order": (
        generic(["7x9xf32", "7xf32"], ["i, j", "i"], binary("arith.subf"), reduced="j"),
        tiled(4, 4),
    ),
    "arg max": (
        generic(["7x9xf32", "7xf32", "7xi32"], ["i, j", "i", "i"], ARG_MAX, reduced="j", outputs=2),
        tiled(4),
    ),
    "two reductions": (
        generic(["7x9xf32", "7xf32", "9xf32"], ["i, j", "i", "j"], TWO_SUMS, outputs=2),
        tiled(4, 4),
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_partial_tiles_are_right_here_and_in_mlir(name):
    program, steps = PROGRAMS[name]
    text = check(program, steps).ir
    assert "linalg." not in text
    oracle.assert_same_results(program, text)


def test_accumulators_stay_in_registers_across_the_reduction():
    result = check(matmul(13, 11, 37), tiled(6, 16, 1), emit=["asm"])
    assert "iter_args" in result.ir
    inner = result.ir[result.ir.index("iter_args") : result.ir.index("scf.yield")]
    assert (inner.count("transfer_read"), inner.count("transfer_write")) == (2, 0)
    assert any(name in result.asm for name in ("vfmadd", "fmla", "mulps"))


def test_a_reduction_across_lanes_happens_once_after_the_loop():
    text = check(example("kernels/row_sum", M=3, N=70), tiled(1, 16)).ir
    assert text.index("scf.yield") < text.index("vector.multi_reduction")


def test_a_loop_that_may_not_run_guards_its_accumulator():
    inputs = {0: {"shape": [4, 0]}, 1: {"shape": [0, 8]}}
    assert "scf.if" in check(matmul(4, "?", 8), tiled(0, 0, 1), inputs=inputs).ir


def test_lanes_past_the_edge_do_not_divide_by_zero():
    program = generic(["11xi32"] * 2, ["i", "i"], binary("arith.divsi", "i32"), loops="i")
    check(program, tiled(8), inputs={1: {"range": [1, 9]}})


def test_a_gather_checks_each_real_lane():
    program = generic(["11xi32"] * 2, ["i", "i"], GATHER, loops="i")
    check(program, tiled(8), inputs={0: {"range": [0, 10]}})
    with pytest.raises(InputError, match="bounds"):
        check(program, tiled(8), inputs={0: {"value": 11}})


@pytest.mark.parametrize("full_tile", [False, True])
def test_copies_that_serve_once_are_forwarded(full_tile):
    steps = [{"tile": {"sizes": [4, 8, 5]}}, {"promote": {"full_tile": full_tile}}, "vectorize"]
    result = check(matmul(9, 11, 19), steps)
    assert "memref.alloc" not in result.ir
    assert "operands [0, 1, 2] are used in place" in remarks(result)


def test_a_copy_that_serves_many_tiles_stays():
    steps = [{"promote": {"operands": [1]}}, *tiled(4, 8, 1)]
    assert "linalg.copy" in transformed(matmul(9, 11, 19), steps).ir


def test_bytes_without_dot_products_get_a_remark():
    program = example("kernels/matmul_i8", M=4, K=12, N=16)
    assert "k tile is not a multiple of 4" in remarks(transformed(program, tiled(4, 16, 3)))
    assert "k tile" not in remarks(transformed(program, tiled(4, 16, 4)))


LOOP = """%one = arith.constant 1 : index
    %r = scf.for %k = %one to %one step %one iter_args(%x = %a) -> f32 { scf.yield %b : f32 }
    linalg.yield %r : f32"""


@pytest.mark.parametrize(
    ("program", "keys", "message"),
    [
        (
            matmul(4, "?", 4),
            {},
            "loop 2 (k) has no constant bound, so the vector's size is unknown",
        ),
        (matmul(512, 4, 512), {}, "TILEWRIGHT_MAX_VECTOR_ELEMENTS)\ntile it first"),
        (matmul(4, 4, 4), {"along": 3}, "`along` names loop 3, but it has 3 loops"),
        (
            PROGRAMS["in order"][0],
            {"along": 1},
            "depends on the order of the updates\nchoose from [0]",
        ),
        (generic(["4x4xf32"] * 2, ["i, j"] * 2, LOOP), {}, "scf.for, which has no vector form"),
    ],
)
def test_refusals(program, keys, message):
    assert message in refusal(program, [{"vectorize": keys}]).message


def test_a_large_tile_with_a_costly_body_keeps_a_loop():
    program = generic(["90x90xi32"] * 2, ["i, j"] * 2, binary("arith.divui", "i32"))
    result = check(program, ["vectorize"], inputs={1: {"range": [1, 9]}})
    assert "loops [0] stay loops around the vector ops" in remarks(result)


def test_transfers_lowered_to_loops_can_be_posted_again():
    strategy = {"steps": tiled(4, 8, 4), "lowering": {"unroll_transfers": False}}
    lowered = transformed(matmul(13, 10, 20), strategy).ir
    assert "memref<vector<4x8xf32>>" in lowered
    check(lowered)


def test_an_elementwise_output_beside_a_sum_does_not_fix_the_order():
    body = "%e = math.exp %a : f32\n %s = arith.addf %c, %e : f32\n linalg.yield %e, %s : f32, f32"
    shapes, maps = ["5x37xf32", "5x37xf32", "5xf32"], ["i, j", "i, j", "i"]
    program = generic(shapes, maps, body, reduced="j", outputs=2)
    assert "vector.multi_reduction" in check(program, tiled(1, 8, along=1)).ir


@pytest.mark.parametrize(("row", "step", "is_legal"), [(0, 1, True), (1, 1, True), (0, 2, False)])
def test_rows_of_one_buffer_are_told_apart(row, step, is_legal):
    program = f"""!x = memref<8xf32, strided<[{step}], offset: {16 * row}>>
    !y = memref<8xf32, strided<[1]>>
    func.func @f(%m: memref<2x16xf32>) {{
      %x = memref.subview %m[{row}, 0] [1, 8] [1, {step}] : memref<2x16xf32> to !x
      %y = memref.subview %m[0, 0] [1, 8] [1, 1] : memref<2x16xf32> to !y
      linalg.negf ins(%x : !x) outs(%y : !y)
      return
    }}"""
    result = check(program, [{"vectorize": {"optional": True}}])
    assert ("may overlap" not in remarks(result)) == is_legal


def test_a_product_with_a_symbol_in_the_body_is_refused():
    body = """%i = linalg.index 0 : index
      %j = linalg.index 1 : index
      %k = affine.apply affine_map<(i)[s] -> (i * s)>(%i)[%j]
      %r = arith.index_cast %k : index to i32
      linalg.yield %r : i32"""
    assert "by a symbol" in refusal(generic(["3x4xi32"], ["i, j"], body), ["vectorize"]).message


def test_panels_of_two_widths_along_one_loop():
    maps = ["j, i floordiv 2", "i mod 3, j", "i, j"]
    check(generic(["8x2xf32", "3x8xf32", "4x8xf32"], maps, binary("arith.subf")), ["vectorize"])


def left_scalar(program):
    """What `auto` leaves of linalg, and how often the machine code takes lanes one by one."""
    result = check(program, ["auto"], emit=["llvm"])
    return result.ir.count("linalg."), result.llvm.count("masked.gather") + result.llvm.count(
        "masked.scatter"
    )


def test_reversed_indices_are_read_and_written_as_whole_vectors():
    maps = ["4 - i, 44 - j", "i, j"]
    assert left_scalar(generic(["5x45xf32"] * 2, maps, binary("arith.subf"))) == (0, 0)
    assert left_scalar(generic(["5x45xf32"] * 2, maps[::-1], binary("arith.subf"))) == (0, 0)


def in_a_body(lines):
    return f"""func.func @f(%m: memref<45xi32>, %out: memref<45xi32>) {{
      %last = arith.constant 44 : index
      %zero = arith.constant 0 : i32
      linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          outs(%out : memref<45xi32>) {{
      ^bb0(%a: i32):
        %i = linalg.index 0 : index
        {lines}
        linalg.yield %r : i32
      }}
      return
    }}"""


def test_a_load_at_falling_indices_is_one_transfer():
    program = in_a_body(
        "%j = arith.subi %last, %i : index %r = memref.load %m[%j] : memref<45xi32>"
    )
    assert "memref.load" not in check(program, ["auto"]).ir


def test_the_side_of_a_branch_that_is_not_taken_does_not_fault():
    program = in_a_body("""%j = arith.addi %i, %i : index
      %is_outside = arith.cmpi sgt, %j, %last : index
      %r = scf.if %is_outside -> i32 { scf.yield %a : i32 } else {
        %x = memref.load %m[%j] : memref<45xi32>
        %low = arith.minui %x, %zero : i32
        %divides = arith.cmpi ne, %low, %zero : i32
        %y = scf.if %divides -> i32 {
          cf.assert %divides, "never"
          %q = arith.divui %a, %low : i32
          scf.yield %q : i32
        } else { scf.yield %x : i32 }
        scf.yield %y : i32
      }""")
    assert "linalg." not in check(program, ["auto"]).ir


@pytest.mark.parametrize(("yielded", "is_legal"), [("%q, %p", True), ("%q, %q", False)])
def test_buffers_that_take_turns_in_a_loop_are_told_apart(yielded, is_legal):
    program = f"""!m = memref<9x9xf32>
    func.func @f(%a: !m, %b: !m) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %r:2 = scf.for %t = %c0 to %c3 step %c1 iter_args(%p = %a, %q = %b) -> (!m, !m) {{
        linalg.transpose ins(%p : !m) outs(%q : !m) permutation = [1, 0]
        scf.yield {yielded} : !m, !m
      }}
      return
    }}"""
    assert ("linalg." not in check(program, ["auto"]).ir) == is_legal


def test_a_size_that_a_cast_hides_in_one_operand():
    program = """func.func @f(%a: memref<4xi16>, %b: memref<?xi16>) {
      %c = memref.cast %a : memref<4xi16> to memref<?xi16>
      linalg.broadcast ins(%c : memref<?xi16>) outs(%b : memref<?xi16>) dimensions = []
      return
    }"""
    assert "vector.transfer_write" in transformed(program, ["auto"]).ir
