"""Reads a kernel's arguments from their words, and faults on any that the program cannot take."""

import itertools
from collections.abc import Iterator, Sequence

from iree.compiler import ir

from tilewright.backends.cpu.signature import Slot
from tilewright.backends.llvm import elements
from tilewright.backends.llvm.dialects.arith_casts import convert_float
from tilewright.backends.llvm.emitter import Emitted, Emitter
from tilewright.backends.llvm.indices import Index, emitted
from tilewright.backends.llvm.instructions import F64, I8, I64, LLValue, load_word
from tilewright.backends.llvm.memory import heap, layouts
from tilewright.backends.llvm.memory.buffers import Allocation, Buffer
from tilewright.ir.analysis.bounds import MAX_EXTENT
from tilewright.ir.types import element_type, is_tensor, shape_of


def first_words(slots: Sequence[Slot]) -> list[int]:
    """Where each argument starts."""
    lengths = (1 + 2 * (slot.rank or 0) for slot in slots)
    return list(itertools.accumulate(lengths, initial=0))[:-1]


def bind_arguments(
    emitter: Emitter,
    parameters: Sequence[ir.Value],
    slots: Sequence[Slot],
    words: LLValue,
    pointers: Iterator[LLValue],
) -> None:
    values: list[Emitted] = []
    for number, (parameter, first) in enumerate(zip(parameters, first_words(slots), strict=True)):
        name, rank = f"argument {number}", slots[number].rank
        own = [load_word(emitter.builder, words, first + n) for n in range(1 + 2 * (rank or 0))]
        if rank is None:
            values.append(_scalar(emitter, name, parameter.type, own[0]))
        else:
            sizes, strides = own[1 : 1 + rank], own[1 + rank :]
            values.append(_array(emitter, name, parameter.type, next(pointers), sizes, strides))
    _check_overlaps(emitter, values, slots)
    for parameter, value in zip(parameters, values, strict=True):
        would_change = is_tensor(parameter) and emitter.module_builder.lifetimes.may_write(
            parameter
        )
        emitter.bind([parameter], [heap.duplicate(emitter, value) if would_change else value])


def _scalar(emitter: Emitter, name: str, type_: ir.Type, word: LLValue) -> LLValue:
    builder, math = emitter.builder, emitter.math
    if isinstance(type_, ir.FloatType):
        number = convert_float(builder, builder.bitcast(word, F64), type_)
        return elements.rounded(builder, number, type_)
    register = elements.register_type(type_)
    if register.width < 64:
        # Integers have no sign of their own, so both readings are welcome.
        least, most = -(1 << (register.width - 1)), (1 << register.width) - 1
        fits = math.within(math.sub(word, least), most - least)
        emitter.check(fits, f"{name} is {{}}, which does not fit {type_}", word)
    return builder.trunc(word, register)


def _array(
    emitter: Emitter,
    name: str,
    type_: ir.Type,
    pointer: LLValue,
    given_sizes: list[LLValue],
    byte_strides: list[LLValue],
) -> Buffer:
    builder, math, element = emitter.builder, emitter.math, element_type(type_)
    width = elements.storage_bytes(element)
    sizes: list[Index] = []
    for dimension, (given, size) in enumerate(zip(given_sizes, shape_of(type_), strict=True)):
        fits = math.within(given, MAX_EXTENT) if size is None else math.compare(given, "==", size)
        message = f"{name} has size {{}} in dimension {dimension}, which does not fit {type_}"
        emitter.check(fits, message, given)
        sizes.append(given if size is None else size)
    strides: list[Index] = []
    for dimension, wanted in enumerate(layouts.wanted_strides(math, type_, sizes)):
        given = byte_strides[dimension]
        strides.append(math.floordiv(given, width) if wanted is None else wanted)
        needed = math.mul(strides[-1], width)
        hint = "\npass numpy.ascontiguousarray of it" if layouts.is_row_major(type_) else ""
        message = (
            f"{name} has a stride of {{}} bytes in dimension {dimension}, but {type_} needs {{}}"
        )
        fits = layouts.has_stride(math, sizes, dimension, given, needed)
        emitter.check(fits, message + hint, given, needed)
    is_aligned = math.compare(math.mod(builder.ptrtoint(pointer, I64), width), "==", 0)
    emitter.check(is_aligned, f"{name} is not aligned to the size of its elements\npass a copy")
    allocation = _memory(emitter, pointer, sizes, strides, width)
    offset = layouts.wanted_offset(type_) or 0
    return Buffer(element, pointer, tuple(sizes), tuple(strides), allocation, offset)


def _memory(
    emitter: Emitter, pointer: LLValue, sizes: list[Index], strides: list[Index], width: int
) -> Allocation:
    """From the array's lowest element to its highest."""
    math = emitter.math
    lowest, highest = (math.mul(end, width) for end in layouts.reach(math, sizes, strides)[:2])
    byte_size = math.add(math.sub(highest, lowest), width)
    base = emitter.builder.gep(pointer, [emitted(lowest)], source_etype=I8)
    return Allocation(base, math.select(layouts.is_empty(math, sizes), 0, byte_size))


def _check_overlaps(emitter: Emitter, values: list[Emitted], slots: Sequence[Slot]) -> None:
    builder, math = emitter.builder, emitter.math
    spans = {
        number: (builder.ptrtoint(value.allocation.base, I64), value.allocation.byte_size)
        for number, value in enumerate(values)
        if isinstance(value, Buffer)
    }
    for output in (number for number in spans if slots[number].is_written):
        start, length = spans[output]
        clash: Index = -1
        for other, (other_start, other_length) in spans.items():
            if other > output or not slots[other].is_written:
                end = math.min(math.add(start, length), math.add(other_start, other_length))
                overlaps = math.compare(math.max(start, other_start), "<", end)
                clash = math.select(overlaps, other, clash)
        message = f"argument {output} is written and overlaps argument {{}}\npass a copy of one"
        emitter.check(math.compare(clash, "<", 0), message, clash)
