"""A CPU or a GPU, as the capabilities that code may use. Nothing but LLVM goes by its name."""

from dataclasses import dataclass

CACHE_LINE_BYTES = 64
X86_64, AARCH64 = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
NVPTX = "nvptx64-nvidia-cuda"


@dataclass(frozen=True)
class Gpu:
    # NVIDIA's compute capability: 90 for 9.0.
    capability: int
    # The most workgroup memory that one block can have.
    shared_bytes: int
    # Those that one multiprocessor runs at once.
    resident_threads: int
    # Of a typical card. It only tells `auto` how many blocks fill one.
    multiprocessors: int


@dataclass(frozen=True)
class Target:
    """pydantic turns it into JSON and back."""

    triple: str
    # LLVM orders instructions for this CPU, and chooses them from `features` alone.
    cpu: str
    features: tuple[str, ...]
    # The defaults are what most cores of the last decade have at least.
    l1_bytes: int = 32 << 10
    l2_bytes: int = 512 << 10
    # A register is computed as two halves, so that half of one costs half as much.
    is_double_pumped: bool = False
    # One core gets little of the memory's bandwidth, so it had better compute while it waits.
    waits_for_memory: bool = False
    # On a GPU, the vectors and registers below are those of one thread.
    gpu: Gpu | None = None

    @property
    def name(self) -> str:
        return f"cuda:{self.cpu}" if self.gpu else self.cpu

    def has(self, feature: str) -> bool:
        return feature in self.features

    def can_run(self, other: "Target") -> bool:
        return self.architecture == other.architecture and all(map(self.has, other.features))

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0].replace("arm64", "aarch64")

    @property
    def is_x86(self) -> bool:
        return self.architecture == "x86_64"

    @property
    def vector_bytes(self) -> int:
        if self.has("avx512f"):
            return 64
        return 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32

    @property
    def lanes(self) -> int:
        """f32 lanes in one vector register."""
        return self.vector_bytes // 4

    @property
    def has_vnni(self) -> bool:
        """Whether it has x86's dot product, of unsigned with signed bytes."""
        return self.has("avx512vnni" if self.has("avx512f") else "avxvnni")

    @property
    def has_byte_dot(self) -> bool:
        """Whether one instruction adds four products of bytes to each lane."""
        return self.has_vnni or self.has("dotprod")

    @property
    def has_pair_dot(self) -> bool:
        """Whether one instruction adds two products of i16, in each lane of a whole register."""
        return self.has({16: "avx512bw", 8: "avx2", 4: "sse2"}[self.lanes])

    @property
    def has_bf16_dot(self) -> bool:
        """Whether one instruction adds two products of bf16 to each lane."""
        return self.has("avx512bf16")

    @property
    def has_amx(self) -> bool:
        """Whether it has Intel's tile registers, with their products of bytes and of bf16."""
        return self.has("amx-int8") and self.has("amx-bf16")

    @property
    def has_byte_matrix(self) -> bool:
        """Whether it has Arm's products of byte matrices, and with them those of mixed signs."""
        return self.has("i8mm")

    @property
    def multiplies_by_lane(self) -> bool:
        """Whether a factor can be one lane of a register, at no cost."""
        return self.has("neon")

    @property
    def converts_f16(self) -> bool:
        return self.has("f16c") or self.has("neon") or self.gpu is not None

    @property
    def register_tile(self) -> tuple[int, int]:
        """The f32 accumulator that leaves registers for one row of B and a broadcast of A."""
        vectors_per_row = 4 if self.vector_registers == 32 else 2
        rows = (self.vector_registers - vectors_per_row - 1) // vectors_per_row
        return min(rows, 6), vectors_per_row * self.lanes

    @property
    def byte_tile_rows(self) -> int:
        """Its rows for i8 operands. Without dot products, the widened bytes need registers too."""
        return self.register_tile[0] if self.has_byte_dot else 4
