from dataclasses import replace

import numpy as np
import pytest

from tests.support.kernels import assert_faults, parse
from tilewright import runtime
from tilewright.runtime import loading
from tilewright.targets import host

TEXT = """
!a = memref<?x?xi8, strided<[?, 1], offset: ?>>
!b = memref<?x?x16x4xi8, strided<[?, 64, 4, 1], offset: ?>>
!c = memref<?x?xi32, strided<[?, 1], offset: ?>>
func.func private @tilewright_amx_s8s8(!a, !b, !c)
func.func @f(%a: !a, %b: !b, %c: !c) {
  call @tilewright_amx_s8s8(%a, %b, %c) : (!a, !b, !c) -> () // faults
  return
}"""
WITH_AMX = replace(host(), features=(*host().features, "amx-tile", "amx-int8", "amx-bf16"))


def ones(m, k, n):
    panels = np.ones((-(-n // 16), k // 4, 16, 4), np.int8)
    return np.ones((m, k), np.int8), panels, np.zeros((m, n), np.int32)


def test_nothing_outside_the_matrix_is_written_and_sizes_must_fit():
    kernel, random = runtime.build(parse(TEXT), None, 1, target=WITH_AMX), np.random.default_rng(0)
    for m, k, n in [(0, 4, 3), (3, 0, 5), (17, 68, 49), (48, 128, 32), (33, 4, 65)]:
        a, b, _ = (random.integers(-128, 128, it.shape).astype(np.int8) for it in ones(m, k, n))
        around = np.full((m + 2, n + 2), 7, np.int32)
        wanted = around.copy()
        columns = b.transpose(1, 3, 0, 2).reshape(k, 16 * len(b))[:, :n]
        wanted[1:-1, 1:-1] += a.astype(np.int32) @ columns
        kernel(a, b, around[1:-1, 1:-1])
        np.testing.assert_array_equal(around, wanted)
    a, b, c = ones(2, 8, 16)
    assert_faults(TEXT, lambda: kernel(a[:, :4], b, c), "sizes 4 and 8 for k")
    assert_faults(TEXT, lambda: kernel(a, b, ones(2, 8, 17)[2]), "17 columns of c but 16 of b")


@pytest.mark.skipif(host().has_amx or not host().is_x86, reason="needs an x86 CPU without AMX")
def test_machine_code_that_is_refused_its_tiles_faults_and_does_not_crash(monkeypatch):
    monkeypatch.setattr(loading, "runs_here", lambda target: True)
    kernel = runtime.build(parse(TEXT), None, 1, target=WITH_AMX)
    assert_faults(TEXT, lambda: kernel(*ones(2, 8, 16)), "needs AMX")
