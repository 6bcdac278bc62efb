"""A vector transfer as a block of memory, of which only a leading part may be valid."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine, loop_index
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ancestors, body, create, integers, made_by, operand_groups, segments
from tilewright.ir.maps import read_map, write_map
from tilewright.ir.traits import PARALLEL_LOOPS, READ, WRITE
from tilewright.ir.types import element_type, is_memref

# The ops whose bodies get their own stack: a function, and what runs on threads.
FRAMES = PARALLEL_LOOPS | {"func.func"}

Values = Sequence[ir.Value]


@dataclass(frozen=True)
class Axis:
    """One dimension of the vector."""

    width: int
    # The buffer's dimension that it runs along; None if one element is repeated.
    dimension: int | None
    # Only the lanes below all of these are moved.
    limits: tuple[Affine, ...] = ()


@dataclass(frozen=True)
class Transfer:
    buffer: ir.Value
    indices: list[Affine]
    axes: list[Axis]

    def whole(self) -> "Transfer":
        axes = [dataclasses.replace(axis, limits=()) for axis in self.axes]
        return dataclasses.replace(self, axes=axes)

    def read(self, padding: ir.Value) -> ir.Value:
        place, mask, attributes = self._place()
        type_ = ir.VectorType.get([axis.width for axis in self.axes], padding.type)
        sizes = segments(1, len(self.indices), 1, len(mask))
        operands = [*place, padding, *mask]
        return create(READ, operands, [type_], 0, operandSegmentSizes=sizes, **attributes).result

    def write(self, vector: ir.Value) -> Values:
        """Returns what a write yields: nothing."""
        place, mask, attributes = self._place()
        sizes = segments(1, 1, len(self.indices), len(mask))
        create(WRITE, [vector, *place, *mask], [], 0, operandSegmentSizes=sizes, **attributes)
        return []

    def _place(self) -> tuple[Values, Values, dict[str, ir.Attribute]]:
        results = [
            Affine.of(0) if axis.dimension is None else loop_index(axis.dimension)
            for axis in self.axes
        ]
        attributes = {
            "permutation_map": write_map(results, len(self.indices)),
            "in_bounds": ir.ArrayAttr.get([ir.BoolAttr.get(True)] * len(self.axes)),
        }
        mask = []
        if any(axis.limits for axis in self.axes):
            moving = _in_memory_order(self.axes)
            counts = [build.minimum(axis.width, *axis.limits) for axis in moving]
            type_ = ir.VectorType.get([a.width for a in moving], ir.IntegerType.get_signless(1))
            mask = [create("vector.create_mask", counts, [type_]).result]
        return [self.buffer, *map(build.index, self.indices)], mask, attributes


def vector_of(op: ir.Operation) -> ir.Value:
    return op.result if op.name == READ else op.operands[0]


def padding_of(op: ir.Operation) -> ir.Value:
    return operand_groups(op)[2][0]


def transfer_of(op: ir.Operation, bounds: Bounds) -> Transfer:
    groups = operand_groups(op)
    (buffer,), places = groups[:2] if op.name == READ else groups[1:3]
    if not is_memref(buffer) or isinstance(element_type(buffer.type), ir.VectorType):
        raise Refusal("it is not on a memref of scalars", "add a `bufferize` step")
    indices = [bounds.of(index) for index in places]
    dimensions = [result.loop for result in read_map(op.attributes["permutation_map"])]
    moving = sorted(dimension for dimension in dimensions if dimension is not None)
    limits: dict[int | None, list[Affine]] = {dimension: [] for dimension in dimensions}
    for mask in groups[3]:
        for dimension, count in zip(moving, _mask_counts(mask, moving, bounds), strict=True):
            limits[dimension].append(count)
    for along, fits in zip(dimensions, ir.ArrayAttr(op.attributes["in_bounds"]), strict=True):
        if along is not None and not ir.BoolAttr(fits).value:
            limits[along].append(bounds.size(buffer, along) - indices[along])
    axes = [
        Axis(width, along, tuple(n for n in limits[along] if not bounds.proves(n >= width)))
        for width, along in zip(ir.VectorType(vector_of(op).type).shape, dimensions, strict=True)
    ]
    return Transfer(buffer, indices, axes)


def _mask_counts(mask: ir.Value, dimensions: list[int], bounds: Bounds) -> list[Affine]:
    if dimensions and (source := made_by(mask, "vector.create_mask")):
        return [bounds.of(count) for count in source.operands]
    if dimensions and (source := made_by(mask, "vector.constant_mask")):
        return [Affine.of(count) for count in integers(source, "mask_dim_sizes")]
    raise Refusal("its mask may have holes", "make the mask with vector.create_mask")


def _in_memory_order(axes: Sequence[Axis]) -> list[Axis]:
    """The order of a mask's dimensions."""
    moving = [axis for axis in axes if axis.dimension is not None]
    return sorted(moving, key=lambda axis: axis.dimension or 0)


def stack_buffer(user: ir.Operation, type_: ir.Type) -> ir.Value:
    """Made once for each thread, outside the loops around the user."""
    frame = next(around for around in ancestors(user) if around.name in FRAMES)
    with ir.InsertionPoint.at_block_begin(body(frame)):
        return create("memref.alloca", [], [type_], operandSegmentSizes=segments(0, 0)).result


def either(
    margins: Sequence[Affine],
    types: Sequence[ir.Type],
    then: Callable[[], Values],
    otherwise: Callable[[], Values],
) -> Values:
    """What `then` builds if no margin is below 0 at run time, or else what `otherwise` does."""
    if not margins:
        return then()
    condition = build.compare("sge", build.minimum(*margins), 0)
    return list(build.if_else(condition, types, then, otherwise).results)
