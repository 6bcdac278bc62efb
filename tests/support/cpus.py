"""A target for each path through the back end. What this machine cannot run is emulated."""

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
    "i8mm": "neoverse-v2",
}
# One for each way to cut vectors into registers.
WIDTHS = ["sse2", "avx2", "avx512", "neon"]


def target(cpu):
    return targets.named(NAMES[cpu])
