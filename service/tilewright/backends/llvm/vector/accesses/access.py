"""Opens a window on a memref, after proving or checking that what it selects is in bounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from iree.compiler import ir

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import I64, LLValue
from tilewright.backends.llvm.memory.access import Range, check_range
from tilewright.backends.llvm.memory.buffers import Buffer, dense_buffer, row_major_strides
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.accesses.window import Window
from tilewright.backends.llvm.vector.masks import Box, Limit, as_box
from tilewright.backends.llvm.vector.values import Vector
from tilewright.ir.types import element_type


@dataclass(frozen=True)
class Axis:
    """A dimension of the memref that the vector spans."""

    dimension: int
    extent: int
    # Whether elements past the memref's end are off, rather than a fault.
    clipped: bool = False


@dataclass(frozen=True)
class Access:
    memref: ir.Value
    starts: Sequence[ir.Value]
    axes: Sequence[Axis]  # by rising dimension, which is also the order of the mask's
    mask: Vector | None = None


def open_window(emitter: Emitter, access: Access, *, writes: bool = False) -> Window:
    """Where the memref holds vectors, their dimensions follow the access's axes."""
    buffer = emitter.accessed(access.memref, writes=writes)
    shape = tuple(axis.extent for axis in access.axes)
    mask = access.mask and access.mask.view(access.mask.ids.reshape(shape))
    box = as_box(mask) if mask else Box(emitter, shape)
    if box is not None:
        mask = None
    box = box or Box(emitter, shape)
    unproved = _unproved(emitter, access, box)
    clips = [
        Limit.of(number, _room(emitter, access, buffer, axis.dimension), axis.extent)
        for number, axis in enumerate(access.axes)
        if axis.clipped and axis.dimension in unproved
    ]
    inner = layout.shape_of(buffer.element)
    pointer = buffer.address(emitter.builder, emitter.indices(access.starts))
    strides = [buffer.strides[axis.dimension] for axis in access.axes]
    if isinstance(buffer.element, ir.VectorType):
        strides = [emitter.math.product([stride, *inner]) for stride in strides]
        strides += row_major_strides(emitter.math, inner)
    clipped = Box(emitter, shape + inner, [*box.limits, *clips], box.active)
    scalars = replace(buffer, element=element_type(buffer.element))
    window = Window(scalars, pointer, strides, clipped, mask)
    for dimension in unproved:
        if mask is None:
            check_range(emitter, _range(access, dimension, box), clipped.is_occupied())
        else:
            _check_lanes(window, access, dimension)
    return window


def dense_window(
    emitter: Emitter, element: ir.Type, shape: tuple[int, ...], pointer: LLValue
) -> Window:
    """A row-major vector at an address that needs no check."""
    buffer = dense_buffer(emitter.math, element, pointer, shape)
    return Window(buffer, pointer, list(buffer.strides), Box(emitter, shape))


def _room(emitter: Emitter, access: Access, buffer: Buffer, dimension: int) -> Index:
    return emitter.math.sub(buffer.sizes[dimension], emitter.index(access.starts[dimension]))


def _axis_number(access: Access, dimension: int) -> int | None:
    spanned = (n for n, axis in enumerate(access.axes) if axis.dimension == dimension)
    return next(spanned, None)


def _count(access: Access, dimension: int, box: Box) -> tuple[ir.Value | int, int]:
    """How many elements are touched along the dimension: the smaller of the two."""
    number = _axis_number(access, dimension)
    if number is None:
        return 1, 1
    for limit in box.limits:
        if limit.axis == number:
            return limit.most if limit.value is None else limit.value, limit.most
    return box.shape[number], box.shape[number]


def _unproved(emitter: Emitter, access: Access, box: Box) -> list[int]:
    """The dimensions in which the access may be out of bounds."""
    bounds, unproved = emitter.bounds, []
    for dimension, value in enumerate(access.starts):
        start, size = bounds.of(value), bounds.size(access.memref, dimension)
        ends = (start + bounds.of(count) for count in _count(access, dimension, box))
        if not (bounds.proves(start >= 0) and any(bounds.proves(end <= size) for end in ends)):
            unproved.append(dimension)
    return unproved


def _range(access: Access, dimension: int, box: Box) -> Range:
    number, start = _axis_number(access, dimension), access.starts[dimension]
    if number is not None and access.axes[number].clipped:
        # What is occupied starts below the end, so this asks that it is not negative.
        return Range(access.memref, dimension, start)
    return Range(access.memref, dimension, start, *_count(access, dimension, box))


def _check_lanes(window: Window, access: Access, dimension: int) -> None:
    emitter, builder = window.emitter, window.emitter.builder
    number, size = _axis_number(access, dimension), window.buffer.sizes[dimension]
    start = emitter.index(access.starts[dimension])
    strays: list[Condition] = []
    for group in window.groups():
        steps = [0] * len(group) if number is None else window.box.along(number, group)
        starts, sizes = (registers.splat(builder, emitted(n), len(group)) for n in (start, size))
        indices = builder.add(starts, registers.constant(I64, steps))
        flags = window.box.flags(window.select(group))
        outside = builder.and_(flags, builder.icmp_unsigned(">=", indices, sizes))
        strays.append(registers.any_lane(builder, outside))
    emitter.check(
        emitter.math.negate(emitter.math.any(*strays)),
        f"is out of bounds: a lane that is on, counted from index {{}} of dimension {dimension}, "
        "lies outside its size {}",
        start,
        size,
    )
