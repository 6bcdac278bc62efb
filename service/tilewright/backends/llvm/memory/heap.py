"""Buffers from the pooled allocator in runtime/native/memory.ll."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.backends.llvm import elements, state
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import I1, I64, NULL, PTR, VOID, LLValue, call, load_word
from tilewright.backends.llvm.memory import layouts
from tilewright.backends.llvm.memory.access import BLOCK_HEADER_BYTES
from tilewright.backends.llvm.memory.buffers import Buffer, dense_buffer
from tilewright.settings import limits

NEEDING_A_HEAP = ("tilewright_allocate", "tilewright_release", "tilewright_last_generation")


def allocate(emitter: Emitter, element: ir.Type, sizes: Sequence[Index]) -> Buffer:
    builder, math = emitter.builder, emitter.math
    layouts.check_sizes(emitter, sizes)
    byte_size, fits = math.exact_product([elements.storage_bytes(element), *sizes])
    most = limits().describe("max_buffer_bytes")
    emitter.check(fits, f"asks for more bytes than {most}", is_limit=True)
    allowed = math.within(byte_size, limits().max_buffer_bytes)
    emitter.check(allowed, f"asks for {{}} bytes, more than {most}", byte_size, is_limit=True)
    budget = I64(limits().max_memory_bytes)
    asker = _heap(emitter), emitter.state
    base = call(builder, "tilewright_allocate", PTR, *asker, emitted(byte_size), budget)
    if emitter.module_builder.lifetimes.are_plain:
        base.callee.return_value.add_attribute("noalias")
    message = f"runs out of memory: there is no more within {limits().describe('max_memory_bytes')}"
    emitter.check(builder.icmp_unsigned("!=", base, NULL), message, is_limit=True)
    generation = load_word(builder, base, -BLOCK_HEADER_BYTES // 8)
    return dense_buffer(math, element, base, sizes, generation)


def release(emitter: Emitter, buffer: Buffer) -> Condition:
    """Frees a buffer from `allocate`; false if it was freed before."""
    return _on_block(emitter, "tilewright_release", buffer)


def last_generation(emitter: Emitter) -> LLValue:
    return call(emitter.builder, "tilewright_last_generation", I64, _heap(emitter))


def release_since(emitter: Emitter, generation: LLValue, kept: Sequence[Buffer]) -> None:
    """Frees what this thread has allocated after that generation."""
    words = emitter.words([buffer.allocation.generation for buffer in kept]) if kept else NULL
    asker = _heap(emitter), emitter.state
    call(
        emitter.builder, "tilewright_release_since", VOID, *asker, generation, words, I64(len(kept))
    )


def hand_over(emitter: Emitter, buffer: Buffer) -> Condition:
    """Makes the caller the owner; false if the block is no longer the call's to give."""
    return _on_block(emitter, "tilewright_hand_over", buffer)


def _on_block(emitter: Emitter, function: str, buffer: Buffer) -> Condition:
    block = buffer.allocation.base, emitted(buffer.allocation.generation)
    return call(emitter.builder, function, I1, _heap(emitter), *block)


def _heap(emitter: Emitter) -> LLValue:
    return load_word(emitter.builder, emitter.state, state.HEAP, PTR)


def duplicate(emitter: Emitter, source: Buffer) -> Buffer:
    target = allocate(emitter, source.element, source.sizes)
    copy(emitter, source, target)
    return target


def copy(emitter: Emitter, source: Buffer, target: Buffer) -> None:
    """For buffers of equal sizes."""
    builder, math = emitter.builder, emitter.math

    def at_once() -> None:
        byte_size = emitted(math.product([source.element_bytes, *source.sizes]))
        pointers = target.pointer, source.pointer
        call(builder, "llvm.memmove.p0.p0.i64", VOID, *pointers, byte_size, I1(0))

    def move(indices: list[Index]) -> None:
        stored, align = elements.storage_type(source.element), source.alignment
        value = builder.load(source.address(builder, indices), typ=stored, align=align)
        builder.store(value, target.address(builder, indices), align=align)

    dense = math.all(layouts.is_dense(math, source), layouts.is_dense(math, target))
    control.choose(emitter, dense, at_once, lambda: control.each_index(emitter, source.sizes, move))
