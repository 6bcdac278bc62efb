import contextlib
from types import SimpleNamespace

import pytest

from tilewright import targets
from tilewright.bench import probes
from tilewright.bench.profile import KernelWork, Profile
from tilewright.protocol import Benchmark


@pytest.mark.parametrize(("gflops", "fraction"), [(50, 0.5), (110, 1), (200, None)])
def test_a_kernel_that_beats_the_probe_is_not_rated_by_its_bandwidth(monkeypatch, gflops, fraction):
    monkeypatch.setattr(probes, "gflops", lambda *_: 100)
    monkeypatch.setattr(probes, "gbytes_per_s", lambda *_: 10)
    kernel = SimpleNamespace(timing_calls=lambda: contextlib.nullcontext({"product": 1}))
    work = KernelWork(1, {"f32": gflops * 10**9}, 10**9, reads_mostly_weights=False)
    profile = Profile(kernel, {"product": work})
    profile.look_at_peaks(1, targets.host())
    profile.timer(lambda _: 1)(1)
    whole = Benchmark(median_s=1, min_s=1, ci95_s=(1, 1), samples=1)
    assert profile.figures("product", whole)[0].peak_fraction == fraction
