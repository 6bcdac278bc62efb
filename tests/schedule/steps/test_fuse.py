import itertools
import textwrap

import pytest

from tests.support import oracle
from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.programs import fill, function, op
from tests.support.transforming import refusal, remarks, transformed
from tilewright.schedule.steps.fuse import uses

DENSE = function(
    "x:10x7 w:7x20 y:10x20",
    fill("t"),
    op("matmul", "x, w", "t"),
    op("abs", "t", "y"),
    temporaries="t:10x20",
)
TWO_PRODUCTS = function(
    "a:8x6 b:6x12 c:12x10 y:8x10",
    fill("t"),
    op("matmul", "a, b", "t"),
    fill("y"),
    op("matmul", "t, c", "y"),
    temporaries="t:8x12",
)
UNIT_STEPS = "strides = dense<1> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>"


def fuse(match, *sizes, **keys):
    return {"fuse": {"match": match, "sizes": list(sizes), **keys}}


def second_product(*sizes, **keys):
    return fuse({"op": "linalg.matmul", "nth": 1}, *sizes, **keys)


def assert_outline(result, expected):
    assert outline(result.ir) == textwrap.dedent(expected).strip()


def test_an_epilogue_shrinks_its_temporary_to_a_tile():
    result = check(DENSE, [fuse("linalg.abs", 4, 8)])
    assert_outline(
        result,
        """
        memref.alloc 4x8
        for 0..10 by 4
          for 0..20 by 8
            linalg.fill -> ≤4x≤8
            linalg.matmul ≤4x7, 7x≤8 -> ≤4x≤8
            linalg.abs ≤4x≤8 -> ≤4x≤8
        """,
    )
    oracle.assert_same_results(DENSE, result.ir)


@pytest.mark.parametrize(
    ("keys", "loop"),
    [({"loop": "parallel"}, "parallel"), ({"distribute": {"grid": [2, 2]}}, "forall")],
)
def test_each_thread_has_its_own_temporary(keys, loop):
    lines = outline(check(DENSE, [fuse("linalg.abs", 4, 8, **keys)], threads=2).ir).splitlines()
    assert lines[0].startswith(loop)
    assert lines[1] == "  memref.alloc 4x8"


def test_a_tensor_program_works_in_place_in_its_result():
    result = check(example("kernels/dense_relu", M=10, K=7, N=20), [fuse("linalg.generic", 4, 8)])
    assert outline(result.ir).count("alloc") == 1
    assert remarks(result).count("is fused into the loops [0, 1]") == 2


def test_a_bias_stays_outside_the_reduction_loop_whatever_the_order():
    bias = "linalg.broadcast ins(b) outs(y) dimensions = [0]"
    program = function("x:8x9 w:9x8 b:8 y:8x8", bias, op("matmul", "x, w", "y"))
    result = check(program, [fuse("linalg.matmul", 4, 4, 3, interchange=[2, 1, 0])])
    assert_outline(
        result,
        """
        for 0..8 by 4
          for 0..8 by 4
            linalg.broadcast 4 -> 4x4
            for 0..9 by 3
              linalg.matmul 4x3, 3x4 -> 4x4
        """,
    )
    assert "tiled further inside" in remarks(result)


def test_all_parts_of_a_softmax_go_into_the_row_loop():
    steps = [{"decompose": {}}, fuse({"op": "linalg.*", "nth": 5}, 4, 8)]
    result = check(example("kernels/softmax", M=10, N=20), steps)
    assert remarks(result).count("is fused into the loops [0]") == 5
    assert "memref.alloc 4  (2 times)" in outline(result.ir)


def test_a_layer_norm_is_fused_through_its_unit_dimensions():
    row_sum = "linalg.reduce {{ arith.addf }} ins({}) outs({}) dimensions = [1]"
    by_row = """%{1}_wide = memref.expand_shape %{1} [[0, 1]] output_shape [6, 1]
        : memref<6xf32> into memref<6x1xf32>
      linalg.elementwise kind=#linalg.elementwise_kind<{3}> indexing_maps = [
          affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, j)>]
        ins(%{0}, %{1}_wide : memref<6x9xf32>, memref<6x1xf32>) outs({2})"""
    program = function(
        "x:6x9 y:6x9",
        *(fill("mean"), row_sum.format("x", "mean"), by_row.format("x", "mean", "centred", "sub")),
        op("square", "centred", "squares"),
        *(fill("spread"), row_sum.format("squares", "spread")),
        by_row.format("centred", "spread", "y", "div"),
        temporaries="mean:6 spread:6 centred:6x9 squares:6x9",
    )
    result = check(program, [fuse({"op": "linalg.elementwise", "nth": 1}, 4)])
    assert remarks(result).count("is fused") == 6
    assert "alloc 6" not in outline(result.ir)


