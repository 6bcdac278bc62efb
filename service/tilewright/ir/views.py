"""Typed access to the ops that make views and loops."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.edit import body, integers, operand_groups
from tilewright.ir.types import DYNAMIC, shape_of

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
