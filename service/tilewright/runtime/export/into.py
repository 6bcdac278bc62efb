"""`NAME_into`: the kernel, with its results copied into the caller's own buffers."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import I1, I32, I64, PTR, VOID, Builder, LLValue, call
from tilewright.runtime.export.definitions import define
from tilewright.runtime.export.interface import Interface, Item
from tilewright.runtime.native import GIVE_BACK


@dataclass(frozen=True)
class _Array:
    item: Item
    buffer: LLValue
    capacity: LLValue | None
    # Where the kernel puts the address of its own block, and the sizes that the type leaves open.
    block: LLValue
    sizes: list[LLValue]

    def count(self, builder: Builder) -> LLValue:
        open_ = (builder.load(it, typ=I64) for it in self.sizes)
        sizes = [next(open_) if size is None else I64(size) for size in self.item.sizes]
        return functools.reduce(builder.mul, sizes, I64(1))


def define_into(kernel: ll.Function, name: str, interface: Interface, no_room: int) -> None:
    outputs = sum(1 + item.sizes.count(None) for item in interface.results)
    types = [it.type for it in kernel.args[:-outputs]]
    inputs = len(types)
    for item in interface.results:
        types += [PTR, *[I64] * (None in item.sizes), *[PTR] * item.sizes.count(None)]
    builder, given = define(kernel.module, name, I32, types)
    passed, rest, arrays = list(given[:inputs]), iter(given[inputs:]), []
    for item in interface.results:
        if item.slot.rank is None:
            passed.append(next(rest))
        else:
            arrays.append(_array(builder, item, rest))
            passed += [arrays[-1].block, *arrays[-1].sizes]
    status = builder.call(kernel, passed)
    with builder.if_then(builder.icmp_signed("!=", status, I32(0))):
        builder.ret(status)

    fits = I1(1)
    for array in (it for it in arrays if it.capacity is not None):
        fits = builder.and_(fits, builder.icmp_signed("<=", array.count(builder), array.capacity))
    for array in arrays:
        block = builder.load(array.block, typ=PTR)
        with builder.if_then(fits):
            size = builder.mul(array.count(builder), I64(array.item.slot.dtype.itemsize))
            call(builder, "llvm.memcpy.p0.p0.i64", VOID, array.buffer, block, size, I1(0))
        call(builder, GIVE_BACK, VOID, block)
    builder.ret(builder.select(fits, I32(0), I32(no_room)))


def _array(builder: Builder, item: Item, parameters: Iterator[LLValue]) -> _Array:
    buffer, block = next(parameters), builder.alloca(I64)
    block.type = PTR
    capacity = next(parameters) if None in item.sizes else None
    sizes = [next(parameters) for size in item.sizes if size is None]
    return _Array(item, buffer, capacity, block, sizes)
