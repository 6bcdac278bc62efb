"""A target for each path through the back end."""

import pytest

from tilewright import targets

NAMES = {
    "host": "host",
    "sse2": "x86-64",
    "avx2": "x86-64-v3",
    "avxvnni": "alderlake",
    "avx512": "x86-64-v4",
    "vnni": "cascadelake",
    "zen": "znver4",
    "fp16": "sapphirerapids",
    "neon": "neoverse-n1",
}


def target(cpu):
    return targets.named(NAMES[cpu])


def runnable(cpu):
    if not targets.runs_here(target(cpu)):
        pytest.skip(f"this machine cannot run {cpu} code")
    return target(cpu)
