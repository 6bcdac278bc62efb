"""The ways in which loop transformations give wrong results, each on the data that shows it.

Expected values come from plain NumPy wherever that is short, not from the product's reference.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilewright
from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.programs import fill, function, indexed, op, reduction
from tests.support.transforming import generic, matmul, refusal, remarks, transformed

COPY = "linalg.yield %a : f32"


def run(program, steps, *arrays, threads=1):
    """Runs the transformed program on copies, and returns them with the kernel's IR."""
    kernel = tilewright.compile(program, {"steps": steps}, threads=threads)
    arrays = [array.copy() for array in arrays]
    kernel(*arrays)
    return *arrays, kernel.ir


def fusing_what_it_may(producer, **keys):
    """Where no marked producer can be fused, `fuse` tiles all the same."""
    marking = step("mark", match=producer, mark="producer")
    return [marking, step("fuse", producers={"marker": "producer"}, **keys)]


def distinct(*shape, dtype=np.float32):
    """Whole numbers from 1, so that sums are exact and no output starts at 0."""
    return np.arange(1, np.prod(shape) + 1, dtype=dtype).reshape(shape)


def step(kind, **keys):
    return {kind: keys}


def tile(*sizes, **keys):
    return step("tile", sizes=list(sizes), **keys)


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("i floordiv 3", lambda i: i // 3),
        ("i mod 3", lambda i: i % 3),
        ("10 - i", lambda i: 10 - i),
    ],
)
def test_later_tiles_read_the_right_place_through_any_map(text, index):
    program = generic(["11xf32", "11xf32"], [text, "i"], COPY, loops="i")
    x, y, _ = run(program, [tile(4), tile(3)], distinct(11), -distinct(11))
    assert_array_equal(y, x[index(np.arange(11))])


def test_an_output_slice_gets_its_offset_once():
    part = "memref<5x6xf32, strided<[12, 1], offset: 27>>"
    program = function(
        "x:5x6 y:12x12",
        f"%part = memref.subview %y[2, 3] [5, 6] [1, 1] : memref<12x12xf32> to {part}",
        f"linalg.copy ins(x) outs(%part : {part})",
    )
    expected = -distinct(12, 12)
    x, y, _ = run(program, [tile(4, 4), tile(3), "vectorize"], distinct(5, 6), expected)
    expected[2:7, 3:9] = x
    assert_array_equal(y, expected)


def test_each_update_runs_once_whatever_the_sizes():
    steps = [tile(4, 4, 4), tile(3, 0, 3), "vectorize", step("unroll", factor=2)]
    kernel = tilewright.compile(matmul("?", "?", "?"), {"steps": steps})
    for m, k, n in [(7, 9, 5), (2, 3, 1), (1, 1, 1), (8, 4, 4), (3, 0, 2), (0, 2, 3)]:
        a, b, c = distinct(m, k), distinct(k, n), distinct(m, n)
        expected = c + a @ b
        kernel(a, b, c)
        assert_array_equal(c, expected)


@pytest.mark.parametrize(
    "steps",
    [
        [tile(2, 3), tile(0, 2), "vectorize"],
        [step("interchange", order=[1, 0])],
        [step("split_reduction", factor=3)],
        [step("split_reduction", factor=3, inner=False), tile(2, 2, 2)],
        [tile(2, 4), step("promote", full_tile=True, inner_tiles={0: [0, 2]})],
        [step("lower", interchange=[1, 0]), step("unroll", factor=2)],
    ],
    ids=["tile", "interchange", "split", "split in blocks", "panels", "lower"],
)
def test_indices_follow_the_loops(steps):
    program = indexed(["5x7xi64", "5xi64"], ["i, j", "i"], reduced="j")
    start = distinct(5, dtype=np.int64)
    x, y, _ = run(program, steps, distinct(5, 7, dtype=np.int64), start)
    rows, columns = np.indices(x.shape)
    assert_array_equal(y, start + (x * ((31 + rows) * 31 + columns)).sum(axis=1))


