"""The CPU of this machine."""

import functools
import os
from pathlib import Path

from tilewright.targets.cpus import NAMED
from tilewright.targets.features import usable
from tilewright.targets.target import Target

CACHE_FOLDER = Path("/sys/devices/system/cpu/cpu0/cache")


@functools.cache
def host() -> Target:
    """This machine, narrowed by NUMBA_CPU_NAME and NUMBA_CPU_FEATURES as numba is."""
    from llvmlite import binding  # Deferred: loading LLVM would slow down `tilewright --help`.

    triple, caches = binding.get_process_triple(), _cache_bytes()
    cpu = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    flags = os.environ.get("NUMBA_CPU_FEATURES", binding.get_host_cpu_features().flatten())
    found = [flag[1:] for flag in flags.split(",") if flag.startswith("+")]
    typical = NAMED.get(cpu, Target(triple, cpu, ()))
    # On Arm, LLVM goes by the CPU's name for most features.
    features = usable(triple, found if typical.is_x86 else [*found, *typical.features])
    return Target(
        triple,
        cpu,
        features,
        caches.get(1, typical.l1_bytes),
        caches.get(2, typical.l2_bytes),
        typical.is_double_pumped and "avx512f" in features,
        typical.waits_for_memory,
    )


def _cache_bytes() -> dict[int, int]:
    return {
        int((size.parent / "level").read_text()): int(size.read_text().strip()[:-1]) << 10
        for size in CACHE_FOLDER.glob("index*/size")
        if (size.parent / "type").read_text().strip() != "Instruction"
    }
