"""What a memref's type says about its sizes and strides, and whether a buffer agrees."""

import dataclasses
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.indices import Condition, Index, IndexMath
from tilewright.backends.llvm.memory.buffers import Buffer, row_major_strides
from tilewright.ir.analysis.bounds import MAX_EXTENT
from tilewright.ir.types import layout_of, shape_of


def is_row_major(type_: ir.Type) -> bool:
    """Whether the type is a tensor or has the default layout."""
    if not isinstance(type_, ir.MemRefType):
        return True
    layout = type_.layout
    identity = ir.AffineMap.get_identity(type_.rank)
    return ir.AffineMapAttr.isinstance(layout) and ir.AffineMapAttr(layout).value == identity


def declared_layout(type_: ir.Type) -> tuple[list[int | None], int | None]:
    """The strides and the offset of a type that is not row-major."""
    try:
        return layout_of(type_)
    except (RuntimeError, ValueError) as error:
        message = f"the layout of {type_} is not supported\nuse `strided<[...], offset: ...>`"
        raise Unsupported(message) from error


def wanted_strides(math: IndexMath, type_: ir.Type, sizes: Sequence[Index]) -> list[Index | None]:
    """None where the type allows any stride."""
    return list(
        row_major_strides(math, sizes) if is_row_major(type_) else declared_layout(type_)[0]
    )


def wanted_offset(type_: ir.Type) -> int | None:
    return 0 if is_row_major(type_) else declared_layout(type_)[1]


def conformed(emitter: Emitter, buffer: Buffer, type_: ir.Type) -> Buffer:
    """The buffer with the sizes and strides that the type fixes. Faults if it has others."""
    math = emitter.math
    sizes = list(buffer.sizes)
    for dimension, size in enumerate(shape_of(type_)):
        if size is not None:
            message = f"needs size {size} in dimension {dimension} of {type_}, but it is {{}}"
            emitter.check(math.compare(sizes[dimension], "==", size), message, sizes[dimension])
            sizes[dimension] = size
    strides = list(buffer.strides)
    for dimension, stride in enumerate(wanted_strides(math, type_, sizes)):
        if stride is not None:
            holds = has_stride(math, sizes, dimension, strides[dimension], stride)
            message = f"needs stride {{}} in dimension {dimension} of {type_}, but it is {{}}"
            emitter.check(holds, message, stride, strides[dimension])
            strides[dimension] = stride
    return dataclasses.replace(buffer, sizes=tuple(sizes), strides=tuple(strides))


def has_stride(
    math: IndexMath, sizes: Sequence[Index], dimension: int, stride: Index, wanted: Index
) -> Condition:
    """A stride that never leads to another element does not matter."""
    equal = math.compare(stride, "==", wanted)
    if equal is True:
        return True
    return math.any(equal, math.compare(sizes[dimension], "==", 1), is_empty(math, sizes))


def is_dense(math: IndexMath, buffer: Buffer) -> Condition:
    pairs = enumerate(zip(buffer.strides, row_major_strides(math, buffer.sizes), strict=True))
    return math.all(*(has_stride(math, buffer.sizes, d, *strides) for d, strides in pairs))


def is_empty(math: IndexMath, sizes: Sequence[Index]) -> Condition:
    return math.any(*(math.compare(size, "==", 0) for size in sizes))


def check_sizes(emitter: Emitter, sizes: Sequence[Index]) -> None:
    """The proofs of `ir.bounds` rest on every size being in this range."""
    for dimension, size in enumerate(sizes):
        message = f"cannot give dimension {dimension} the size {{}}"
        emitter.check(emitter.math.within(size, MAX_EXTENT), message, size)


def reach(
    math: IndexMath, sizes: Sequence[Index], strides: Sequence[Index], offset: Index = 0
) -> tuple[Index, Index, Condition]:
    """The lowest and the highest position of an element, and whether they fit in 64 bits."""
    lowest = highest = offset
    fits: Condition = True
    for size, stride in zip(sizes, strides, strict=True):
        distance, distance_fits = math.exact("mul", math.sub(size, 1), stride)
        lowest, lowest_fits = math.exact("add", lowest, math.min(distance, 0))
        highest, highest_fits = math.exact("add", highest, math.max(distance, 0))
        fits = math.all(fits, distance_fits, lowest_fits, highest_fits)
    return lowest, highest, fits
