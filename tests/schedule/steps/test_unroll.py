import pytest

import tilewright
from tests.support import oracle
from tests.support.checking import check
from tests.support.outline import outline
from tests.support.programs import fill, function, op
from tests.support.transforming import matmul, refusal, remarks

# Each trip depends on the one before and on its index, so a lost or repeated trip shows.
HASH = """func.func @f(%seed: i64, %n: index) -> i64 {{
  %start = arith.constant 2 : {type}
  %stop = arith.constant 21 : {type}
  %step = arith.constant 3 : {type}
  %prime = arith.constant 31 : i64
  %r = {loop} iter_args(%h = %seed) -> (i64) {suffix} {{
    %term = arith.{cast} %i : {type} to i64
    %scaled = arith.muli %h, %prime : i64
    %next = arith.addi %scaled, %term : i64
    {dialect}.yield %next : i64
  }} {attribute}
  return %r : i64
}}"""


def hashing(loop="scf.for %i = %start to %stop step %step", type="index", attribute=""):
    cast, suffix = ("index_cast", "") if type == "index" else ("extsi", f": {type}")
    dialect = loop.partition(".")[0]
    return HASH.format(**locals())


def unroll(factor, **keys):
    return {"unroll": {"factor": factor, **keys}}


def tile(*sizes, **keys):
    return {"tile": {"sizes": list(sizes), **keys}}


@pytest.mark.parametrize(
    ("program", "factor", "copies"),
    [
        (hashing(), 3, 4),
        (hashing(), "full", 7),
        (hashing(), 100, 7),
        (hashing(type="i32"), 4, 5),
        (hashing("affine.for %i = 2 to 21 step 3"), 4, 5),
    ],
)
def test_carried_values_pass_through_every_copy_and_the_remainder(program, factor, copies):
    result = check(program, [unroll(factor, match={"interface": "loop"})])
    assert result.ir.count("arith.muli") == copies
    oracle.assert_same_results(program, result.ir)


@pytest.mark.parametrize(
    "loop", ["scf.for %i = %start to %n step %step", "affine.for %i = 2 to %n step 3"]
)
def test_a_dynamic_stop_may_lie_anywhere(loop):
    kernel = tilewright.compile(hashing(loop), {"steps": [unroll(4, match={"interface": "loop"})]})
    for stop in range(-15, 30):
        expected = 1
        for index in range(2, stop, 3):
            expected = expected * 31 + index
        assert kernel(1, stop) == expected


def test_depth_counts_the_loops_as_tile_made_them():
    steps = [tile(4, 64, 3), unroll(2, depth=3), unroll(2, depth=2), unroll("full")]
    result = check(matmul(16, 9, 8), steps)
    assert outline(result.ir) == "for 0..16 by 8\n  linalg.matmul 4x3, 3x8 -> 4x8  (6 times)"
    assert "depth 2 had one trip or was unrolled, and is gone" in remarks(result)


def test_the_chain_goes_on_with_all_copies_and_a_shared_loop_is_unrolled_once():
    steps = [tile(2, 4), unroll("full"), unroll(2, depth=2), "vectorize"]
    result = check(matmul(12, 4, 8), steps)
    assert [report.matched for report in result.steps] == [1, 1, 2, 4]
    assert outline(result.ir).count("for ") == 1


def test_selected_ops_at_different_levels_each_get_their_loop_unrolled():
    program = function("a:8x6 b:6x4 c:8x4", fill("c"), op("matmul", "a, b", "c"))
    steps = [
        {"fuse": {"match": "linalg.matmul", "sizes": [4, 0, 3]}},
        unroll("full", match="linalg.*"),
    ]
    result = check(program, [*steps, {"mark": {}}])
    assert "for" not in outline(result.ir)
    assert result.steps[-1].matched == 6


def test_copies_that_look_alike_are_each_rewritten():
    loop = "affine.for %i = 0 to 3 {"
    program = function("x:8", loop, fill("x"), op("abs", "x", "x"), "}")
    result = check(program, [unroll("full", match="linalg.*"), tile(4)])
    assert outline(result.ir).count("for 0..8 by 4") == 6


@pytest.mark.parametrize(("kind", "factor"), [("for", "full"), ("affine", 2)])
def test_the_trips_of_a_partial_tile_are_guarded(kind, factor):
    steps = [
        tile(0, 0, 5, loop=kind),
        {"lower": {"to": kind.replace("for", "loops")}},
        unroll(factor),
    ]
    assert "scf.if" in check(matmul(3, 13, 4), steps).ir


def test_the_loop_around_a_vectorized_op_keeps_its_accumulator():
    result = check(matmul(4, 11, 8), [tile(4, 8, 1), "vectorize", unroll(4)])
    assert result.ir.count("vector.contract") == 5
    assert result.ir.count("vector.transfer_write") == 1


def test_the_attribute_unrolls_a_loop_without_any_step():
    result = check(hashing(attribute="{unroll_loop}"))
    assert "scf.for" not in result.ir
    assert [(report.step, report.applied) for report in result.steps] == [("unroll_loop", 1)]


def test_the_attribute_unrolls_a_triangle():
    program = """func.func @f(%x: memref<3x3xindex>) {
      affine.for %i = 0 to 3 {
        affine.for %j = 0 to affine_map<(i) -> (i + 1)>(%i) {
          affine.store %j, %x[%i, %j] : memref<3x3xindex>
        } {unroll_loop}
      } {unroll_loop}
      return
    }"""
    assert outline(check(program).ir) == "affine.store  (6 times)"


def test_the_attribute_on_an_unbounded_loop_is_an_error_at_that_loop():
    diagnostic = refusal(
        hashing("scf.for %i = %start to %n step %step", attribute="{unroll_loop}"), []
    )
    assert (diagnostic.source, diagnostic.line) == ("ir", 6)
    assert "has no constant bound\nremove it" in diagnostic.message


@pytest.mark.parametrize(
    ("program", "steps", "message"),
    [
        (matmul(8, 8, 8), [unroll(2)], "there is no loop around it\n`tile` or `lower` it first"),
        (matmul(8, 8, 8), [tile(4), unroll(2, depth=2)], "end at depth 1\nuse a depth from 1"),
        (matmul(8, 8, 8), [tile(4, loop="parallel"), unroll(2)], "is an scf.parallel, and only"),
        (matmul("?", 8, 8), [tile(4), unroll("full")], "no constant bound\ngive a number"),
        (matmul(10**6, 8, 8), [tile(1), unroll("full")], "(TILEWRIGHT_MAX_OPS)\nuse a smaller"),
        (
            matmul(12, 4096, 64),
            [tile(0, 0, 4), "vectorize", unroll("full")],
            "(TILEWRIGHT_MAX_UNROLLED_INSTRUCTIONS)\nuse a smaller",
        ),
        (
            hashing("scf.for %i = %start to %stop step %n"),
            [unroll(2, match="scf.for")],
            "nor counts an `index` by a constant step\nwrite it as",
        ),
    ],
)
def test_refusals(program, steps, message):
    assert message in refusal(program, steps).message
