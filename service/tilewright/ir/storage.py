"""Builders that work alike on tensors and memrefs, for rewrites that serve both."""

import math
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import add_block, body, create, inside, segments
from tilewright.ir.structured import make_copy
from tilewright.ir.tags import retag
from tilewright.ir.types import element_type, encoded, is_tensor, layout_of, shape_of, times


def sizes_of(shaped: ir.Value) -> list[Affine]:
    return Bounds().sizes(shaped)


def empty(sizes: Sequence[build.Index], element: ir.Type) -> ir.Value:
    shape, dynamic = build.split_static(sizes)
    type_ = ir.RankedTensorType.get([encoded(size) for size in shape], element)
    return create("tensor.empty", dynamic, [type_]).result


def empty_like(shaped: ir.Value) -> ir.Value:
    return empty(sizes_of(shaped), element_type(shaped.type))


class Scratch:
    """Makes temporaries of one kind. Call `release` after their last use."""

    def __init__(self, on_tensors: bool) -> None:
        self._on_tensors = on_tensors
        self._buffers: list[ir.Value] = []

    def new(self, sizes: Sequence[build.Index], element: ir.Type) -> ir.Value:
        if self._on_tensors:
            return empty(sizes, element)
        self._buffers.append(build.alloc(sizes, element))
        return self._buffers[-1]

    def release(self) -> None:
        for buffer in self._buffers:
            build.dealloc(buffer)


def written(op: ir.Operation) -> ir.Value:
    """What holds the only output of a linalg op once it has run."""
    return op.result if len(op.results) else op.operands[len(op.operands) - 1]


def helper(op: ir.Operation) -> ir.Operation:
    retag(op, helper=True)
    return op


def cast(value: ir.Value, type_: ir.Type) -> ir.Value:
    if value.type == type_:
        return value
    return create("tensor.cast" if is_tensor(value) else "memref.cast", [value], [type_]).result


def part(
    whole: ir.Value,
    offsets: Sequence[build.Index],
    sizes: Sequence[build.Index],
    kept: Sequence[int] | None = None,
) -> ir.Value:
    """A tensor's part may keep only some dimensions, if the others have size 1."""
    if not is_tensor(whole):
        return build.subview(whole, offsets, sizes)
    shape = [encoded(Affine.of(size).constant) for size in sizes]
    shape = shape if kept is None else [shape[dimension] for dimension in kept]
    type_ = ir.RankedTensorType.get(shape, ir.ShapedType(whole.type).element_type)
    return build.slicing("tensor.extract_slice", [whole], [type_], offsets, sizes).result


def insert(source: ir.Value, whole: ir.Value, offsets: Sequence[build.Index]) -> ir.Value:
    """`whole` with `source` copied in at the offsets."""
    sizes = _typed_sizes(source)
    if is_tensor(whole):
        op = build.slicing("tensor.insert_slice", [source, whole], [whole.type], offsets, sizes)
        return op.result
    helper(make_copy(source, build.subview(whole, offsets, sizes)))
    return whole


def insert_in_parallel(
    source: ir.Value, whole: ir.Value, offsets: Sequence[build.Index], sizes: Sequence[build.Index]
) -> None:
    """Ends the body of an `scf.forall` that shares `whole`."""
    insertion = build.slicing("tensor.parallel_insert_slice", [source, whole], [], offsets, sizes)
    block = add_block(create("scf.forall.in_parallel", regions=1), [])
    block.append(insertion)


def pad(source: ir.Value, margins: Sequence[tuple[int, int]], filler: ir.Value) -> ir.Value:
    if not any(map(any, margins)):
        return source
    padded = open_pad(source, *zip(*margins, strict=True))
    with inside(body(padded)):
        create("tensor.yield", [filler])
    return padded.result


