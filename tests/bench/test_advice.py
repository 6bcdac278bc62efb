import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul
from tilewright.bench.advice import advise
from tilewright.bench.advice.limits import limit, shortfall
from tilewright.frontends.text import read
from tilewright.ir.edit import walk
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import Benchmark, TransformRequest
from tilewright.targets import host

MR, NR = host().register_tile


def tile(*sizes):
    return {"tile": {"sizes": list(sizes)}}


def advice_for(program, *steps):
    """Without running the kernel, so that the sizes can be large."""
    made = Transformation.of(TransformRequest(ir=program, strategy={"steps": list(steps)}))
    return {advice.kind: advice for advice in advise(made.schedule.module, made.build().code, None)}


def advice_on(sizes, *steps):
    return advice_for(matmul(*sizes), *steps)


def test_the_result_names_an_op_left_scalar_and_its_line():
    text = matmul(16, 16, 16)
    [advice] = check(text).advice
    assert (advice.kind, advice.message.split()[0]) == ("scalar", "linalg.matmul")
    assert "linalg.matmul" in text.splitlines()[advice.line - 1]


def test_lowered_loops_are_scalar_but_a_tiny_op_is_not_worth_a_word():
    assert set(advice_on((16, 16, 16), {"lower": {"to": "loops"}})) == {"scalar"}
    assert not advice_on((4, 4, 4))


def test_a_good_strategy_gets_no_advice():
    assert not advice_on((1024, 1024, 1024), "auto")


def test_accumulators_spill_only_if_they_outgrow_the_registers():
    rows = host().vector_registers
    assert "spills" in advice_on((rows, 64, NR), tile(rows, NR, 1), "vectorize")["spill"].message
    # These are enough to have the assembly looked at, and fit.
    assert not advice_on((1, 64, (rows - 4) * host().lanes), tile(0, 0, 1), "vectorize")


def test_lanes_across_rows_are_strided_but_a_broadcast_column_is_not():
    across_rows = advice_on((16, 24, 8), tile(16, 1, 1), {"vectorize": {"along": 0}})
    assert "elements apart" in across_rows["strided"].message
    assert not advice_on((16, 24, 8), tile(4, 8, 1), "vectorize")


def test_spills_and_strides_name_their_op():
    rows = host().vector_registers
    named = matmul(rows, 64, NR).replace("\n  return", ' loc("scores")\n  return')
    assert "in %scores" in advice_for(named, tile(rows, NR, 1), "vectorize")["spill"].message
    found = advice_for(named, tile(16, 1, 1), {"vectorize": {"along": 0}})
    assert "in %scores" in found["strided"].message


def test_the_borders_that_auto_copies_once_are_no_strided_work():
    assert not advice_for(example("pipelines/heat", N=34, INNER=32, STEPS=8), "auto")


def test_a_tile_is_too_large_only_past_the_cache():
    side = 2 * int((host().l2_bytes / 4) ** 0.5)
    sizes = (2 * side,) * 3
    assert "one tile" in advice_on(sizes, tile(side, side, side))["cache"].message
    assert "cache" not in advice_on(sizes, tile(32, 32, 32))
    registers = (tile(MR, NR, 1), "vectorize")
    assert "read again" in advice_on(sizes, *registers)["cache"].message
    assert "cache" not in advice_on(sizes, tile(0, 128, 128), *registers)


@pytest.mark.parametrize(
    ("gflops", "gbytes", "kinds"),
    [
        (90, 7, ["compute_bound"]),
        (65, 9, ["memory_bound"]),
        (None, 8, ["memory_bound"]),
        (9, 2, []),
    ],
)
def test_the_nearer_peak_is_the_limit(gflops, gbytes, kinds):
    times = {"median_s": 1, "min_s": 1, "ci95_s": (1, 1), "samples": 9}
    peaks = {"peak_gflops": 100, "peak_gbytes_per_s": 10}
    benchmark = Benchmark(**times, **peaks, gflops=gflops, gbytes_per_s=gbytes)
    assert [advice.kind for advice in limit(benchmark)] == kinds


@pytest.mark.parametrize(
    ("op", "seconds", "kind"),
    [
        ("math.exp %x", 1e-7, "short"),
        ("math.exp %x", 1, "costly_ops"),
        ("arith.minimumf %x, %x", 1, "costly_ops"),
        ("arith.addf %x, %x", 1, "no_products"),
        ("arith.mulf %x, %x", 1, "below_peaks"),
    ],
)
def test_a_low_share_has_a_reason(op, seconds, kind):
    module = read(
        f"func.func @f(%x: f32) -> f32 {{ %y = {op} : f32\n return %y : f32 }}", {}
    ).module
    times = {"median_s": seconds, "min_s": seconds, "ci95_s": (seconds, seconds), "samples": 9}
    benchmark = Benchmark(**times, peak_gflops=100, peak_gbytes_per_s=10, gflops=30, gbytes_per_s=1)
    with module.context:
        assert shortfall(walk(module.operation), benchmark).kind == kind
