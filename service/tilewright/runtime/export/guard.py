"""Which of an export's targets the CPU has the instructions of."""

from collections.abc import Sequence

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import I1, I32, Builder, LLValue
from tilewright.runtime.export.definitions import define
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
UNKNOWN, NONE_FITS = -2, -1
CHOICE = "tilewright_choice"


def required_features(target: Target) -> list[str]:
    return [name for bits in FEATURE_BITS.values() for name in bits if target.has(name)]


def chosen_variant(builder: Builder, targets: Sequence[Target]) -> LLValue:
    """The position of the first that this CPU can run, or a negative number."""
    known = builder.module.globals.get(CHOICE)
    return builder.call(known or _choice(builder.module, targets), [])


def _choice(module: ll.Module, targets: Sequence[Target]) -> ll.Function:
    """Asks the CPU once, since under a hypervisor that takes microseconds."""
    builder, _ = define(module, CHOICE, I32, [])
    answer = ll.GlobalVariable(module, I32, "tilewright_cpu_answer")
    answer.initializer = I32(UNKNOWN)
    known = builder.load_atomic(answer, "monotonic", 4)
    with builder.if_then(builder.icmp_signed("==", known, I32(UNKNOWN)), likely=False):
        found = I32(NONE_FITS)
        for number, target in reversed(list(enumerate(targets))):
            fits = builder.call(_probe(module, required_features(target)), [])
            found = builder.select(fits, I32(number), found)
        builder.store_atomic(found, answer, "monotonic", 4)
    builder.ret(builder.load_atomic(answer, "monotonic", 4))
    return builder.function


def _probe(module: ll.Module, features: list[str]) -> ll.Function:
    builder, _ = define(module, module.get_unique_name("tilewright_probe"), I1, [])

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
    return builder.function


def _cpuid(builder: Builder, leaf: int, subleaf: int, register: int) -> LLValue:
    type_ = ll.FunctionType(ll.LiteralStructType([I32] * 4), [I32, I32])
    registers = "={ax},={bx},={cx},={dx},{ax},{cx}"
    words = builder.asm(type_, "cpuid", registers, [I32(leaf), I32(subleaf)], True)
    return builder.extract_value(words, register)
