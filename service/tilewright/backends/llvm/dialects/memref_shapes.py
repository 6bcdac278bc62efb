"""The ops that give a memref's elements another shape."""

from iree.compiler import ir

from tilewright.backends.llvm.dialects.memref_views import viewed
from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.emitter import Emitter, emits
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.instructions import I64, resize
from tilewright.backends.llvm.memory import layouts
from tilewright.backends.llvm.memory.buffers import Buffer, row_major_strides
from tilewright.ir.maps import read_map
from tilewright.ir.views import groups_of, mixed


def _check_count(emitter: Emitter, sizes: list[Index], wanted: Index) -> None:
    layouts.check_sizes(emitter, sizes)
    count, fits = emitter.math.exact_product(sizes)
    holds = emitter.math.all(fits, emitter.math.compare(count, "==", wanted))
    emitter.check(holds, "cannot make {} elements out of {}", count, wanted)


@emits("memref.expand_shape")
def _expand(emitter: Emitter, op: ir.Operation) -> Buffer:
    math, source = emitter.math, emitter.buffer(op.operands[0])
    sizes = emitter.indices(mixed(op, "static_output_shape", list(op.operands)[1:]))
    strides: list[Index] = [1] * len(sizes)
    if not source.sizes:
        _check_count(emitter, sizes, 1)
    for group, size, stride in zip(groups_of(op), source.sizes, source.strides, strict=True):
        own = [sizes[dimension] for dimension in group]
        _check_count(emitter, own, size)
        for dimension, inner in zip(group, row_major_strides(math, own), strict=True):
            strides[dimension] = math.mul(inner, stride)
    return layouts.conformed(emitter, viewed(source, sizes, strides), op.result.type)


@emits("memref.collapse_shape")
def _collapse(emitter: Emitter, op: ir.Operation) -> Buffer:
    math, source = emitter.math, emitter.buffer(op.operands[0])
    is_row_major = layouts.is_row_major(op.operands[0].type)
    sizes, strides = [], []
    if not groups_of(op):
        _check_count(emitter, list(source.sizes), 1)
    for group in groups_of(op):
        size, fits = math.exact_product(source.sizes[dimension] for dimension in group)
        emitter.check(fits, "has more elements than 64 bits count")
        sizes.append(size)
        strides.append(
            source.strides[group[-1]] if is_row_major else _stride(emitter, source, group)
        )
    layouts.check_sizes(emitter, sizes)
    return layouts.conformed(emitter, viewed(source, sizes, strides), op.result.type)


def _stride(emitter: Emitter, source: Buffer, group: list[int]) -> Index:
    """The one stride that steps through all the group's dimensions. Faults if there is none."""
    math = emitter.math
    count, stride = source.sizes[group[-1]], source.strides[group[-1]]
    for dimension in reversed(group[:-1]):
        own, is_first = source.strides[dimension], math.compare(count, "==", 1)
        follows = layouts.has_stride(math, source.sizes, dimension, own, math.mul(stride, count))
        message = f"cannot merge dimension {dimension} with the next: there are gaps between them"
        emitter.check(math.any(is_first, follows), message)
        stride, count = math.select(is_first, own, stride), math.mul(count, source.sizes[dimension])
    return stride


@emits("memref.reshape")
def _reshape(emitter: Emitter, op: ir.Operation) -> Buffer:
    builder, math = emitter.builder, emitter.math
    source = emitter.buffer(op.operands[0])
    if not ir.ShapedType(op.result.type).has_rank:
        raise Unsupported("its result is unranked\ngive the shape operand a static length")
    shape = emitter.accessed(op.operands[1])
    sizes = [
        resize(builder, shape.load(builder, [dimension]), I64, signed=True)
        for dimension in range(ir.ShapedType(op.result.type).rank)
    ]
    emitter.check(layouts.is_dense(math, source), "needs a source without gaps")
    _check_count(emitter, sizes, math.product(source.sizes))
    result = viewed(source, sizes, row_major_strides(math, sizes))
    return layouts.conformed(emitter, result, op.result.type)


@emits("memref.transpose")
def _transpose(emitter: Emitter, op: ir.Operation) -> Buffer:
    source = emitter.buffer(op.operands[0])
    order = [min(result.loops) for result in read_map(op.attributes["permutation"])]
    return viewed(source, [source.sizes[d] for d in order], [source.strides[d] for d in order])