def test_a_product_that_reads_its_indices_is_not_packed():
    body = """%i = linalg.index 0 : index
    %w = arith.index_cast %i : index to i32
    %p = arith.muli %a, %b : i32
    %q = arith.addi %p, %w : i32
    %s = arith.addi %c, %q : i32
    linalg.yield %s : i32"""
    program = generic(["4x4xi32"] * 3, ["i, k", "k, j", "i, j"], body, loops="i, j, k", reduced="k")
    assert "(pack) cannot apply" in refusal(program, [step("pack", tiles=[2, 2, 2])]).message


def test_a_product_with_an_input_that_only_gives_a_size_is_not_packed():
    steps = [step("promote", inner_tiles={0: [2, 2], 2: [2, 2]}), step("pack", tiles=[2, 2, 2])]
    assert "more than two inputs" in refusal(matmul(3, 3, 3), steps).message


PADDINGS = {
    "promote": [tile(0, 4), step("promote", full_tile=True), "vectorize"],
    "masks": [tile(2, 4), "vectorize"],
    "split": [step("split_reduction", factor=4)],
}


@pytest.mark.parametrize("way", PADDINGS)
@pytest.mark.parametrize(
    ("name", "combine", "sign"),
    [("maximumf", np.maximum, -1), ("minimumf", np.minimum, 1), ("mulf", np.multiply, 1)],
)
def test_padding_is_the_combiners_identity(way, name, combine, sign):
    program = reduction(["3x5xf32", "3xf32"], f"arith.{name} %a, %b")
    x, start = sign * distinct(3, 5), sign * np.float32([2, 64, 64])
    x[0, 4] = np.nan
    _, y, _ = run(program, PADDINGS[way], x, start)
    assert_array_equal(y, combine(start, combine.reduce(x, axis=1)))


@pytest.mark.parametrize("way", PADDINGS)
def test_padding_adds_nothing_to_a_sum_of_exponentials(way):
    body = "%e = math.exp %a : f32\n %s = arith.addf %b, %e : f32\n linalg.yield %s : f32"
    program = generic(["3x5xf32", "3xf32"], ["i, j", "i"], body, reduced="j")
    x = -distinct(3, 5)
    x[1, 2] = -np.inf
    _, y, _ = run(program, PADDINGS[way], x, np.zeros(3, np.float32))
    assert_allclose(y, np.exp(x).sum(axis=1), rtol=1e-5)


def test_padding_never_meets_an_infinity():
    a, b = distinct(3, 5), distinct(5, 3)
    a[0, 4] = b[4, 1] = np.inf
    steps = [tile(2, 2, 4), step("promote", operands=[0], full_tile=True), "vectorize"]
    *_, c, _ = run(matmul(3, 5, 3), steps, a, b, distinct(3, 3))
    assert_array_equal(c, distinct(3, 3) + (a[:, :, None] * b).sum(axis=1))


def test_masked_lanes_neither_divide_by_zero_nor_store():
    body = "%q = arith.divsi %a, %b : i32\n linalg.yield %q : i32"
    program = generic(["?xi32"] * 3, ["i"] * 3, body, loops="i")
    kernel = tilewright.compile(program, {"steps": [tile(8), "vectorize"]})
    x, by, y = (
        np.full(16, 84, np.int32),
        np.int32([1, 2, 3, 4, 6] + [0] * 11),
        np.full(16, -1, np.int32),
    )
    kernel(x[:5], by[:5], y[:5])
    assert_array_equal(y, [84, 42, 28, 21, 14] + [-1] * 11)


