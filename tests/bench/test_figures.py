"""No figure flatters. The clocks are replaced wherever a time matters."""

import contextlib
import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

from tests.support.examples import example
from tilewright import pipeline
from tilewright.bench import benchmark, probes
from tilewright.bench.numpy_peer import numpy_peer
from tilewright.bench.timing import Samples
from tilewright.bench.traffic import bytes_moved
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry
from tilewright.jobs.sandbox import fork_server
from tilewright.protocol import CompileRequest
from tilewright.runtime import Kernel
from tilewright.targets import cores, host
from tilewright.verify.draws import SIGNED
from tilewright.verify.inputs import Inputs, Style

MATMUL = {"ir": example("kernels/matmul"), "params": {"M": 8, "K": 8, "N": 8}}


def run(**fields):
    return pipeline.compile(CompileRequest(**fields, benchmark={"seconds": 0.01}))


def compiled_calls_take(monkeypatch, seconds):
    monkeypatch.setattr(Kernel, "timer", lambda *_: lambda calls: calls * seconds)


def test_the_kernel_pays_for_python_wherever_numpy_does(monkeypatch):
    compiled_calls_take(monkeypatch, 1e-4)
    monkeypatch.setattr(benchmark, "python_timer", lambda _: lambda calls: calls * 3e-4)
    monkeypatch.setattr("tilewright.bench.timing.uninterrupted", lambda timer, _: timer)
    figures = run(**MATMUL).benchmark
    assert (figures.median_s, figures.from_python_s) == pytest.approx((1e-4, 3e-4))
    assert figures.speedup == pytest.approx({"numpy": 1, "untransformed": 1})


def test_the_kernel_numpy_and_the_peaks_get_the_same_threads(monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: 1)
    seen = set()

    def peer():
        # Other tests may have loaded SciPy, which has a BLAS of its own.
        pools = (it for it in threadpool_info() if Path(it["filepath"]).parent.name == "numpy.libs")
        seen.update(it["num_threads"] for it in pools)

    monkeypatch.setattr(benchmark, "numpy_peer", lambda *_: peer)
    monkeypatch.setattr(probes, "gflops", lambda _, count, target: seen.add(count))
    result = run(**MATMUL, strategy="gemm-parallel", threads=8, emit=["llvm"])
    assert seen == {result.machine.threads} == {1}
    assert "tilewright_parallel" not in result.llvm


@pytest.mark.parametrize(
    ("peak", "share", "kind"), [(1.0, 1, "compute_bound"), (0.1, None, "beyond_peak")]
)
def test_no_share_is_above_the_whole(monkeypatch, peak, share, kind):
    compiled_calls_take(monkeypatch, 1e-6)  # 1.024 GFLOP/s
    monkeypatch.setattr("tilewright.bench.timing.uninterrupted", lambda timer, _: timer)
    monkeypatch.setattr(probes, "gflops", lambda *_: peak)
    result = run(**MATMUL)
    assert result.benchmark.peak_fraction == share
    assert kind in [advice.kind for advice in result.advice]


@pytest.mark.parametrize(("pool", "alone"), [([1, 9, 9], [2, 2, 2]), ([9, 9, 9], [1, 1, 1])])
def test_a_pool_that_neighbours_disturb_does_not_raise_the_speed_up(monkeypatch, pool, alone):
    def disturbed(timers, *_):
        theirs = {"numpy": pool, benchmark.NUMPY_ALONE: alone}
        turns = {key: theirs.get(isinstance(key, tuple) and key[1], [1, 1, 1]) for key in timers}
        return {key: Samples(dict(enumerate(seconds))) for key, seconds in turns.items()}

    monkeypatch.setattr(benchmark, "usable_threads", lambda wanted: wanted)
    monkeypatch.setattr(benchmark, "in_turns", disturbed)
    assert run(**MATMUL, threads=2).benchmark.speedup == {"numpy": 1, "untransformed": 1}


def test_numpy_is_held_to_an_older_cpu_only_with_the_kernel(monkeypatch):
    monkeypatch.setattr(os, "environ", {"OPENBLAS_CORETYPE": "Haswell"})
    assert "OPENBLAS_CORETYPE" not in fork_server._environment()
    os.environ["NUMBA_CPU_NAME"] = "haswell"
    assert fork_server._environment()["OPENBLAS_CORETYPE"] == "Haswell"


@pytest.mark.parametrize("element", ["f32", "f64", "i32"])
def test_arithmetic_has_a_peak(element):
    assert probes.gflops(element, 1, host()) > 0


@contextlib.contextmanager
def prepared(signature, code):
    aliases = "!M = memref<100xf32>\n!T = tensor<100xf32>\n!S = memref<10xf32, strided<[1]>>\n"
    module = read(f"{aliases}func.func @f{signature} {{\n{code}\n}}", {}).module
    function = find_entry(module, None)
    inputs = Inputs(module, function, {})
    yield function, inputs.make(Style(inputs.all_in(SIGNED)))


FILL = "%x = arith.constant 1.0 : f32\n"
LOOP = FILL + "affine.for %i = 0 to {} {{ affine.store %x, %a[%i mod 100] : !M }}\nreturn"
SLICE = "%s = memref.subview %a[0] [10] [1] : !M to !S\nlinalg.fill ins(%x : f32) outs(%s : !S)"
GATHER = """linalg.map outs(%b : memref<5xf32>) (%old: f32) {
  %i = linalg.index 0 : index
  %x = memref.load %a[%i] : !M
  linalg.yield %x : f32
}
return"""


@pytest.mark.parametrize(
    ("signature", "code", "elements"),
    [
        ("(%a: !M, %unused: !M)", FILL + "linalg.fill ins(%x : f32) outs(%a : !M)\nreturn", 100),
        ("(%a: !M)", f"{FILL}{SLICE}\nreturn", 10),
        ("(%a: !M)", LOOP.format(7), 7),
        ("(%a: !M)", LOOP.format(700), 100),
        ("(%a: !M, %b: memref<5xf32>)", GATHER, 10),
        (
            "(%a: !T, %b: !T) -> !T",
            "%c = linalg.exp ins(%a : !T) outs(%b : !T) -> !T\nreturn %c : !T",
            100,
        ),
    ],
)
def test_only_touched_bytes_count(signature, code, elements):
    with prepared(signature, code) as program:
        assert bytes_moved(*program) == 4 * elements


def test_numpy_does_no_work_that_the_compiler_drops():
    code = "%c = linalg.exp ins(%a : !T) outs(%a : !T) -> !T\nreturn %a : !T"
    with prepared("(%a: !T) -> !T", code) as program:
        assert numpy_peer(*program) is None
