"""The instruction sets that code may use, by LLVM's names for them."""

from collections.abc import Iterable

# Each with those that it builds on.
X86 = {
    "sse2": "",
    "sse3": "sse2",
    "ssse3": "sse3",
    "sse4.1": "ssse3",
    "sse4.2": "sse4.1",
    "popcnt": "",
    "lzcnt": "",
    "movbe": "",
    "bmi": "",
    "bmi2": "",
    "avx": "sse4.2",
    "fma": "avx",
    "f16c": "avx",
    "avx2": "avx",
    "avxvnni": "avx2",
    "avxvnniint8": "avx2",
    "avx512f": "avx2 fma f16c",
    "avx512cd": "avx512f",
    "avx512dq": "avx512f",
    "avx512bw": "avx512f",
    "avx512vl": "avx512f",
    "avx512vnni": "avx512f",
    "avx512vpopcntdq": "avx512f",
    "avx512vbmi": "avx512bw",
    "avx512vbmi2": "avx512bw",
    "avx512bf16": "avx512bw",
    "avx512fp16": "avx512bw",
    "amx-tile": "",
    "amx-int8": "amx-tile",
    "amx-bf16": "amx-tile",
}
ARM = {"neon": "", "lse": "", "fullfp16": "neon", "dotprod": "neon", "i8mm": "neon"}


def usable(triple: str, names: Iterable[str]) -> tuple[str, ...]:
    """Those that the table has, with all that they build on, in the table's order."""
    table = X86 if triple.startswith("x86_64") else ARM
    found = {next(iter(table)), *names}
    for name in reversed(table):
        if name in found:
            found.update(table[name].split())
    return tuple(name for name in table if name in found)
