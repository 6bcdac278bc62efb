"""Narrower CPUs than this one, for which kernels can be compiled and still run here."""

import contextlib
import os
from unittest import mock

import pytest

from tilewright.targets.machine import host

SSE = ("64bit", "cmov", "cx8", "sse", "sse2")
AVX2 = (*SSE, "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "fma", "f16c", "bmi", "bmi2")
AVX512 = (*AVX2, "avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd")
CPUS = {
    "sse2": ("x86-64", SSE),
    "avx2": ("haswell", AVX2),
    "avx512": ("skylake-avx512", AVX512),
    "vnni": ("cascadelake", (*AVX512, "avx512vnni")),
    "zen": ("znver4", (*AVX512, "avx512vnni")),
}
ARM = ("neoverse-n1", ("neon", "dotprod"))


@contextlib.contextmanager
def narrowed_to(cpu):
    """Makes `host()` describe one of CPUS, or stay as it is for "host"."""
    if cpu == "host":
        yield
        return
    if not all(host().has(feature) for feature in CPUS[cpu][1]):
        pytest.skip(f"this machine cannot run {cpu} code")
    with compiled_for(cpu):
        yield


@contextlib.contextmanager
def compiled_for(cpu):
    """Makes `host()` describe a CPU whose code may not run here. Yields its LLVM triple."""
    name, features = ARM if cpu == "neon" else CPUS[cpu]
    flags = ",".join(f"+{feature}" for feature in features)
    try:
        with (
            mock.patch.dict(os.environ, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=flags),
            # Typical caches, so that a test sees the same plans on every machine.
            mock.patch("tilewright.targets.machine._cache_bytes", dict),
        ):
            host.cache_clear()
            yield "aarch64-linux-gnu" if cpu == "neon" else "x86_64-linux-gnu"
    finally:
        host.cache_clear()
