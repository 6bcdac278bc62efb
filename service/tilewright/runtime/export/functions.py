"""The three public functions of an exported kernel, in LLVM IR."""

from collections.abc import Iterator, Sequence

from llvmlite import ir as ll

from tilewright.backends.cpu.entry import ENTRY
from tilewright.backends.cpu.signature import Slot
from tilewright.backends.llvm import state
from tilewright.backends.llvm.indices import Index, IndexMath, emitted
from tilewright.backends.llvm.instructions import (
    F32,
    F64,
    I1,
    I8,
    I32,
    I64,
    NULL,
    PTR,
    VOID,
    Builder,
    LLType,
    LLValue,
    TargetModule,
    address_of,
    call,
    load_word,
    resize,
    store_word,
)
from tilewright.backends.llvm.memory.buffers import row_major_strides
from tilewright.backends.llvm.side_tables import Fault
from tilewright.runtime.export.guard import cpu_fits
from tilewright.runtime.export.interface import Interface, Item, open_numbers
from tilewright.targets import Target


def public_functions(interface: Interface, faults: Sequence[Fault], target: Target) -> ll.Module:
    """The last fault is that of a CPU which cannot run the kernel."""
    module = TargetModule("interface", target)
    kernel, error, free = interface.symbols
    _kernel(module, kernel, interface, len(faults))
    _error(module, error, faults)
    builder, (result,) = _define(module, free, VOID, [PTR])
    with builder.if_then(builder.icmp_unsigned("!=", result, NULL)):
        call(builder, "tilewright_give_back", VOID, result)
    builder.ret_void()
    return module


def _define(
    module: ll.Module, name: str, result: LLType, parameters: Sequence[LLType]
) -> tuple[Builder, Sequence[LLValue]]:
    function = ll.Function(module, ll.FunctionType(result, parameters), name)
    return ll.IRBuilder(function.append_basic_block()), function.args


def _c_type(slot: Slot) -> LLType:
    if slot.rank is not None:
        return PTR
    if slot.is_float:
        return F64 if slot.element == "f64" else F32
    return ll.IntType(8 * slot.dtype.itemsize)


def _kernel(module: ll.Module, name: str, interface: Interface, wrong_cpu: int) -> None:
    types: list[LLType] = []
    for item in interface.arguments:
        own = I1 if (item.slot.element, item.slot.rank) == ("i1", None) else _c_type(item.slot)
        types += [own, *[I64] * len(open_numbers(item))]
    types += [PTR for item in interface.results for _ in (item, *open_numbers(item))]
    builder, given = _define(module, name, I32, types)
    parameters = iter(given)
    words = [word for item in interface.arguments for word in _words(builder, item, parameters)]
    returned = sum(1 + len(item.sizes) for item in interface.results)
    arguments, results, details = (
        builder.alloca(I64, count + 1) for count in (len(words), returned, state.MAX_DETAILS)
    )
    arguments.type = results.type = details.type = PTR
    with builder.if_then(builder.not_(cpu_fits(builder)), likely=False):
        builder.ret(I32(wrong_cpu))
    for position, word in enumerate(words):
        store_word(builder, emitted(word), arguments, position)
    status = call(builder, ENTRY, I32, arguments, results, details)
    with builder.if_then(builder.icmp_signed("==", status, I32(0))):
        loaded = (load_word(builder, results, position) for position in range(returned))
        for item in interface.results:
            _store_result(builder, item, loaded, parameters)
    builder.ret(status)


def _words(builder: Builder, item: Item, parameters: Iterator[LLValue]) -> list[Index]:
    math, value = IndexMath(builder), next(parameters)
    if item.slot.rank is None and item.slot.is_float:
        return [builder.fpext(value, F64)]
    if item.slot.rank is None:
        return [resize(builder, value, I64, signed=value.type != I1)]
    sizes = [next(parameters) if size is None else size for size in item.sizes]
    declared = row_major_strides(math, sizes) if item.strides is None else item.strides
    strides = [next(parameters) if stride is None else stride for stride in declared]
    return [value, *sizes, *(math.mul(stride, item.slot.dtype.itemsize) for stride in strides)]


def _store_result(
    builder: Builder, item: Item, words: Iterator[LLValue], parameters: Iterator[LLValue]
) -> None:
    value, type_ = next(words), _c_type(item.slot)
    if item.slot.rank is None and item.slot.is_float:
        value = builder.fptrunc(builder.bitcast(value, F64), type_)
    elif item.slot.rank is None:
        value = builder.trunc(value, type_)
    builder.store(value, next(parameters))
    for size, word in zip(item.sizes, words, strict=False):
        if size is None:
            builder.store(word, next(parameters))


def _error(module: ll.Module, name: str, faults: Sequence[Fault]) -> None:
    builder, (status,) = _define(module, name, PTR, [I32])
    unknown = builder.append_basic_block()
    switch = builder.switch(status, unknown)
    texts = ["no fault", *(str(fault.error()) for fault in faults)]
    for number, text in enumerate(texts):
        switch.add_case(number, block := builder.append_basic_block())
        ll.IRBuilder(block).ret(_string(module, text))
    ll.IRBuilder(unknown).ret(_string(module, "no such status"))


def _string(module: ll.Module, text: str) -> LLValue:
    content = bytearray(text.encode() + b"\0")
    type_ = ll.ArrayType(I8, len(content))
    symbol = ll.GlobalVariable(module, type_, module.get_unique_name(".message"))
    symbol.initializer, symbol.global_constant, symbol.linkage = type_(content), True, "private"
    return address_of(symbol)
