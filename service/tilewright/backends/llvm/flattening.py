"""Any value as a list of LLVM values whose types follow from its MLIR type, for phis and calls."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from iree.compiler import ir

from tilewright.backends.llvm import elements, vector
from tilewright.backends.llvm.emitter import Emitted, Emitter
from tilewright.backends.llvm.indices import Index, emitted
from tilewright.backends.llvm.instructions import I64, PTR, LLType, LLValue
from tilewright.backends.llvm.memory import layouts
from tilewright.backends.llvm.memory.buffers import Allocation, Buffer
from tilewright.ir.types import shape_of
from tilewright.targets import Target

MAX_UNRANKED_RANK = 8
# The pointer and the base, then the allocation's bytes and generation, and the offset.
BUFFER_HEAD = (PTR, PTR, I64, I64, I64)


@dataclass(frozen=True)
class Unranked:
    """A `memref<*x...>`. Its buffer has MAX_UNRANKED_RANK dimensions, the spare ones of size 1."""

    rank: Index
    buffer: Buffer


def unranked(buffer: Buffer) -> Unranked:
    spare = (1,) * (MAX_UNRANKED_RANK - len(buffer.sizes))
    if len(buffer.sizes) > MAX_UNRANKED_RANK:
        raise elements.Unsupported(
            f"an unranked memref holds at most {MAX_UNRANKED_RANK} dimensions\ncollapse some first"
        )
    padded = dataclasses.replace(buffer, sizes=buffer.sizes + spare, strides=buffer.strides + spare)
    return Unranked(len(buffer.sizes), padded)


def flat_types(target: Target, types: Iterable[ir.Type]) -> list[LLType]:
    return [part for type_ in types for part in _types(type_, target)]


def flatten(emitter: Emitter, values: Iterable[ir.Value]) -> list[LLValue]:
    return [
        part for value in values for part in parts_of(emitter, emitter.value(value), value.type)
    ]


def assemble(emitter: Emitter, types: Iterable[ir.Type], parts: Sequence[LLValue]) -> list[Emitted]:
    remaining = iter(parts)
    return [_assembled(emitter, type_, remaining) for type_ in types]


def _types(type_: ir.Type, target: Target) -> list[LLType]:
    if isinstance(type_, ir.VectorType):
        return list(vector.part_types(type_, target))
    if isinstance(type_, ir.UnrankedMemRefType | ir.UnrankedTensorType):
        return [I64, *BUFFER_HEAD, *[I64] * (2 * MAX_UNRANKED_RANK)]
    if isinstance(type_, ir.MemRefType | ir.RankedTensorType):
        return [*BUFFER_HEAD, *[I64] * (shape_of(type_).count(None) + len(free_strides(type_)))]
    return [elements.register_type(type_)]


def free_strides(type_: ir.Type) -> list[int]:
    """The dimensions whose strides do not follow from the type and the sizes."""
    if layouts.is_row_major(type_):
        return []
    return [d for d, stride in enumerate(layouts.declared_layout(type_)[0]) if stride is None]


def parts_of(emitter: Emitter, value: Emitted, type_: ir.Type) -> list[LLValue]:
    if isinstance(type_, ir.VectorType):
        return list(value.parts())
    if isinstance(value, Unranked):
        buffer = value.buffer
        return list(map(emitted, [value.rank, *_head(buffer), *buffer.sizes, *buffer.strides]))
    if isinstance(value, Buffer):
        buffer = layouts.conformed(emitter, value, type_)
        sizes = [buffer.sizes[d] for d, size in enumerate(shape_of(type_)) if size is None]
        strides = [buffer.strides[d] for d in free_strides(type_)]
        return list(map(emitted, [*_head(buffer), *sizes, *strides]))
    return [value]


def _head(buffer: Buffer) -> list[Index]:
    memory = buffer.allocation
    return [buffer.pointer, memory.base, memory.byte_size, memory.generation, buffer.offset]


def _assembled(emitter: Emitter, type_: ir.Type, parts: Iterator[LLValue]) -> Emitted:
    if isinstance(type_, ir.VectorType):
        return vector.from_parts(
            emitter, type_, list(islice(parts, len(_types(type_, emitter.target))))
        )
    if not isinstance(type_, ir.ShapedType):
        return next(parts)
    rank = None if type_.has_rank else next(parts)
    pointer, base, byte_size, generation, offset = islice(parts, len(BUFFER_HEAD))
    if rank is None:
        sizes, strides = read_layout(emitter, type_, parts)
    else:
        sizes, strides = (tuple(islice(parts, MAX_UNRANKED_RANK)) for _ in range(2))
    allocation = Allocation(base, byte_size, generation)
    buffer = Buffer(type_.element_type, pointer, sizes, strides, allocation, offset)
    return buffer if rank is None else Unranked(rank, buffer)


def read_layout(
    emitter: Emitter, type_: ir.Type, parts: Iterator[LLValue]
) -> tuple[tuple[Index, ...], tuple[Index, ...]]:
    """The sizes and strides; those that the type leaves open are taken from `parts`."""
    sizes = tuple(next(parts) if size is None else size for size in shape_of(type_))
    wanted = layouts.wanted_strides(emitter.math, type_, sizes)
    return sizes, tuple(next(parts) if stride is None else stride for stride in wanted)
