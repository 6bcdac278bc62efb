"""The ops that view a memref's memory in another way. Each checks that the view stays inside."""

import dataclasses
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.backends.llvm import elements
from tilewright.backends.llvm.emitter import Emitted, Emitter, emits
from tilewright.backends.llvm.flattening import Unranked, assemble, parts_of, unranked
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import Index, emitted
from tilewright.backends.llvm.instructions import I8, I64, LLValue
from tilewright.backends.llvm.memory import heap, layouts
from tilewright.backends.llvm.memory.access import Range, check_range
from tilewright.backends.llvm.memory.buffers import Buffer, row_major_strides
from tilewright.ir.analysis.bounds import MAX_EXTENT
from tilewright.ir.edit import users
from tilewright.ir.types import element_type
from tilewright.ir.views import Slice, kept_dimensions, slice_of


def viewed(buffer: Buffer, sizes: Sequence[Index], strides: Sequence[Index]) -> Buffer:
    return dataclasses.replace(buffer, sizes=tuple(sizes), strides=tuple(strides))


def _moved(emitter: Emitter, buffer: Buffer, count: Index) -> Buffer:
    pointer = buffer.advance(emitter.builder, buffer.pointer, count)
    return dataclasses.replace(
        buffer, pointer=pointer, offset=emitter.math.add(buffer.offset, count)
    )


@emits("memref.subview")
def _subview(emitter: Emitter, op: ir.Operation) -> Buffer:
    view, math = slice_of(op), emitter.math
    source = emitter.buffer(view.source)
    for dimension in range(len(view.sizes)):
        _check_slice(emitter, view, dimension)
    sizes, steps = emitter.indices(view.sizes), emitter.indices(view.strides)
    kept = kept_dimensions(op)
    moved = _moved(emitter, source, math.dot(emitter.indices(view.offsets), source.strides))
    strides = [math.mul(source.strides[d], steps[d]) for d in kept]
    return viewed(moved, [sizes[d] for d in kept], strides)


def _check_slice(emitter: Emitter, view: Slice, dimension: int) -> None:
    math = emitter.math
    offset, size = view.offsets[dimension], view.sizes[dimension]
    start, count, step = emitter.indices([offset, size, view.strides[dimension]])
    is_unit_step = isinstance(step, int) and step == 1
    if not (is_unit_step and emitter.bounds.proves(emitter.bounds.of(size) >= 0)):
        message = f"cannot give dimension {dimension} the size {{}}"
        emitter.check(math.within(count, MAX_EXTENT), message, count)
    if is_unit_step:
        check_range(emitter, Range(view.source, dimension, offset, size))
        return
    extent = emitter.buffer(view.source).sizes[dimension]
    lowest, highest, fits = layouts.reach(math, [count], [step], start)
    inside = math.all(fits, math.compare(lowest, ">=", 0), math.compare(highest, "<", extent))
    message = (
        "is out of bounds: {} elements from index {} in steps of {} "
        f"reach outside dimension {dimension}, of size {{}}"
    )
    emitter.check(
        math.any(math.compare(count, "==", 0), inside), message, count, start, step, extent
    )


@emits("memref.cast", "tensor.cast", "bufferization.to_buffer", "bufferization.to_tensor")
def _cast(emitter: Emitter, op: ir.Operation) -> Emitted:
    source, type_ = emitter.value(op.operands[0]), ir.ShapedType(op.result.type)
    if not type_.has_rank:
        return source if isinstance(source, Unranked) else unranked(source)
    if isinstance(source, Unranked):
        message = f"needs rank {type_.rank} for {type_}, but it is {{}}"
        emitter.check(emitter.math.compare(source.rank, "==", type_.rank), message, source.rank)
        spare = (1,) * type_.rank
        sizes, strides = source.buffer.sizes + spare, source.buffer.strides + spare
        source = viewed(source.buffer, sizes[: type_.rank], strides[: type_.rank])
    if op.name == "bufferization.to_tensor":
        return _as_tensor(emitter, op, source)
    offset = layouts.wanted_offset(op.result.type)
    if op.name != "memref.cast":  # A tensor has no offset to keep.
        source = dataclasses.replace(source, offset=offset or 0)
    elif offset is not None:
        message = f"needs offset {offset} for {type_}, but it is {{}}"
        emitter.check(emitter.math.compare(source.offset, "==", offset), message, source.offset)
    return layouts.conformed(emitter, source, op.result.type)