@pytest.mark.parametrize("lowering", [None, {"contraction": "outerproduct"}])
@pytest.mark.parametrize(("cast", "dtype"), [("signed", np.int8), ("unsigned", np.uint8)])
def test_bytes_keep_their_signedness(cast, dtype, lowering):
    keys = f"linalg.matmul {{cast = #linalg.type_fn<cast_{cast}>}} ins"
    program = example("kernels/matmul_i8", M=3, K=8, N=16).replace("linalg.matmul ins", keys)
    random = np.random.default_rng(0)
    a, b = (random.integers(-128, 0, shape, np.int8) for shape in [(3, 8), (8, 16)])
    b[::2] = 127
    c = distinct(3, 16, dtype=np.int32)
    expected = c + a.view(dtype).astype(np.int32) @ b.view(dtype).astype(np.int32)
    tilewright.compile(program, {"steps": ["vectorize"], "lowering": lowering})(a, b, c)
    assert_array_equal(c, expected)


def test_a_transpose_reads_its_source():
    program = function("x:4x4x4 y:4x4x4", "linalg.transpose ins(x) outs(y) permutation = [1, 2, 0]")
    x, y, _ = run(program, [tile(3), "vectorize"], distinct(4, 4, 4), -distinct(4, 4, 4))
    assert_array_equal(y, x.transpose(1, 2, 0))


ARG_MAX = """%later = arith.cmpf ogt, %a, %b : f32
    %best = arith.select %later, %a, %b : f32
    %j = linalg.index 1 : index
    %column = arith.index_cast %j : index to i32
    %at = arith.select %later, %column, %c : i32
    linalg.yield %best, %at : f32, i32"""
ALL_REDUCED = {"loops": "i, j", "reduced": "i, j"}
ORDERED = {
    "x - acc": reduction(["4x6xf32", "f32"], "arith.subf %a, %b", ["i, j", ""], **ALL_REDUCED),
    "keep-last": generic(["4x6xf32", "f32"], ["i, j", ""], COPY, **ALL_REDUCED),
    "arg-max": generic(
        ["4x6xf32", "f32", "i32"], ["i, j", "", ""], ARG_MAX, outputs=2, **ALL_REDUCED
    ),
}


@pytest.mark.parametrize("name", ORDERED)
def test_only_a_combiner_lets_a_reduction_be_reordered(name):
    reorderings = [tile(2, 2), step("interchange", order=[1, 0]), step("lower", interchange=[1, 0])]
    for reordering in reorderings:
        assert "depends on the order of its updates" in refusal(ORDERED[name], [reordering]).message
    assert "cannot be merged" in refusal(ORDERED[name], [step("split_reduction", factor=2)]).message
    check(ORDERED[name], [tile(1, 4), "vectorize"])


def test_an_ordered_reduction_is_tiled_in_its_order():
    program = reduction(["5x7xf32", "5xf32"], "arith.subf %a, %b")
    x, expected = distinct(5, 7) ** 2, distinct(5)
    _, y, _ = run(program, [tile(4, 3, interchange=[1, 0]), tile(0, 1), "vectorize"], x, expected)
    for column in x.T:
        expected = column - expected
    assert_array_equal(y, expected)


def test_a_fill_stays_outside_the_reduction_loop():
    program = function("a:?x? b:?x? c:?x?", fill("c"), op("matmul", "a, b", "c"))
    fuse = step("fuse", match="linalg.matmul", sizes=[2, 2, 2], interchange=[2, 0, 1])
    kernel = tilewright.compile(program, {"steps": [fuse]})
    assert "\n    linalg.fill" in outline(kernel.ir)
    for k in (5, 1, 0):
        a, b, c = distinct(3, k), distinct(k, 3), distinct(3, 3)
        kernel(a, b, c)
        assert_array_equal(c, a @ b)


def test_a_fill_runs_although_its_convolution_is_empty():
    program = function("x:? w:? y:?", fill("y"), op("conv_1d", "x, w", "y"))
    steps = fusing_what_it_may("linalg.fill", match="linalg.conv_1d", sizes=[2])
    *_, y, _ = run(program, steps, distinct(5), distinct(0), distinct(5))
    assert_array_equal(y, np.zeros(5))