def test_a_reduction_stands_where_it_is_computed_once():
    assert_outline(
        check(TWO_PRODUCTS, [second_product(4, 5, 6)]),
        """
        memref.alloc 4x12
        for 0..8 by 4
          linalg.fill -> 4x12
          linalg.matmul 4x6, 6x12 -> 4x12
          for 0..10 by 5
            linalg.fill -> 4x5
            for 0..12 by 6
              linalg.matmul 4x6, 6x5 -> 4x5
        """,
    )


def test_a_reduction_is_computed_twice_only_if_producers_allows_it():
    columns_first = second_product(4, 5, interchange=[1, 0, 2])
    assert "fusion stops at linalg.matmul" in remarks(transformed(TWO_PRODUCTS, [columns_first]))
    columns_first["fuse"]["producers"] = "linalg.*"
    assert (
        remarks(check(TWO_PRODUCTS, [columns_first])).count("is fused into the loops [1, 0]") == 3
    )


def test_operands_choose_the_producers():
    result = transformed(TWO_PRODUCTS, [second_product(4, operands=[1, 2])])
    assert outline(result.ir).count("\n  linalg.") == 2
    assert "operand 1 has no producer" in remarks(result)


def test_fusion_stops_at_what_producers_rejects():
    result = check(DENSE, [fuse("linalg.abs", 4, producers="linalg.matmul")])
    assert "fusion stops at linalg.fill at ir:4:3: `producers` rejects it" in remarks(result)
    assert outline(result.ir).startswith("memref.alloc 10x20\nlinalg.fill -> 10x20\nfor")


@pytest.mark.parametrize(
    ("keys", "markers"), [({}, "kept -"), ({"producer_mark": "new"}, "new new")]
)
def test_markers_of_producers(keys, markers):
    steps = [{"mark": {"match": "linalg.fill", "mark": "kept"}}]
    steps.append(fuse("linalg.abs", 64, mark="last", **keys))
    lines = outline(transformed(DENSE, {"steps": steps, "keep_markers": True}).ir).splitlines()
    found = [line.partition("[")[2][:-1] or "-" for line in lines if "linalg" in line]
    assert " ".join(found) == f"{markers} last"


@pytest.mark.parametrize(
    ("arguments", "temporaries", "first_line"),
    [("", "t:2x12x3", "memref.alloc 1x6x3"), ("t:2x12x3", "", "for 0..2")],
)
def test_only_a_temporary_gets_overlapping_tiles(arguments, temporaries, first_line):
    convolution = op("conv_1d_nwc_wcf", "t, w", "y", f"{{{UNIT_STEPS}}}")
    program = function(
        f"x:2x12x3 w:3x3x4 y:2x10x4 {arguments}",
        op("abs", "x", "t"),
        convolution,
        temporaries=temporaries,
    )
    result = check(program, [fuse("linalg.conv*", 1, 4)])
    assert outline(result.ir).splitlines()[0] == first_line
    assert f"into the loops {[0, 1] if temporaries else [0]}" in remarks(result)


def test_a_convolution_goes_into_the_rows_of_its_pooling():
    halving = UNIT_STEPS.replace("<1>", "<2>", 1)
    program = function(
        "x:1x14x3 w:3x3x4 window:2 y:1x6x4",
        fill("t"),
        op("conv_1d_nwc_wcf", "x, w", "t", f"{{{UNIT_STEPS}}}"),
        op("pooling_nwc_max", "t, window", "y", f"{{{halving}}}"),
        temporaries="t:1x12x4",
    )
    assert outline(check(program, [fuse("linalg.pooling*", 0, 2)]).ir).startswith(
        "memref.alloc 1x4x4"
    )


def test_a_second_fusion_passes_over_a_promotion():
    steps = [
        fuse("linalg.abs", 0, 16, producer_mark="part"),
        {
            "promote": {
                "match": "linalg.matmul",
                "operands": [1],
                "inner_tiles": {1: [0, 4]},
                "mark": "part",
            }
        },
        fuse("linalg.abs", 5, 4, producers={"marker": "part"}),
    ]
    result = check(DENSE, steps)
    assert "memref.alloc 5x4\n" in outline(result.ir)
    assert remarks(result).count("is fused") == 4


