"""Loads and stores of one register, in the types that memory holds. Lanes that are off are safe."""

from llvmlite import ir as ll

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.instructions import (
    I1,
    PTR,
    VOID,
    Builder,
    LLValue,
    call,
    mangled,
    target_of,
)
from tilewright.backends.llvm.memory.buffers import Buffer


def load(builder: Builder, buffer: Buffer, pointer: LLValue, count: int, lanes: int) -> LLValue:
    """`count` neighbours, then zeros."""
    if _is_ragged(count) and _has_masks(builder, buffer, store=False):
        return masked_load(builder, buffer, pointer, _first(count, lanes))
    type_ = registers.type_of(elements.storage_type(buffer.element), count)
    loaded = builder.load(pointer, typ=type_, align=buffer.alignment)
    return registers.resize(builder, loaded, lanes)


def store(builder: Builder, buffer: Buffer, pointer: LLValue, value: LLValue, count: int) -> None:
    """The first `count` lanes."""
    if _is_ragged(count) and _has_masks(builder, buffer, store=True):
        masked_store(builder, pointer, value, _first(count, registers.width(value)))
    else:
        builder.store(registers.resize(builder, value, count), pointer, align=buffer.alignment)


def masked_load(
    builder: Builder, buffer: Buffer, pointer: LLValue, flags: LLValue, kind: str = "load"
) -> LLValue:
    """Lanes that are off read 0. `kind` may also be `expandload`."""
    whole = _whole(builder, flags)
    type_ = ll.VectorType(elements.storage_type(buffer.element), whole.type.count)
    name = f"llvm.masked.{kind}.{mangled(type_)}{'.p0' * (kind == 'load')}"
    loaded = call(builder, name, type_, pointer, whole, type_(None))
    return registers.resize(builder, loaded, registers.width(flags))


def masked_store(
    builder: Builder, pointer: LLValue, value: LLValue, flags: LLValue, kind: str = "store"
) -> None:
    """`kind` may also be `compressstore`."""
    flags = _whole(builder, flags)
    value = registers.widen(builder, value, flags.type.count)
    name = f"llvm.masked.{kind}.{mangled(value.type)}{'.p0' * (kind == 'store')}"
    call(builder, name, VOID, value, pointer, flags)


def gather(
    builder: Builder, buffer: Buffer, pointer: LLValue, offsets: LLValue, flags: LLValue
) -> LLValue:
    whole = _whole(builder, flags)
    lanes = whole.type.count
    type_ = ll.VectorType(elements.storage_type(buffer.element), lanes)
    pointers = _pointers(builder, buffer, pointer, registers.resize(builder, offsets, lanes))
    name = f"llvm.masked.gather.{mangled(type_)}.v{lanes}p0"
    loaded = call(builder, name, type_, pointers, whole, type_(None))
    return registers.resize(builder, loaded, registers.width(flags))


def scatter(
    builder: Builder,
    buffer: Buffer,
    pointer: LLValue,
    offsets: LLValue,
    value: LLValue,
    flags: LLValue,
) -> None:
    """Where lanes share an address, the last one stays."""
    flags = _whole(builder, flags)
    lanes = flags.type.count
    value = registers.widen(builder, value, lanes)
    pointers = _pointers(builder, buffer, pointer, registers.resize(builder, offsets, lanes))
    name = f"llvm.masked.scatter.{mangled(value.type)}.v{lanes}p0"
    call(builder, name, VOID, value, pointers, flags)


def _pointers(builder: Builder, buffer: Buffer, pointer: LLValue, offsets: LLValue) -> LLValue:
    pointers = builder.gep(pointer, [offsets], source_etype=elements.storage_type(buffer.element))
    pointers.type = ll.VectorType(PTR, offsets.type.count)
    return pointers


def _whole(builder: Builder, flags: LLValue) -> LLValue:
    """The flags of a vector that the CPU has, with the added lanes off."""
    lanes = max(2, registers.power_of_two_above(registers.width(flags)))
    return registers.resize(builder, flags, lanes)


def _first(count: int, lanes: int) -> LLValue:
    return registers.constant(I1, [int(lane < count) for lane in range(lanes)])


def _is_ragged(count: int) -> bool:
    return count.bit_count() > 1


def _has_masks(builder: Builder, buffer: Buffer, *, store: bool) -> bool:
    """Whether a masked access beats a few narrower ones. AVX's stores are slow on AMD's cores."""
    if buffer.element_bytes < 4:
        return target_of(builder).has("avx512bw")
    return target_of(builder).has("avx512f" if store else "avx")