@pytest.mark.parametrize("position", [1, 2], ids=["between", "after"])
def test_another_reader_sees_all_that_a_producer_wrote(position):
    lines = [op("negf", "x", "t"), op("abs", "t", "y")]
    lines.insert(position, op("copy", "t", "z"))
    program = function("x:7 y:7 z:7", *lines, temporaries="t:7")
    steps = fusing_what_it_may("linalg.negf", match="linalg.abs", sizes=[3])
    x, y, z, _ = run(program, steps, *[distinct(7)] * 3)
    assert_array_equal([y, z], [x, -x])


def test_a_producer_reads_its_input_before_an_alias_is_overwritten():
    half = "memref<4xf32, strided<[1], offset: 4>>"
    program = function(
        "x:8 y:8",
        op("negf", "x", "t"),
        f"%half = memref.subview %x[4] [4] [1] : memref<8xf32> to {half}",
        f"linalg.fill ins(zero) outs(%half : {half})",
        op("copy", "t", "y"),
        temporaries="t:8",
    )
    steps = fusing_what_it_may("linalg.negf", match="linalg.copy", sizes=[3])
    _, y, _ = run(program, steps, distinct(8), distinct(8))
    assert_array_equal(y, -distinct(8))


def test_a_producer_that_updates_in_place_is_not_computed_twice():
    program = function("a:4x4 b:4x4 c:4x4", op("negf", "a", "a"), op("matmul", "a, b", "c"))
    tiles = {"sizes": [2, 2], "interchange": [1, 0, 2]}
    steps, start = fusing_what_it_may("linalg.negf", match="linalg.matmul", **tiles), distinct(4, 4)
    a, _, c, _ = run(program, steps, start, start, start)
    assert_array_equal([a, c], [-start, start - start @ start])


@pytest.mark.parametrize("index", ["i", "2 * i"], ids=["read", "partly written"])
def test_a_promoted_output_is_copied_in_and_only_its_real_part_back(index):
    body = "%s = arith.addf %a, %b : f32\n linalg.yield %s : f32" if index == "i" else COPY
    program = generic(["5xf32", "?xf32"], ["i", index], body, loops="i")
    kernel = tilewright.compile(program, {"steps": [tile(4), step("promote", full_tile=True)]})
    x, y = distinct(5), 100 * distinct(16)
    expected = y.copy()
    if index == "i":
        expected[:5] += x
    else:
        expected[:9:2] = x
    kernel(x, y[: 5 if index == "i" else 9])
    assert_array_equal(y, expected)


def test_a_promoted_accumulator_outlives_its_reduction_loop_and_is_private_to_its_thread():
    steps = [tile(8, 8, 16, loop="parallel"), "promote", tile(4, 8, 1), "vectorize"]
    a, b = distinct(128, 64) % 7, distinct(64, 128) % 5
    *_, c, text = run(matmul(128, 64, 128), steps, a, b, distinct(128, 128), threads=2)
    assert_array_equal(c, distinct(128, 128) + a @ b)
    assert outline(text).startswith("parallel")


def test_an_accumulator_stays_in_a_loop_that_touches_an_alias():
    last = "memref<4xf32, strided<[1], offset: 2>>"
    program = function(
        "x:4 y:6",
        "%c0 = arith.constant 0 : index\n %c1 = arith.constant 1 : index",
        "%c3 = arith.constant 3 : index",
        f"%last = memref.subview %y[2] [4] [1] : memref<6xf32> to {last}",
        "scf.for %i = %c0 to %c3 step %c1 {",
        f"linalg.add ins(%x, %last : memref<4xf32>, {last}) outs(%last : {last})",
        "%v = memref.load %y[%c3] : memref<6xf32>\n memref.store %v, %x[%c0] : memref<4xf32>\n}",
    )
    x, y = distinct(4), distinct(6)
    *results, _ = run(program, ["vectorize"], x, y)
    for _ in range(3):
        y[2:] += x
        x[0] = y[3]
    assert_array_equal(np.concatenate(results), np.concatenate([x, y]))


