"""Calls of kernels that are compiled by themselves, and linked when they are loaded."""

import time

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.instructions import (
    I8,
    I32,
    I64,
    NULL,
    PTR,
    Builder,
    LLValue,
    address_of,
    call,
    load_word,
    store_word,
    word_wide,
)
from tilewright.ir.entry import CALL_NUMBER, LINKED, callee_name
from tilewright.ir.types import element_bytes

# Words: `clock_gettime`, or null while nothing is timed; then each kernel's nanoseconds so far.
STOPWATCH = "tilewright_stopwatch"
# The driver's status for a kernel's fault: this bit, the call's number, and the kernel's status.
KERNEL_FAULT = 1 << 30
STATUS_BITS = 13
CLOCK = ll.FunctionType(I32, [I32, PTR])


def symbol_of(kernel_number: int) -> str:
    return f"tilewright_kernel{kernel_number}"


def emit_call(emitter: Emitter, op: ir.Operation) -> None:
    """Its memrefs are row-major, and of static sizes."""
    builder, module_builder, name = emitter.builder, emitter.module_builder, callee_name(op)
    values = [emitter.value(operand) for operand in op.operands]
    words = [_word(builder, value, it.type) for value, it in zip(values, op.operands, strict=True)]
    if name not in module_builder.callees:
        caller = module_builder.add_function("caller", [I32, *[I64] * len(words)])
        number = ir.IntegerAttr(module_builder.functions[name].attributes[LINKED]).value
        _define(caller, number, [operand.type for operand in op.operands])
        module_builder.callees[name] = caller
    fault = KERNEL_FAULT | ir.IntegerAttr(op.attributes[CALL_NUMBER]).value << STATUS_BITS
    emitter.pass_on(builder.call(module_builder.callees[name], [emitter.state, I32(fault), *words]))


def _word(builder: Builder, value: LLValue, type_: ir.Type) -> LLValue:
    if isinstance(type_, ir.MemRefType):
        return builder.ptrtoint(value.pointer, I64)
    return builder.bitcast(word_wide(builder, value), I64)


def _define(caller: ll.Function, number: int, types: list[ir.Type]) -> None:
    caller.attributes.add("noinline")
    builder = ll.IRBuilder(caller.append_basic_block())
    state, fault, *firsts = caller.args
    words = [
        word
        for first, type_ in zip(firsts, types, strict=True)
        for word in (first, *_layout(type_))
    ]
    arguments, moment = builder.alloca(I64, len(words) + 1), builder.alloca(I64, 2)
    arguments.type = moment.type = PTR
    for position, word in enumerate(words):
        store_word(builder, word, arguments, position)
    module = caller.module
    stopwatch = address_of(
        module.globals.get(STOPWATCH) or ll.GlobalVariable(module, I8, STOPWATCH)
    )

    def add_the_time(sign: int) -> None:
        clock = load_word(builder, stopwatch, 0, CLOCK.as_pointer())
        with builder.if_then(builder.icmp_unsigned("!=", clock, NULL), likely=False):
            builder.call(clock, [I32(time.CLOCK_MONOTONIC), moment])
            seconds, nanoseconds = (load_word(builder, moment, n) for n in (0, 1))
            now = builder.mul(builder.add(builder.mul(seconds, I64(10**9)), nanoseconds), I64(sign))
            total = builder.add(load_word(builder, stopwatch, 1 + number), now)
            store_word(builder, total, stopwatch, 1 + number)

    add_the_time(-1)
    # The state starts with the words for a fault's details.
    status = call(builder, symbol_of(number), I32, arguments, NULL, state)
    add_the_time(1)
    is_fine = builder.icmp_signed("==", status, I32(0))
    builder.ret(builder.select(is_fine, status, builder.or_(status, fault)))


def _layout(type_: ir.Type) -> list[LLValue]:
    if not isinstance(type_, ir.MemRefType):
        return []
    strides, _ = type_.get_strides_and_offset()
    return [*map(I64, type_.shape), *(I64(it * element_bytes(type_)) for it in strides)]
