"""Gather and scatter, expand and compress: accesses whose addresses depend on data."""

from functools import partial

from iree.compiler import ir

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.flow.control import Branch, choose
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import (
    I32,
    I64,
    LLValue,
    constant,
    intrinsic,
    lane_type,
    resize,
    target_of,
)
from tilewright.backends.llvm.memory import layouts
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.accesses import memory
from tilewright.backends.llvm.vector.laziness import operand, vector_op
from tilewright.backends.llvm.vector.values import Vector, combined


@vector_op("vector.gather")
def gather(emitter: Emitter, op: ir.Operation, outer_mask: Vector | None = None) -> Vector:
    memref, *starts = list(op.operands)[:-3]
    indices, mask, padding = (operand(emitter, value) for value in list(op.operands)[-3:])
    builder, buffer = emitter.builder, emitter.accessed(memref)
    if outer_mask is not None:
        mask = combined(builder.and_, mask.element, mask, outer_mask)

    def anywhere(indices: LLValue, flags: LLValue) -> list[LLValue]:
        offsets = _checked_offsets(emitter, buffer, starts, indices, flags)
        return [memory.gather(builder, buffer, buffer.pointer, offsets, flags)]

    def load(indices: LLValue, flags: LLValue, padding: LLValue) -> LLValue:
        slowly = partial(anywhere, indices, flags)
        if emitter.indices(starts) == [0] and _can_pick(emitter, buffer, indices):
            (stored,) = choose(
                emitter, *_from_one_register(emitter, buffer, indices, flags), slowly
            )
        else:
            (stored,) = slowly()
        return builder.select(
            flags, elements.from_storage(builder, stored, buffer.element), padding
        )

    return combined(load, padding.element, indices, mask, padding)


def _can_pick(emitter: Emitter, buffer: Buffer, indices: LLValue) -> bool:
    target, (size,), (stride,) = target_of(emitter.builder), buffer.sizes, buffer.strides
    is_static = isinstance(size, int) and isinstance(stride, int)
    is_whole = buffer.element_bytes == 4 and registers.width(indices) == target.lanes
    is_wide = lane_type(indices.type).width >= I32.width
    fits = is_static and stride == 1 and target.lanes <= size < 1 << 31
    return fits and is_whole and is_wide and target.has("avx2")


def _from_one_register(
    emitter: Emitter, buffer: Buffer, indices: LLValue, flags: LLValue
) -> tuple[Condition, Branch]:
    """Whether the indices lie close together, as when an image is enlarged, and their elements."""
    builder, lanes, lane = emitter.builder, registers.width(indices), lane_type(indices.type)
    last_start = lane(buffer.sizes[0] - lanes)
    start = intrinsic(builder, "umin", registers.lane(builder, indices, 0), last_start)
    distances = builder.sub(indices, registers.splat(builder, start, lanes))
    is_far = builder.icmp_unsigned(">=", distances, constant(indices.type, lanes))

    def pick() -> list[LLValue]:
        address = buffer.advance(builder, buffer.pointer, resize(builder, start, I64, signed=False))
        window = memory.load(builder, buffer, address, lanes, lanes)
        # LLVM makes one permutation of this.
        order = builder.and_(distances, constant(indices.type, lanes - 1))
        places = (registers.lane(builder, order, number) for number in range(lanes))
        picked = [builder.extract_element(window, place) for place in places]
        return [registers.from_scalars(builder, picked)]

    return builder.not_(registers.any_lane(builder, builder.and_(flags, is_far))), pick


@vector_op("vector.scatter")
def _scatter(emitter: Emitter, op: ir.Operation) -> None:
    memref, *starts = list(op.operands)[:-3]
    vectors = [operand(emitter, value) for value in list(op.operands)[-3:]]
    builder, buffer = emitter.builder, emitter.accessed(memref, writes=True)
    for indices, flags, value in _registers(vectors):
        offsets = _checked_offsets(emitter, buffer, starts, indices, flags)
        stored = elements.to_storage(builder, value, buffer.element)
        memory.scatter(builder, buffer, buffer.pointer, offsets, stored, flags)


