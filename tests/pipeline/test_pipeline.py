import contextlib
import itertools

import pytest

from tests.support.examples import example
from tilewright import pipeline
from tilewright.bench import benchmark, peaks, probes
from tilewright.errors import InputError
from tilewright.protocol import CompileRequest, TransformRequest

MATMUL = {
    "ir": example("kernels/matmul"),
    "params": {"M": 6, "K": 8, "N": 32},
}
STEPS = {"steps": [{"tile": {"sizes": [3, 16, 1]}}, "vectorize"]}
BRIEFLY = {"seconds": 0.02}


def test_transform_shows_each_step_and_the_code_on_request():
    result = pipeline.transform(TransformRequest(**MATMUL, strategy=STEPS, emit=["steps", "asm"]))
    assert "scf.for" not in result.input_ir
    assert ["linalg.matmul" in step.ir for step in result.steps] == [True, False]
    assert result.asm and result.llvm is None


def test_a_step_shows_what_it_marked():
    strategy = "steps: [{mark: {mark: chosen}}]"
    request = TransformRequest(**MATMUL, strategy=strategy, emit=["steps", "outline"])
    result = pipeline.transform(request)
    assert '"chosen"' in result.steps[0].ir and "[chosen]" in result.steps[0].outline
    assert "chosen" not in result.ir
    by_auto = pipeline.transform(TransformRequest(**MATMUL, emit=["outline"]))
    assert not any("[" in step.outline for step in by_auto.steps)


@pytest.mark.parametrize("verify", [True, False])
def test_a_fault_comes_with_what_was_printed_before_it(verify):
    text = """func.func @main() {
      vector.print str "so far"
      %no = arith.constant false
      cf.assert %no, "too far"
      return
    }"""
    with pytest.raises(InputError, match=r"too far\s+before that, the program printed:\s+so far$"):
        pipeline.compile(CompileRequest(ir=text, verify=verify))


def test_a_parameter_that_nothing_uses_is_refused():
    request = TransformRequest(ir=MATMUL["ir"], params=MATMUL["params"] | {"Q": 1}, strategy=STEPS)
    with pytest.raises(InputError, match="used by neither"):
        pipeline.transform(request)


def test_a_benchmarks_figures_fit_together_and_are_timed_under_the_lock(monkeypatch):
    events, in_turns = [], benchmark.in_turns

    @contextlib.contextmanager
    def exclusive():
        events.append("lock")
        yield
        events.append("unlock")

    monkeypatch.setattr(benchmark, "in_turns", lambda *a: events.append("time") or in_turns(*a))
    expect = {"max_seconds": 10, "min_gflops": 1e9}
    request = CompileRequest(**MATMUL, strategy=STEPS, benchmark=BRIEFLY, expect=expect)
    result = pipeline.compile(request, exclusive)
    figures = result.benchmark
    assert events == ["lock", "time", "unlock"]
    assert figures.min_s <= figures.ci95_s[0] <= figures.median_s <= figures.ci95_s[1]
    assert figures.gflops * figures.median_s * 1e9 == pytest.approx(2 * 6 * 8 * 32)
    assert figures.gbytes_per_s * figures.median_s * 1e9 == pytest.approx(4 * (48 + 256 + 192))
    shares = figures.gflops / figures.peak_gflops, figures.gbytes_per_s / figures.peak_gbytes_per_s
    assert figures.peak_fraction == max(shares)
    assert figures.speedup["numpy"] > 0 and figures.speedup["untransformed"] > 0
    assert [(e.name, e.passed) for e in result.expectations] == [
        ("min_gflops", False),
        ("max_seconds", True),
    ]
    assert list(result.timings_s) == ["parse", "transform", "compile", "verify", "benchmark"]


def test_a_baseline_that_does_not_exist_or_fit_the_time_is_null():
    text = example("kernels/matmul_i8")
    params = {"M": 96, "K": 512, "N": 512}
    request = CompileRequest(ir=text, params=params, strategy=STEPS, benchmark=BRIEFLY)
    assert pipeline.compile(request).benchmark.speedup == {"untransformed": None, "numpy": None}


def test_a_main_runs_once_and_returns_what_it_prints():
    text = example("classic/matmul")
    request = CompileRequest(ir=text, params=MATMUL["params"] | {"ITERS": 3}, strategy="steps: []")
    result = pipeline.compile(request)
    assert result.stdout.split()[1:] == ["8"]
    assert (result.verification.reference, result.benchmark) == ("numpy", None)


@pytest.mark.parametrize(
    "text",
    [
        MATMUL["ir"].replace("${M}", "0").replace("${K}", "3").replace("${N}", "2"),
        "func.func @f(%x: bf16, %b: i1) -> (bf16, i1) { return %x, %b : bf16, i1 }",
        "func.func @f() -> i32 { %c = arith.constant 7 : i32\nreturn %c : i32 }",
        """func.func @f(%x: f16, %m: memref<f16>, %v: memref<?x3xi1, strided<[?, 2], offset: ?>>) {
          linalg.fill ins(%x : f16) outs(%m : memref<f16>)
          return
        }""",
    ],
    ids=["size 0", "scalars", "no arguments", "rank 0 and strides"],
)
def test_odd_signatures_are_verified_and_timed(text):
    result = pipeline.compile(CompileRequest(ir=text, strategy="steps: []", benchmark=BRIEFLY))
    assert result.verification.status == "passed" and result.benchmark.median_s > 0


@pytest.mark.parametrize("good_look", [0, 1, 3])
def test_slow_spells_do_not_lower_the_peak(monkeypatch, good_look):
    rates = (9000 if look == good_look else 6000 for look in itertools.count())
    monkeypatch.setattr(probes, "gflops", lambda *_: next(rates))
    monkeypatch.setattr(peaks, "LOOK_INTERVAL_S", 0)
    result = pipeline.compile(CompileRequest(**MATMUL, strategy=STEPS, benchmark=BRIEFLY))
    assert result.benchmark.peak_gflops == 9000
