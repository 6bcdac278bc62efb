"""Allocations in a launch. Those of a block or a warp are shared, and a thread's are its own."""

import math

from iree.compiler import ir

from tilewright.backends.cuda.emitter import GpuEmitter, emits_on_gpu
from tilewright.backends.llvm import elements
from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.instructions import I8, NULL, LLValue
from tilewright.backends.llvm.memory.buffers import Buffer, dense_buffer
from tilewright.backends.llvm.memory.layouts import is_row_major
from tilewright.backends.llvm.memory.lifetimes import escapes
from tilewright.ir import gpu
from tilewright.ir.types import element_type, shape_of

# The driver sets this much aside for every thread that the GPU can hold.
MOST_THREAD_BYTES = 16 << 10


@emits_on_gpu("memref.alloc", "memref.alloca")
def _allocate(emitter: GpuEmitter, op: ir.Operation) -> Buffer:
    type_, bounds = op.result.type, emitter.bounds
    most = [bounds.most(bounds.size(op.result, d)) for d in range(len(shape_of(type_)))]
    if None in most or not is_row_major(type_) or escapes(op.result):
        raise Unsupported(
            "a GPU's kernel has no heap\n"
            "give it sizes with constant bounds and no layout, and do not pass it out of its region"
        )
    sizes = emitter.sizes(type_, op.operands)
    byte_count = math.prod(size or 0 for size in most) * elements.storage_bytes(element_type(type_))
    rounded = -(-byte_count // gpu.ACCESS_BYTES) * gpu.ACCESS_BYTES
    return dense_buffer(emitter.math, element_type(type_), _memory(emitter, op, rounded), sizes)


def _memory(emitter: GpuEmitter, op: ir.Operation, byte_count: int) -> LLValue:
    scope = None if gpu.PRIVATE in str(op.result.type) else gpu.scope_of(op)
    if gpu.BY_WARP in op.attributes:
        emitter.fragments[op.result] = {}
        return NULL
    if scope == "blocks":
        return emitter.shared(op.result, byte_count * (gpu.number_on(op, gpu.STAGES) or 1))
    if scope == "warps":
        start = emitter.shared(op.result, byte_count * emitter.block_threads // gpu.WARP)
        shift = emitter.math.mul(emitter.wide(emitter.warp), byte_count)
        return emitter.builder.gep(start, [shift], source_etype=I8) if byte_count else start
    if emitter.stack_bytes + byte_count > MOST_THREAD_BYTES:
        raise Unsupported(
            f"a GPU's thread would need over {MOST_THREAD_BYTES} bytes of its own\n"
            "use smaller tiles, or allocate outside the loop of threads"
        )
    return emitter.scratch(byte_count)


@emits_on_gpu("memref.dealloc", "memref.prefetch")
def _nothing(emitter: GpuEmitter, op: ir.Operation) -> None:
    pass