@vector_op("vector.expandload")
def _expand(emitter: Emitter, op: ir.Operation) -> Vector:
    memref, *starts = list(op.operands)[:-2]
    mask, padding = (operand(emitter, value) for value in list(op.operands)[-2:])
    builder, cursor = emitter.builder, _Cursor(emitter, emitter.accessed(memref), starts)

    def load(flags: LLValue, padding: LLValue) -> LLValue:
        stored = memory.masked_load(
            builder, cursor.buffer, cursor.claim(flags), flags, "expandload"
        )
        value = elements.from_storage(builder, stored, cursor.buffer.element)
        return builder.select(flags, value, padding)

    return combined(load, padding.element, mask, padding)


@vector_op("vector.compressstore")
def _compress(emitter: Emitter, op: ir.Operation) -> None:
    memref, *starts = list(op.operands)[:-2]
    vectors = [operand(emitter, value) for value in list(op.operands)[-2:]]
    cursor = _Cursor(emitter, emitter.accessed(memref, writes=True), starts)
    for flags, value in _registers(vectors):
        stored = elements.to_storage(emitter.builder, value, cursor.buffer.element)
        memory.masked_store(emitter.builder, cursor.claim(flags), stored, flags, "compressstore")


def _registers(vectors: list[Vector]) -> list[list[LLValue]]:
    """The vectors side by side, all emitted before anything is stored."""
    last = vectors[-1]
    groups = layout.natural_groups(layout.positions(last.shape), last.element, last.target)
    columns = zip(*(vector.at(groups) for vector in vectors), strict=True)
    return [[register.get() for register in column] for column in columns]


def _checked_offsets(
    emitter: Emitter, buffer: Buffer, starts: list[ir.Value], indices: LLValue, flags: LLValue
) -> LLValue:
    """An index counts along the last dimension, and may run on into the following rows."""
    builder, math = emitter.builder, emitter.math

    def splat(index: Index) -> LLValue:
        return registers.splat(builder, emitted(index), registers.width(indices))

    first = math.dot(emitter.indices(starts), buffer.strides)
    steps = resize(builder, indices, I64, signed=True)
    stride = buffer.strides[-1] if buffer.strides else 1
    offsets = builder.add(splat(first), builder.mul(steps, splat(stride)))
    lowest, highest, _ = layouts.reach(math, buffer.sizes, buffer.strides)
    is_empty = layouts.is_empty(math, buffer.sizes)
    span = math.select(is_empty, 0, math.add(math.sub(highest, lowest), 1))
    outside = builder.icmp_unsigned(">=", builder.sub(offsets, splat(lowest)), splat(span))
    stray = registers.any_lane(builder, builder.and_(flags, outside))
    message = "is out of bounds: a lane that is on lies outside the memref's {} elements"
    emitter.check(math.negate(stray), message, math.product(buffer.sizes))
    return offsets


class _Cursor:
    """Hands out neighbouring elements along a memref's last dimension."""

    def __init__(self, emitter: Emitter, buffer: Buffer, starts: list[ir.Value]) -> None:
        if not buffer.strides or not isinstance(buffer.strides[-1], int) or buffer.strides[-1] != 1:
            raise elements.Unsupported("the memref's last dimension must have the stride 1")
        self.emitter, self.buffer, self._indices = emitter, buffer, emitter.indices(starts)

    def claim(self, flags: LLValue) -> LLValue:
        """The checked address of as many elements as there are lanes on."""
        builder, math, buffer = self.emitter.builder, self.emitter.math, self.buffer
        count = resize(builder, flags, I64, signed=False)
        if registers.width(count) > 1:
            count = intrinsic(builder, "vector.reduce.add", count, result=I64)
        counts = [1] * (len(buffer.sizes) - 1) + [count]
        fits = [
            math.all(math.compare(index, ">=", 0), math.compare(index, "<=", math.sub(size, n)))
            for index, size, n in zip(self._indices, buffer.sizes, counts, strict=True)
        ]
        holds = math.any(math.compare(count, "==", 0), math.all(*fits))
        message = "is out of bounds: it needs {} elements from index {} of a row of {}"
        self.emitter.check(holds, message, count, self._indices[-1], buffer.sizes[-1])
        address = buffer.address(builder, self._indices)
        self._indices[-1] = math.add(self._indices[-1], count)
        return address