def open_pad(
    source: ir.Value, lows: Sequence[build.Index], highs: Sequence[build.Index]
) -> ir.Operation:
    """A `tensor.pad` whose body has yet to get its `tensor.yield`."""
    static_low, low = build.split_static(lows)
    static_high, high = build.split_static(highs)
    parts = zip(static_low, shape_of(source.type), static_high, strict=True)
    shape = [None if None in numbers else sum(n or 0 for n in numbers) for numbers in parts]
    padded = create(
        "tensor.pad",
        [source, *low, *high],
        [ir.RankedTensorType.get(list(map(encoded, shape)), element_type(source.type))],
        regions=1,
        static_low=build.static_array(static_low),
        static_high=build.static_array(static_high),
        operandSegmentSizes=segments(1, len(low), len(high)),
    )
    add_block(padded, [ir.IndexType.get()] * len(shape))
    return padded


def _typed_sizes(shaped: ir.Value) -> list[build.Index]:
    """The sizes, constant only where the type says so."""
    return [
        build.index(size) if static is None and size.constant is not None else size
        for size, static in zip(sizes_of(shaped), shape_of(shaped.type), strict=True)
    ]


def expand(source: ir.Value, groups: Sequence[Sequence[build.Index]]) -> ir.Value:
    """Splits each dimension into a group of sizes, dynamic if and only if the dimension is."""
    shape, dynamic = build.split_static([size for group in groups for size in group])
    return create(
        "tensor.expand_shape" if is_tensor(source) else "memref.expand_shape",
        [source, *dynamic],
        [_expanded_type(source.type, shape, [len(group) for group in groups])],
        reassociation=_reassociation([len(group) for group in groups]),
        static_output_shape=build.static_array(shape),
    ).result


def _expanded_type(source: ir.Type, shape: list[int | None], ranks: list[int]) -> ir.Type:
    sizes = [encoded(size) for size in shape]
    if isinstance(source, ir.RankedTensorType):
        return ir.RankedTensorType.get(sizes, source.element_type)
    source = ir.MemRefType(source)
    layout = None
    # To MLIR, `strided<[1]>` is the identity layout too.
    if source.affine_map != ir.AffineMap.get_identity(source.rank):
        old_strides, offset = layout_of(source)
        remaining = list(shape)
        strides: list[int] = []
        for stride, rank in reversed(list(zip(old_strides, ranks, strict=True))):
            for _ in range(rank):
                strides.insert(0, encoded(stride))
                stride = times(stride, remaining.pop())
        layout = ir.StridedLayoutAttr.get(encoded(offset), strides)
    return ir.MemRefType.get(sizes, source.element_type, layout, source.memory_space)


def collapse(source: ir.Value, ranks: Sequence[int]) -> ir.Value:
    """Merges runs of that many dimensions. A memref must have the identity layout."""
    remaining = iter(shape_of(source.type))
    groups = [[next(remaining) for _ in range(rank)] for rank in ranks]
    shape = [encoded(None if None in g else math.prod(size or 0 for size in g)) for g in groups]
    element = ir.ShapedType(source.type).element_type
    if is_tensor(source):
        name, type_ = "tensor.collapse_shape", ir.Type(ir.RankedTensorType.get(shape, element))
    else:
        name, type_ = "memref.collapse_shape", ir.MemRefType.get(shape, element)
    return create(name, [source], [type_], reassociation=_reassociation(ranks)).result


def _reassociation(ranks: Sequence[int]) -> ir.Attribute:
    numbers = map(build.integer_attribute, range(sum(ranks)))
    return ir.ArrayAttr.get([ir.ArrayAttr.get([next(numbers) for _ in range(n)]) for n in ranks])


def dense_type(shaped: ir.Type) -> ir.Type:
    """The memref of that shape and element type that has the identity layout."""
    type_ = ir.ShapedType(shaped)
    return ir.MemRefType.get(
        type_.shape, type_.element_type, loc=ir.Location.unknown(type_.context)
    )


def is_dense(type_: ir.Type) -> bool:
    """False just for a memref with another layout than the identity, or in another memory."""
    return not isinstance(type_, ir.MemRefType) or type_ == dense_type(type_)