def test_nothing_hoisted_runs_for_a_loop_of_no_trips():
    program = """func.func @f(%x: memref<4xf32>, %y: memref<?xf32>, %n: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.for %i = %c0 to %n step %c1 {
        %part = memref.subview %y[0] [4] [1] : memref<?xf32> to !part
        linalg.add ins(%x, %part : memref<4xf32>, !part) outs(%part : !part)
      }
      return
    }""".replace("!part", "memref<4xf32, strided<[1]>>")
    kernel = tilewright.compile(program, {"steps": ["vectorize"]})
    y = distinct(4)
    kernel(distinct(4), y[:0], 0)  # The slice would be out of bounds, if the loop ran.
    kernel(distinct(4), y, 2)
    assert_array_equal(y, 3 * distinct(4))


def test_a_loop_stays_inside_the_variable_that_bounds_it():
    steps = [tile(4, 3, 2, loop="affine"), tile(3, 2, 1, interchange=[2, 1, 0], loop="affine")]
    steps.append(step("lower", to="affine", interchange=[1, 2, 0]))
    a, b, c, _ = run(matmul(7, 5, 8), steps, distinct(7, 5), distinct(5, 8), distinct(7, 8))
    assert_array_equal(c, distinct(7, 8) + a @ b)


@pytest.mark.parametrize(
    "steps",
    [
        [tile(0, 256, loop="parallel")],
        [tile(0, 256, distribute={"grid": [2]})],
        [step("lower", to="parallel")],
    ],
)
def test_threads_never_share_a_reduction_loop(steps):
    program = reduction(["2x4096xf32", "f32"], "arith.addf %a, %b", ["i, j", ""], **ALL_REDUCED)
    assert "would race" in refusal(program, steps).message


def test_a_loop_that_is_called_parallel_but_accumulates_stays_sequential():
    program = reduction(["2x4096xf32", "2xf32"], "arith.addf %a, %b", reduced="")
    x = np.ones((2, 4096), np.float32)
    _, y, text = run(program, [tile(1, 16, loop="parallel")], x, distinct(2), threads=2)
    assert outline(text).startswith("parallel 0..2\n  for")
    assert_array_equal(y, distinct(2) + 4096)


def test_tensors_keep_their_values_across_trips_and_calls():
    program = """func.func @f(%x: !t, %y: !t) -> (!t, !t) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %twice = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
      %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %y) -> !t {
        %square = linalg.mul ins(%twice, %twice : !t, !t) outs(%twice : !t) -> !t
        %next = linalg.add ins(%sum, %square : !t, !t) outs(%sum : !t) -> !t
        scf.yield %next : !t
      }
      return %r, %x : !t, !t
    }""".replace("!t", "tensor<5xf32>")
    kernel = tilewright.compile(program, {"steps": [tile(2), "vectorize"]})
    x, y = distinct(5), -distinct(5)
    assert_array_equal(kernel(x, y), [12 * distinct(5) ** 2 - distinct(5), distinct(5)])
    assert_array_equal([x, y], [distinct(5), -distinct(5)])


def test_an_op_that_misses_a_step_is_reported():
    program = function("x:8x8 v:8", op("abs", "x", "x"), op("abs", "v", "v"))
    first = tile(4, 4, match="linalg.abs", mark="tiled")
    assert "cannot apply to linalg.abs at ir:4:3" in refusal(program, [first]).message
    first["tile"]["optional"] = True
    result = transformed(program, [first, step("vectorize", match={"marker": "tiled"})])
    assert "linalg.abs at ir:4:3 was left as it is" in remarks(result)
    assert [(report.matched, report.applied) for report in result.steps] == [(2, 1), (1, 1)]


def test_a_marker_does_not_outlive_the_step_that_took_it():
    steps = [step("mark", mark="new"), tile(2, match={"marker": "new"})]
    assert "matches no op" in refusal(matmul(4, 4, 4), [*steps, steps[1]]).message
