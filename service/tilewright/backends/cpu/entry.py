"""A module as one C function: `int32 entry(words *arguments, words *results, words *details)`.

It returns 0, or the status of a fault whose numbers it puts in `details`. Array results belong to
the caller, who gives them back to the pool. With null for `results` they are dropped.
"""

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.cpu.arguments import bind_arguments, first_words
from tilewright.backends.cpu.signature import Signature, signature_of
from tilewright.backends.llvm import state
from tilewright.backends.llvm.dialects.func import emit_body, emit_callees
from tilewright.backends.llvm.emitter import Emitted, Emitter
from tilewright.backends.llvm.flattening import assemble
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import emitted
from tilewright.backends.llvm.instructions import (
    I8,
    I32,
    I64,
    NULL,
    PTR,
    VOID,
    LLValue,
    address_of,
    call,
    load_word,
    store_word,
    word_wide,
)
from tilewright.backends.llvm.memory import access, heap, layouts
from tilewright.backends.llvm.memory.buffers import Buffer, dense_buffer
from tilewright.backends.llvm.module_builder import ModuleBuilder
from tilewright.ir.edit import body, terminator
from tilewright.ir.entry import function_type

ENTRY, POOL = "tilewright_entry", "tilewright_pool"


def emit_entry(module_builder: ModuleBuilder, function: ir.Operation) -> Signature:
    signature = signature_of(function, module_builder.lifetimes)
    main = _emit_main(module_builder, function, signature)
    emit_callees(module_builder)
    _emit_frame(module_builder, main, signature)
    return signature


def _emit_main(
    module_builder: ModuleBuilder, function: ir.Operation, signature: Signature
) -> LLValue:
    """The arrays' addresses are parameters, which is how LLVM learns that they do not overlap."""
    arrays = sum(slot.rank is not None for slot in signature.parameters)
    emitter = Emitter(module_builder, module_builder.add_function("main", [PTR] * (2 + arrays)))
    emitter.function.attributes.add("noinline")
    _, arguments, results, *pointers = emitter.function.args
    for pointer in pointers:
        pointer.add_attribute("noalias")
    with emitter.blaming(function):
        parameters = list(body(function).arguments)
        bind_arguments(emitter, parameters, signature.parameters, arguments, iter(pointers))
        parts = emit_body(emitter, function)
    returns = (terminator(block) for block in function.regions[0].blocks)
    with emitter.blaming(next((op for op in returns if op.name == "func.return"), function)):
        _return(emitter, assemble(emitter, function_type(function).results, parts), results)
    emitter.builder.ret(I32(0))
    return emitter.function


def _return(emitter: Emitter, values: list[Emitted], words: LLValue) -> None:
    builder = emitter.builder
    owned: list[Emitted] = []
    for value in values:
        earlier = [other for other in owned if isinstance(other, Buffer)]
        owned.append(_own_block(emitter, value, earlier) if isinstance(value, Buffer) else value)
    with builder.if_then(builder.icmp_unsigned("!=", words, NULL)):
        results: list[LLValue] = []
        for value in owned:
            if isinstance(value, Buffer):
                heap.hand_over(emitter, value)
                results += [value.pointer, *map(emitted, value.sizes)]
            else:
                results.append(word_wide(builder, value))
        for position, word in enumerate(results):
            store_word(builder, word, words, position)


def _own_block(emitter: Emitter, buffer: Buffer, earlier: list[Buffer]) -> Buffer:
    """The result as a dense block that is no other result's: itself if it is one, else a copy."""
    builder, math, allocation = emitter.builder, emitter.math, buffer.allocation
    access.check_alive(emitter, buffer)
    is_own = math.all(
        math.compare(allocation.generation, "!=", 0),
        builder.icmp_unsigned("==", buffer.pointer, allocation.base),
        layouts.is_dense(math, buffer),
        *(builder.icmp_unsigned("!=", buffer.pointer, other.pointer) for other in earlier),
    )

    def block(chosen: Buffer) -> control.Values:
        return [chosen.pointer, emitted(chosen.allocation.generation)]

    base, generation = control.choose(
        emitter, is_own, lambda: block(buffer), lambda: block(heap.duplicate(emitter, buffer))
    )
    return dense_buffer(math, buffer.element, base, buffer.sizes, generation)


def _emit_frame(module_builder: ModuleBuilder, main: LLValue, signature: Signature) -> None:
    """Sets up the state, and frees what is left however the call ends."""
    entry = ll.Function(module_builder.module, ll.FunctionType(I32, [PTR] * 3), ENTRY)
    arguments, results, details = entry.args
    builder = ll.IRBuilder(entry.append_basic_block())
    words = builder.alloca(I64, state.WORDS)
    ring = builder.alloca(I64, access.BLOCK_HEADER_BYTES // 8)
    words.type = ring.type = PTR
    state.start(builder, words, ring)
    allocates = any(name in module_builder.module.globals for name in heap.NEEDING_A_HEAP)
    if allocates:
        pool = address_of(ll.GlobalVariable(module_builder.module, I8, POOL))
        call(builder, "tilewright_open_heap", VOID, ring, pool)
    starts = zip(first_words(signature.parameters), signature.parameters, strict=True)
    pointers = [
        load_word(builder, arguments, n, PTR) for n, slot in starts if slot.rank is not None
    ]
    status = builder.call(main, [words, arguments, results, *pointers])
    if allocates:
        call(builder, "tilewright_close_heap", VOID, ring)
    state.copy_details(builder, words, details)
    builder.ret(status)