def _as_tensor(emitter: Emitter, op: ir.Operation, buffer: Buffer) -> Buffer:
    """A tensor is held row-major, so a view with gaps is copied."""

    def copied() -> list[LLValue]:
        return _parts(heap.duplicate(emitter, emitter.accessed(op.operands[0])))

    def _parts(chosen: Buffer) -> list[LLValue]:
        return parts_of(emitter, chosen, op.result.type)

    dense = layouts.is_dense(emitter.math, buffer)
    if dense is True or layouts.is_row_major(op.operands[0].type):
        return buffer
    parts = control.choose(emitter, dense, lambda: _parts(buffer), copied)
    tensor: Buffer = assemble(emitter, [op.result.type], parts)[0]
    return tensor


@emits("memref.memory_space_cast", "memref.assume_alignment")
def _same(emitter: Emitter, op: ir.Operation) -> Emitted:
    """There is one memory, and an alignment is never relied on."""
    return emitter.value(op.operands[0])


@emits("memref.reinterpret_cast")
def _reinterpret(emitter: Emitter, op: ir.Operation) -> Buffer:
    view = slice_of(op)
    source = emitter.buffer(view.source)
    moved = _moved(emitter, source, emitter.math.sub(emitter.index(view.offsets[0]), source.offset))
    result = viewed(moved, emitter.indices(view.sizes), emitter.indices(view.strides))
    check_inside_allocation(emitter, result)
    return layouts.conformed(emitter, result, op.result.type)


def check_inside_allocation(emitter: Emitter, buffer: Buffer) -> None:
    builder, math, allocation = emitter.builder, emitter.math, buffer.allocation
    layouts.check_sizes(emitter, buffer.sizes)
    start = math.sub(*(builder.ptrtoint(p, I64) for p in (buffer.pointer, allocation.base)))
    strides = [math.exact("mul", stride, buffer.element_bytes) for stride in buffer.strides]
    lowest, highest, fits = layouts.reach(math, buffer.sizes, [s for s, _ in strides], start)
    inside = math.all(
        fits,
        *(stride_fits for _, stride_fits in strides),
        math.compare(lowest, ">=", 0),
        math.compare(highest, "<=", math.sub(allocation.byte_size, buffer.element_bytes)),
    )
    message = "is out of bounds: the view reaches outside its allocation of {} bytes"
    emitter.check(
        math.any(layouts.is_empty(math, buffer.sizes), inside), message, allocation.byte_size
    )


@emits("memref.view")
def _view(emitter: Emitter, op: ir.Operation) -> Buffer:
    math, element = emitter.math, element_type(op.result.type)
    source, shift = emitter.buffer(op.operands[0]), emitter.index(op.operands[1])
    sizes = emitter.sizes(op.result.type, list(op.operands)[2:])
    layouts.check_sizes(emitter, sizes)
    byte_size, fits = math.exact_product([elements.storage_bytes(element), *sizes])
    available = math.mul(source.sizes[0], source.element_bytes)
    room = math.compare(byte_size, "<=", math.sub(available, shift))
    message = "is out of bounds: {} bytes from byte {} reach outside a buffer of {} bytes"
    inside = math.all(fits, math.within(shift, available), room)
    emitter.check(inside, message, byte_size, shift, available)
    pointer = emitter.builder.gep(source.pointer, [emitted(shift)], source_etype=I8)
    result = Buffer(
        element, pointer, tuple(sizes), row_major_strides(math, sizes), source.allocation
    )
    misalignment = math.mod(emitter.builder.ptrtoint(pointer, I64), result.alignment)
    message = f"starts at byte {{}}, which is not aligned for {element}"
    emitter.check(math.compare(misalignment, "==", 0), message, shift)
    return result


@emits("memref.extract_strided_metadata")
def _metadata(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    source = emitter.buffer(op.operands[0])
    base = viewed(_moved(emitter, source, emitter.math.sub(0, source.offset)), (), ())
    if any(user.name != "memref.reinterpret_cast" for user in users(op.results[0])):
        check_inside_allocation(emitter, base)
    return [base, source.offset, *source.sizes, *source.strides]


@emits("memref.dim", "tensor.dim")
def _dimension(emitter: Emitter, op: ir.Operation) -> Index:
    math, sizes = emitter.math, emitter.buffer(op.operands[0]).sizes
    dimension, rank = emitter.index(op.operands[1]), _rank(emitter, op)
    exists = math.all(math.compare(dimension, ">=", 0), math.compare(dimension, "<", rank))
    emitter.check(exists, "asks for dimension {}, but the rank is {}", dimension, rank)
    result: Index = 0
    for number, size in enumerate(sizes):
        result = math.select(math.compare(dimension, "==", number), size, result)
    return result


@emits("memref.rank")
def _rank(emitter: Emitter, op: ir.Operation) -> Index:
    source = emitter.value(op.operands[0])
    return source.rank if isinstance(source, Unranked) else len(source.sizes)
