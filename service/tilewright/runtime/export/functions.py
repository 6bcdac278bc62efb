"""The public functions of an exported kernel, in LLVM IR."""

from collections.abc import Iterator, Sequence

from llvmlite import ir as ll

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
    store_word,
    word_wide,
)
from tilewright.backends.llvm.memory.buffers import row_major_strides
from tilewright.backends.llvm.side_tables import Fault
from tilewright.runtime.export.definitions import constant, define, return_if
from tilewright.runtime.export.guard import chosen_variant
from tilewright.runtime.export.interface import Interface, Item, open_numbers
from tilewright.runtime.export.into import define_into
from tilewright.runtime.export.names import ENDINGS
from tilewright.runtime.export.statuses import Statuses
from tilewright.runtime.export.variants import Variant
from tilewright.runtime.export.weights_file import WeightsFile, are_missing
from tilewright.runtime.native import GIVE_BACK
from tilewright.targets import Target


def public_functions(
    interface: Interface, variants: Sequence[Variant], statuses: Statuses, apart: WeightsFile | None
) -> tuple[ll.Module, list[str]]:
    """Also returns their names."""
    module, name = TargetModule("interface", variants[-1].target), interface.name
    if apart:
        apart.define_loader(module, f"{name}_load", statuses)
    kernel = _kernel(module, interface, variants, statuses, needs_loading=bool(apart))
    if any(item.slot.rank is not None for item in interface.results):
        define_into(kernel, f"{name}_into", interface, statuses.no_room)
    if len(variants) > 1:
        _target(module, f"{name}_target", [it.target for it in variants])
    _error(module, f"{name}_error", statuses.faults)
    builder, (result,) = define(module, f"{name}_free", VOID, [PTR])
    with builder.if_then(builder.icmp_unsigned("!=", result, NULL)):
        call(builder, GIVE_BACK, VOID, result)
    builder.ret_void()
    return module, [name + ending for ending in ENDINGS if name + ending in module.globals]


def end_threads_on_unloading(module: ll.Module) -> None:
    """As a C compiler's start files do, so that a library can be linked without those."""
    handle = ll.GlobalVariable(module, I8, "__dso_handle")
    handle.initializer = I8(0)
    builder, _ = define(module, "tilewright_unload", VOID, [])
    call(builder, "__cxa_finalize", VOID, address_of(handle))
    builder.ret_void()
    hook = ll.GlobalVariable(module, PTR, "tilewright_on_unloading")
    hook.initializer, hook.section = address_of(builder.function), ".fini_array"


def _c_type(slot: Slot) -> LLType:
    if slot.rank is not None:
        return PTR
    if slot.is_float:
        return F64 if slot.element == "f64" else F32
    return ll.IntType(8 * slot.dtype.itemsize)


def _kernel(
    module: ll.Module,
    interface: Interface,
    variants: Sequence[Variant],
    statuses: Statuses,
    *,
    needs_loading: bool,
) -> ll.Function:
    types: list[LLType] = []
    for item in interface.arguments:
        own = I1 if (item.slot.element, item.slot.rank) == ("i1", None) else _c_type(item.slot)
        types += [own, *[I64] * len(open_numbers(item))]
    types += [PTR for item in interface.results for _ in (item, *open_numbers(item))]
    builder, given = define(module, interface.name, I32, types)
    parameters = iter(given)
    words = [word for item in interface.arguments for word in _words(builder, item, parameters)]
    returned = sum(1 + len(item.sizes) for item in interface.results)
    arguments, results, details = (
        builder.alloca(I64, count + 1) for count in (len(words), returned, state.MAX_DETAILS)
    )
    arguments.type = results.type = details.type = PTR
    chosen = chosen_variant(builder, [it.target for it in variants])
    return_if(builder, builder.icmp_signed("<", chosen, I32(0)), statuses.wrong_cpu)
    if needs_loading:
        return_if(builder, are_missing(builder), statuses.not_loaded)
    for position, word in enumerate(words):
        store_word(builder, emitted(word), arguments, position)
    for number, variant in enumerate(variants):
        with builder.if_then(builder.icmp_signed("==", chosen, I32(number))):
            status = call(builder, variant.entry, I32, arguments, results, details)
            with builder.if_then(builder.icmp_signed("!=", status, I32(0))):
                builder.ret(builder.add(status, I32(variant.earlier_faults)))
    loaded = (load_word(builder, results, position) for position in range(returned))
    for item in interface.results:
        _store_result(builder, item, loaded, parameters)
    builder.ret(I32(0))
    return builder.function


def _words(builder: Builder, item: Item, parameters: Iterator[LLValue]) -> list[Index]:
    math, value = IndexMath(builder), next(parameters)
    if item.slot.rank is None:
        return [word_wide(builder, value)]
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
    builder, (status,) = define(module, name, PTR, [I32])
    texts = ["no fault", *(str(fault.error()) for fault in faults)]
    _return_text(builder, status, texts, constant(module, b"no such status\0"))


def _target(module: ll.Module, name: str, targets: Sequence[Target]) -> None:
    builder, _ = define(module, name, PTR, [])
    _return_text(builder, chosen_variant(builder, targets), [it.cpu for it in targets], NULL)


def _return_text(builder: Builder, number: LLValue, texts: Sequence[str], or_else: LLValue) -> None:
    unknown = builder.append_basic_block()
    switch = builder.switch(number, unknown)
    for position, text in enumerate(texts):
        switch.add_case(position, block := builder.append_basic_block())
        ll.IRBuilder(block).ret(constant(builder.module, text.encode() + b"\0"))
    ll.IRBuilder(unknown).ret(or_else)
