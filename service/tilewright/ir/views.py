"""Typed access to the ops that make views and loops."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.edit import body, integers, operand_groups
from tilewright.ir.types import DYNAMIC, is_memref, layout_of, shape_of, times

Mixed = ir.Value | int


def mixed(op: ir.Operation, static_name: str, dynamic: list[ir.Value]) -> list[Mixed]:
    """Merges a list of static numbers with the operands that fill its dynamic places."""
    remaining = iter(dynamic)
    return [next(remaining) if n == DYNAMIC else n for n in integers(op, static_name)]


@dataclass(frozen=True)
class Slice:
    """A `memref.subview`, `memref.reinterpret_cast` or `tensor.extract_slice`."""

    source: ir.Value
    offsets: list[Mixed]
    sizes: list[Mixed]
    strides: list[Mixed]
    keeps_rank: bool


def slice_of(op: ir.Operation) -> Slice:
    (source,), offsets, dynamic_sizes, strides = operand_groups(op)
    sizes = mixed(op, "static_sizes", dynamic_sizes)
    return Slice(
        source,
        mixed(op, "static_offsets", offsets),
        sizes,
        mixed(op, "static_strides", strides),
        keeps_rank=len(sizes) == len(shape_of(op.result.type)),
    )


def kept_dimensions(op: ir.Operation) -> list[int]:
    """Of a slice, which may drop dimensions of size 1.

    A memref's strides tell which ones. Among equals the first are dropped, as in MLIR.
    """
    view, shape = slice_of(op), shape_of(op.result.type)
    kept: list[int] = []
    for dimension, size in reversed(list(enumerate(view.sizes))):
        place = len(shape) - len(kept) - 1
        is_needed = place == dimension or not (isinstance(size, int) and size == 1)
        if is_needed or (place >= 0 and shape[place] == 1 and _has_stride(op, dimension, place)):
            kept.insert(0, dimension)
    return kept


def _has_stride(op: ir.Operation, dimension: int, place: int) -> bool:
    """Whether the result's stride at that place is the one that the dimension would have."""
    if not is_memref(op.result):
        return True
    view = slice_of(op)
    step = view.strides[dimension]
    stride = times(
        layout_of(view.source.type)[0][dimension], step if isinstance(step, int) else None
    )
    return stride == layout_of(op.result.type)[0][place]


def groups_of(reshape: ir.Operation) -> list[list[int]]:
    """For each dimension of the reshape's narrow side, those of its wide side."""
    groups = ir.ArrayAttr(reshape.attributes["reassociation"])
    return [[ir.IntegerAttr(d).value for d in ir.ArrayAttr(group)] for group in groups]


@dataclass(frozen=True)
class Range:
    index: ir.Value
    start: Mixed
    stop: Mixed
    step: Mixed


def ranges_of(loop: ir.Operation) -> list[Range]:
    """The index ranges of an `scf.for`, `scf.parallel` or `scf.forall`."""
    indices = list(body(loop).arguments)
    if loop.name == "scf.for":
        return [Range(indices[0], loop.operands[0], loop.operands[1], loop.operands[2])]
    starts, stops, steps, _ = operand_groups(loop)
    if loop.name == "scf.parallel":
        return [Range(*parts) for parts in zip(indices, starts, stops, steps, strict=True)]
    bounds = (
        mixed(loop, "staticLowerBound", starts),
        mixed(loop, "staticUpperBound", stops),
        mixed(loop, "staticStep", steps),
    )
    return [Range(*parts) for parts in zip(indices, *bounds, strict=False)]
