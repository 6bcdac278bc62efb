"""Reductions and scans. They may reorder floating-point arithmetic."""

import math

import numpy as np
from iree.compiler import ir

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.instructions import LLValue
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.combining import Combiner, across_lanes, in_a_tree
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.laziness import operand, vector_op
from tilewright.backends.llvm.vector.shuffles import Register
from tilewright.backends.llvm.vector.values import Held, Vector, combined
from tilewright.ir.edit import integers


@vector_op("vector.reduction")
def reduction(emitter: Emitter, op: ir.Operation, mask: Vector | None = None) -> Vector:
    vector, *start = (operand(emitter, value) for value in op.operands)
    combine = Combiner.of(emitter.builder, op, vector.element)
    totals = _reduce(combine, _masked(combine, vector, mask), list(range(len(vector.shape))))
    return onto(combine, start[0] if start else None, totals)


@vector_op("vector.multi_reduction")
def multi_reduction(emitter: Emitter, op: ir.Operation, mask: Vector | None = None) -> Vector:
    vector, start = (operand(emitter, value) for value in op.operands)
    combine = Combiner.of(emitter.builder, op, vector.element)
    axes = sorted(integers(op, "reduction_dims"))
    return onto(combine, start, _reduce(combine, _masked(combine, vector, mask), axes))


@vector_op("vector.scan")
def _scan(emitter: Emitter, op: ir.Operation) -> list[Vector]:
    vector, start = (operand(emitter, value) for value in op.operands)
    combine = Combiner.of(emitter.builder, op, vector.element)
    axis = ir.IntegerAttr(op.attributes["reduction_dim"]).value
    slices = [vector.view(ids) for ids in np.moveaxis(vector.ids, axis, 0)]
    if not ir.BoolAttr(op.attributes["inclusive"]).value:
        slices = [start, *slices[:-1]]
    running = slices[:1]
    for following in slices[1:]:
        running.append(onto(combine, running[-1], following))
    ids = np.stack([total.ids for total in running], axis)
    return [Vector.joined(running, ids), running[-1]]


def onto(combine: Combiner, start: Vector | None, totals: Vector) -> Vector:
    """`start` combined with `totals`, rounded to its type."""
    if start is None:
        return combined(combine.finish, totals.element, totals)
    return combined(lambda a, b: combine.finish(combine(a, b)), start.element, start, totals)


def _masked(combine: Combiner, vector: Vector, mask: Vector | None) -> Vector:
    if mask is None:
        return vector

    def keep(flags: LLValue, value: LLValue) -> LLValue:
        return combine.builder.select(flags, value, combine.identity(registers.width(value)))

    return combined(keep, vector.element, mask, vector)


def _reduce(combine: Combiner, vector: Vector, axes: list[int]) -> Vector:
    shape, lanes = vector.shape, vector.lanes
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    result_shape = tuple(shape[axis] for axis in kept)
    lane_axis = max(
        (axis for axis, size in enumerate(shape) if size > 1),
        key=lambda axis: (min(shape[axis], lanes) * (3 if vector.runs_along(axis) else 1), axis),
        default=None,
    )
    if lane_axis in axes:
        order = kept + sorted(axes, key=lambda axis: axis == lane_axis)
        groups = layout.chunks(vector.ids.transpose(order), shape[lane_axis], lanes)
        totals = _horizontally(combine, vector.take(groups), groups, math.prod(result_shape))
    else:
        totals = _vertically(combine, vector, axes, lane_axis)
    return Held(vector.builder, vector.element, result_shape, totals).vector()


def _horizontally(
    combine: Combiner, held: list[Register], groups: list[Group], results: int
) -> dict[Group, LLValue]:
    lanes, each = registers.power_of_two_above(len(groups[0])), len(held) // results
    rows = [
        _total(combine, held[first : first + each], lanes) for first in range(0, len(held), each)
    ]
    return across_lanes(combine, rows)


def _vertically(
    combine: Combiner, vector: Vector, axes: list[int], lane_axis: int | None
) -> dict[Group, LLValue]:
    shape, lanes = vector.shape, vector.lanes
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    order = sorted(kept, key=lambda axis: axis == lane_axis)
    length = 1 if lane_axis is None else shape[lane_axis]
    positions = layout.positions(tuple(shape[axis] for axis in kept))
    results = layout.chunks(positions.transpose([kept.index(a) for a in order]), length, lanes)
    held = vector.take(layout.chunks(vector.ids.transpose(axes + order), length, lanes))
    return {
        group: _total(combine, held[number :: len(results)], len(group))
        for number, group in enumerate(results)
    }


def _total(combine: Combiner, held: list[Register], lanes: int) -> LLValue:
    return in_a_tree(combine, (combine.padded(register.get(), lanes) for register in held))
