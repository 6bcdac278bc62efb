"""Facts about the CPU that kernels are compiled for."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

CACHE_FOLDER = Path("/sys/devices/system/cpu/cpu0/cache")
# For hosts that do not describe their caches: what most cores of the last decade have at least.
TYPICAL_CACHE_BYTES = {1: 32 << 10, 2: 512 << 10}
CACHE_LINE_BYTES = 64


@dataclass(frozen=True)
class Machine:
    cpu: str
    llvm_features: str
    l1_bytes: int
    l2_bytes: int

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.llvm_features.split(",")

    @property
    def vector_bytes(self) -> int:
        if self.has("avx512f"):
            return 64
        return 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.has("sse2") and not self.has("avx512f") else 32

    @property
    def has_vnni(self) -> bool:
        return self.has("avx512vnni") or self.has("avxvnni")

    @property
    def is_double_pumped(self) -> bool:
        """Whether a register is computed as two halves, so that half of one costs half as much."""
        return self.cpu == "znver4" and self.has("avx512f")

    @property
    def lanes(self) -> int:
        """f32 lanes in one vector register."""
        return self.vector_bytes // 4

    @property
    def register_tile(self) -> tuple[int, int]:
        """The f32 accumulator that leaves registers for one row of B and a broadcast of A."""
        vectors_per_row = 4 if self.vector_registers == 32 else 2
        rows = (self.vector_registers - vectors_per_row - 1) // vectors_per_row
        return min(rows, 6), vectors_per_row * self.lanes

    @property
    def byte_tile_rows(self) -> int:
        """Its rows for i8 operands. Without dot products, the widened bytes need registers too."""
        return self.register_tile[0] if self.has_vnni or self.has("dotprod") else 4


@functools.cache
def host() -> Machine:
    """This machine, narrowed by NUMBA_CPU_NAME and NUMBA_CPU_FEATURES as numba is."""
    from llvmlite import binding  # Deferred: loading LLVM would slow down `tilewright --help`.

    caches = TYPICAL_CACHE_BYTES | _cache_bytes()
    return Machine(
        cpu=os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name(),
        llvm_features=os.environ.get(
            "NUMBA_CPU_FEATURES", binding.get_host_cpu_features().flatten()
        ),
        l1_bytes=caches[1],
        l2_bytes=caches[2],
    )


def _cache_bytes() -> dict[int, int]:
    return {
        int((size.parent / "level").read_text()): int(size.read_text().strip()[:-1]) << 10
        for size in CACHE_FOLDER.glob("index*/size")
        if (size.parent / "type").read_text().strip() != "Instruction"
    }
