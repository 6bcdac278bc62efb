"""The check that the CPU has the instructions which an exported kernel may use."""

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import I1, I32, Builder, LLValue, target_of
from tilewright.targets import Target

EAX, EBX, ECX, EDX = range(4)
# For each of CPUID's (leaf, subleaf, register): the features that code may use, by their bits.
FEATURE_BITS: dict[tuple[int, int, int], dict[str, int]] = {
    (1, 0, ECX): {
        "sse3": 0,
        "ssse3": 9,
        "fma": 12,
        "sse4.1": 19,
        "sse4.2": 20,
        "movbe": 22,
        "popcnt": 23,
        "avx": 28,
        "f16c": 29,
    },
    (7, 0, EBX): {
        "bmi": 3,
        "avx2": 5,
        "bmi2": 8,
        "avx512f": 16,
        "avx512dq": 17,
        "avx512cd": 28,
        "avx512bw": 30,
        "avx512vl": 31,
    },
    (7, 0, ECX): {"avx512vbmi": 1, "avx512vbmi2": 6, "avx512vnni": 11, "avx512vpopcntdq": 14},
    (7, 0, EDX): {"avx512fp16": 23},
    (7, 1, EAX): {"avxvnni": 4, "avx512bf16": 5},
    (7, 1, EDX): {"avxvnniint8": 4},
    (0x8000_0001, 0, ECX): {"lzcnt": 5},
}
# The registers that the operating system must save, as bits of XCR0.
SAVED_REGISTERS = {"avx": 0x06, "avx512f": 0xE6}
HAS_XGETBV = 1 << 27
UNKNOWN, FITS, LACKS = range(3)


def required_features(target: Target) -> list[str]:
    return [name for bits in FEATURE_BITS.values() for name in bits if target.has(name)]


def cpu_fits(builder: Builder) -> LLValue:
    """Asks the CPU once, since under a hypervisor that takes microseconds."""
    if not (features := required_features(target_of(builder))):
        return I1(1)
    answer = ll.GlobalVariable(builder.module, I32, "tilewright_cpu_answer")
    answer.initializer = I32(UNKNOWN)
    known = builder.load_atomic(answer, "monotonic", 4)
    with builder.if_then(builder.icmp_unsigned("==", known, I32(UNKNOWN)), likely=False):
        found = builder.select(
            builder.call(_probe(builder.module, features), []), I32(FITS), I32(LACKS)
        )
        builder.store_atomic(found, answer, "monotonic", 4)
    return builder.icmp_unsigned("==", builder.load_atomic(answer, "monotonic", 4), I32(FITS))


def _probe(module: ll.Module, features: list[str]) -> ll.Function:
    function = ll.Function(module, ll.FunctionType(I1, []), "tilewright_probe")
    builder = ll.IRBuilder(function.append_basic_block())

    def require(holds: LLValue) -> None:
        with builder.if_then(builder.not_(holds)):
            builder.ret(I1(0))

    def require_bits(word: LLValue, mask: int) -> None:
        require(builder.icmp_unsigned("==", builder.and_(word, I32(mask)), I32(mask)))

    for (leaf, subleaf, register), bits in FEATURE_BITS.items():
        if mask := sum(1 << bit for name, bit in bits.items() if name in features):
            highest = _cpuid(builder, leaf & 0x8000_0000, 0, EAX)
            require(builder.icmp_unsigned(">=", highest, I32(leaf)))
            require_bits(_cpuid(builder, leaf, subleaf, register), mask)
    if saved := max(
        (mask for name, mask in SAVED_REGISTERS.items() if name in features), default=0
    ):
        require_bits(_cpuid(builder, 1, 0, ECX), HAS_XGETBV)
        type_ = ll.FunctionType(I32, [I32])
        require_bits(builder.asm(type_, "xgetbv", "={ax},{cx},~{dx}", [I32(0)], True), saved)
    builder.ret(I1(1))
    return function


def _cpuid(builder: Builder, leaf: int, subleaf: int, register: int) -> LLValue:
    type_ = ll.FunctionType(ll.LiteralStructType([I32] * 4), [I32, I32])
    registers = "={ax},={bx},={cx},={dx},{ax},{cx}"
    words = builder.asm(type_, "cpuid", registers, [I32(leaf), I32(subleaf)], True)
    return builder.extract_value(words, register)
