"""The ops that make and free memory."""

import dataclasses
import math

from iree.compiler import ir

from tilewright.backends.llvm import elements
from tilewright.backends.llvm.emitter import Emitter, emits
from tilewright.backends.llvm.flattening import free_strides
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.instructions import I8, I64
from tilewright.backends.llvm.memory import heap, layouts
from tilewright.backends.llvm.memory.buffers import Buffer, dense_buffer, row_major_strides
from tilewright.backends.llvm.memory.lifetimes import escapes
from tilewright.ir.edit import operand_groups
from tilewright.ir.types import element_type
from tilewright.targets import CACHE_LINE_BYTES

# For each function. Beyond it, `memref.alloca` takes memory from the pool.
MAX_STACK_BYTES = 256 << 10


@emits("memref.alloc", "memref.alloca")
def _allocate(emitter: Emitter, op: ir.Operation) -> Buffer:
    type_ = ir.MemRefType(op.result.type)
    sizes = emitter.sizes(type_, operand_groups(op)[0])
    if layouts.is_row_major(type_):
        return _memory(emitter, op, sizes)
    strides, offset = layouts.declared_layout(type_)
    if free_strides(type_) or offset is None:
        raise elements.Unsupported("its layout is dynamic\nallocate row-major memory and view that")
    layouts.check_sizes(emitter, sizes)
    lowest, highest, fits = layouts.reach(emitter.math, sizes, strides, offset)
    empty = layouts.is_empty(emitter.math, sizes)
    inside = emitter.math.all(fits, emitter.math.compare(lowest, ">=", 0))
    emitter.check(emitter.math.any(empty, inside), "has a layout that leaves its memory")
    memory = _memory(emitter, op, [emitter.math.select(empty, 0, emitter.math.add(highest, 1))])
    pointer = memory.advance(emitter.builder, memory.pointer, offset)
    return Buffer(memory.element, pointer, tuple(sizes), tuple(strides), memory.allocation, offset)


def _memory(emitter: Emitter, op: ir.Operation, sizes: list[Index]) -> Buffer:
    """All memory starts on a cache line. For a larger alignment there is room to move up."""
    has_alignment = "alignment" in op.attributes
    alignment = ir.IntegerAttr(op.attributes["alignment"]).value if has_alignment else 1
    if alignment <= CACHE_LINE_BYTES:
        return _line_aligned(emitter, op, sizes)
    builder, index_math = emitter.builder, emitter.math
    element = element_type(op.result.type)
    layouts.check_sizes(emitter, sizes)
    count, fits = index_math.exact_product(sizes)
    emitter.check(fits, "has more elements than 64 bits count")
    spare = alignment // elements.storage_bytes(element)
    padded = _line_aligned(emitter, op, [index_math.add(count, spare)])
    gap = index_math.mod(index_math.sub(0, builder.ptrtoint(padded.pointer, I64)), alignment)
    pointer = builder.gep(padded.pointer, [gap], source_etype=I8)
    strides = row_major_strides(index_math, sizes)
    return Buffer(element, pointer, tuple(sizes), strides, padded.allocation)


def _line_aligned(emitter: Emitter, op: ir.Operation, sizes: list[Index]) -> Buffer:
    element = element_type(op.result.type)
    if op.name == "memref.alloc":
        return heap.allocate(emitter, element, sizes)
    stays = not escapes(op.result)
    if stays and all(isinstance(size, int) and size > 0 for size in sizes):
        byte_size = elements.storage_bytes(element) * math.prod(sizes)
        if emitter.stack_bytes + byte_size <= MAX_STACK_BYTES:
            return dense_buffer(emitter.math, element, emitter.scratch(byte_size), sizes)
    buffer = heap.allocate(emitter, element, sizes)
    # In a region with branches, later blocks may use it. It then lives until the call ends.
    if stays and len(op.block.region.blocks) == 1:
        emitter.scopes[-1].append(buffer)
    # Without its generation, the program cannot free it.
    unowned = dataclasses.replace(buffer.allocation, generation=0)
    return dataclasses.replace(buffer, allocation=unowned)


@emits("memref.dealloc")
def _free(emitter: Emitter, op: ir.Operation) -> None:
    buffer = emitter.buffer(op.operands[0])
    if not emitter.module_builder.lifetimes.may_dangle:
        heap.release(emitter, buffer)
        return
    is_on_heap = emitter.math.compare(buffer.allocation.generation, "!=", 0)
    emitter.check(is_on_heap, "frees memory that does not come from `memref.alloc`")
    emitter.check(heap.release(emitter, buffer), "frees memory that was freed before")


@emits("memref.realloc")
def _reallocate(emitter: Emitter, op: ir.Operation) -> Buffer:
    old = emitter.accessed(op.operands[0])
    new = heap.allocate(emitter, old.element, emitter.sizes(op.result.type, list(op.operands)[1:]))
    kept = (emitter.math.min(old.sizes[0], new.sizes[0]),)
    heap.copy(emitter, dataclasses.replace(old, sizes=kept), dataclasses.replace(new, sizes=kept))
    _free(emitter, op)
    return new