@pytest.mark.parametrize(
    ("next_use", "shrinks"), [(fill("t"), True), (op("negf", "t", "t"), False)]
)
def test_a_buffer_that_is_used_again_is_a_temporary_only_if_that_overwrites_it(next_use, shrinks):
    lines = [op("square", "x", "t"), op("abs", "t", "y"), next_use, op("copy", "t", "x")]
    result = check(function("x:9 y:9", *lines, temporaries="t:9"), [fuse("linalg.abs", 4)])
    assert ("memref.alloc 4" in outline(result.ir)) == shrinks


def test_dynamic_sizes():
    program = function(
        "x:?x? w:?x? y:?x?", fill("y"), op("matmul", "x, w", "y"), op("abs", "y", "y")
    )
    inputs = {0: {"shape": [7, 3]}, 1: {"shape": [3, 9]}, 2: {"shape": [7, 9]}}
    assert remarks(check(program, [fuse("linalg.abs", 4, 4)], inputs=inputs)).count("is fused") == 2


def test_the_search_is_linear_in_the_length_of_a_chain(monkeypatch):
    looks = []
    overlap = uses.Ledger._overlap
    monkeypatch.setattr(uses.Ledger, "_overlap", lambda *pair: looks.append(1) or overlap(*pair))
    counts = []
    for length in (10, 40):
        names = ["x", *(f"t{n}" for n in range(length))]
        lines = [op("abs", source, target) for source, target in itertools.pairwise(names)]
        temporaries = " ".join(f"{name}:8" for name in names[1:])
        program = function("x:8 y:8", *lines, op("copy", names[-1], "y"), temporaries=temporaries)
        assert remarks(transformed(program, [fuse("linalg.copy", 4)])).count("is fused") == length
        counts.append(len(looks) - sum(counts))
    assert counts[1] <= 4.5 * counts[0]


TRANSPOSE = "linalg.transpose ins(t) outs(y) permutation = [1, 0]"
PART = "memref<4x4xf32, strided<[8, 1]>>"
CORNER = f"%part = memref.subview %t[0, 0] [4, 4] [1, 1] : memref<8x8xf32> to {PART}"
FILL_CORNER = f"linalg.fill ins(zero) outs(%part : {PART})"
STORE = "%c0 = arith.constant 0 : index\n memref.store %zero, %t[%c0, %c0] : memref<8x8xf32>"
STOPS = {
    "a later op reads its output": [op("abs", "x", "t"), op("copy", "t", "z")],
    "a later op overwrites what it reads": [op("abs", "x", "t"), fill("x")],
    "read through a reshape": [CORNER, FILL_CORNER],
    "it is not a structured op": [STORE],
    "would share part of a buffer that is no temporary": [op("abs", "y", "t")],
    "may overlap operand 1": ["linalg.transpose ins(t) outs(t) permutation = [1, 0]"],
}


@pytest.mark.parametrize("reason", STOPS)
def test_reasons_to_stop(reason):
    program = function("x:8x8 y:8x8 z:8x8 t:8x8", *STOPS[reason], TRANSPOSE)
    last = {"op": "linalg.transpose", "nth": program.count("linalg.transpose") - 1}
    message = refusal(program, [fuse(last, 4)]).message
    assert reason in message
    assert "no producer can be fused" in message


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            fuse("linalg.abs", 0, 0),
            "no size is above 0, so there is no loop to fuse into\ngive one",
        ),
        (fuse("linalg.fill", 4), "so there is nothing to fuse\nuse `tile`"),
        (fuse("linalg.abs", 4, operands=[2]), "there is no operand 2: it has 2\ncount inputs"),
        (
            fuse("linalg.matmul", 4, operands=[0]),
            "have no producer in its block\nuse `operands: [2]`",
        ),
    ],
)
def test_refusals(step, message):
    assert message in refusal(DENSE, [step]).message


def test_an_update_in_place_is_not_repeated_where_windows_overlap():
    program = """func.func @f(%x: memref<2x7x5xf32>, %w: memref<3x5xf32>, %y: memref<2x5x5xf32>) {
      %t = memref.alloc() : memref<2x7x5xf32>
      linalg.softmax dimension(2) ins(%x : memref<2x7x5xf32>) outs(%t : memref<2x7x5xf32>)
      linalg.depthwise_conv_1d_nwc_wc ins(%t, %w : memref<2x7x5xf32>, memref<3x5xf32>)
        outs(%y : memref<2x5x5xf32>)
      memref.dealloc %t : memref<2x7x5xf32>
      return
    }"""
    assert "scf.for" in check(program, [{"fuse": {"sizes": [1, 4]}}]).ir
