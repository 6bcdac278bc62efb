"""Masks that are a box, `coordinate < limit` in each dimension, stay symbolic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from iree.compiler import ir

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import I1, I32, LLValue
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.laziness import vector_op
from tilewright.backends.llvm.vector.shuffles import Register
from tilewright.backends.llvm.vector.values import POSITION, Source, Vector
from tilewright.ir.edit import integers
from tilewright.ir.types import element_type
from tilewright.ir.views import Mixed


@dataclass(frozen=True, eq=False)
class Limit:
    """The coordinates along `axis` that are below `count` are on."""

    axis: int
    count: Index
    # Those below `least` are known to be on, and those from `most` on to be off.
    least: int
    most: int
    value: Mixed | None = None

    @staticmethod
    def of(axis: int, count: Index, extent: int) -> "Limit":
        if not isinstance(count, int):
            return Limit(axis, count, 0, extent)
        count = min(max(count, 0), extent)
        return Limit(axis, count, count, count)

    def covers(self, emitter: Emitter, coordinate: int) -> Condition:
        if coordinate < self.least or coordinate >= self.most:
            return coordinate < self.least
        return emitter.math.compare(coordinate, "<", self.count)


@dataclass(frozen=True)
class Selection:
    """A lane is on if `possible`, its flag and all the `rows` say so."""

    possible: list[bool]
    flags: LLValue | None
    # Limits that decide at run time, with the coordinate that all lanes have.
    rows: list[tuple[Limit, int]]


class Box:
    """The elements of a shape that are within all limits, if `active` holds."""

    def __init__(
        self,
        emitter: Emitter,
        shape: tuple[int, ...],
        limits: Sequence[Limit] = (),
        active: Condition = True,
    ) -> None:
        self.emitter, self.shape, self.active = emitter, shape, active
        self.limits = [limit for limit in limits if limit.least < shape[limit.axis]]

    @cached_property
    def coordinates(self) -> list[list[int]]:
        """For each axis, the coordinate of each row-major position."""
        return [axis.ravel().tolist() for axis in np.indices(self.shape)]

    def along(self, axis: int, group: Group) -> list[int]:
        return list(map(self.coordinates[axis].__getitem__, group))

    def is_occupied(self) -> Condition:
        firsts = (limit.covers(self.emitter, 0) for limit in self.limits)
        return self.emitter.math.all(self.active, *firsts)

    def possible(self, group: Group) -> list[bool]:
        possible = [self.active is not False] * len(group)
        for limit in self.limits:
            lanes = zip(possible, self.along(limit.axis, group), strict=True)
            possible = [on and coordinate < limit.most for on, coordinate in lanes]
        return possible

    def select(self, group: Group) -> Selection:
        """Leaves `active` to the caller."""
        possible, flags, rows = self.possible(group), None, []
        for limit in self.limits if any(possible) else ():
            coordinates = self.along(limit.axis, group)
            if not any(limit.least <= coordinate < limit.most for coordinate in coordinates):
                continue
            if len(set(coordinates)) == 1:
                rows.append((limit, coordinates[0]))
            else:
                flags = both(self.emitter, flags, self._below(coordinates, limit))
        return Selection(possible, flags, rows)

    def row_is_on(self, selection: Selection) -> Condition:
        rows = (limit.covers(self.emitter, coordinate) for limit, coordinate in selection.rows)
        return self.emitter.math.all(self.active, *rows)

    def flags(self, selection: Selection) -> LLValue:
        """All that the selection says, as an i1 in each lane."""
        flags, lanes = selection.flags, len(selection.possible)
        if not isinstance(row := self.row_is_on(selection), bool):
            flags = both(self.emitter, flags, registers.splat(self.emitter.builder, row, lanes))
        if flags is None or not all(selection.possible):
            possible = registers.constant(I1, list(map(int, selection.possible)))
            flags = both(self.emitter, flags, possible)
        return flags

    def _below(self, coordinates: list[int], limit: Limit) -> LLValue:
        builder, math = self.emitter.builder, self.emitter.math
        count = builder.trunc(emitted(math.min(math.max(limit.count, 0), limit.most)), I32)
        counts = registers.splat(builder, count, len(coordinates))
        return builder.icmp_signed("<", registers.constant(I32, coordinates), counts)


def both(emitter: Emitter, flags: LLValue | None, others: LLValue) -> LLValue:
    return others if flags is None else emitter.builder.and_(flags, others)


class BoxMask(Source):
    def __init__(self, box: Box, element: ir.Type) -> None:
        super().__init__(box.emitter.builder, element, box.shape)
        self.box = box

    def take(self, groups: Sequence[Group]) -> list[Register]:
        return [Register(partial(self._flags, group)) for group in groups]

    def _flags(self, group: Group) -> LLValue:
        return self.box.flags(self.box.select(group))


def as_box(mask: Vector) -> Box | None:
    """The mask as a box, if it is one or a transpose, a row or a broadcast of one."""
    source = mask.source
    if not isinstance(source, BoxMask):
        return None
    emitter, active, limits = source.box.emitter, source.box.active, []
    axes = np.indices(mask.shape)
    for limit in source.box.limits:
        coordinates = np.array(source.box.coordinates[limit.axis])[mask.ids & POSITION]
        same = [axis for axis, own in enumerate(axes) if np.array_equal(own, coordinates)]
        if same and (mask.shape[same[0]] > 1 or mask.shape == source.shape):
            axis = limit.axis if limit.axis in same else same[0]
            most = min(limit.most, mask.shape[axis])
            limits.append(Limit(axis, limit.count, min(limit.least, most), most, limit.value))
        elif coordinates.min() == coordinates.max():
            active = emitter.math.all(active, limit.covers(emitter, int(coordinates.min())))
        else:
            return None
    return Box(emitter, mask.shape, limits, active)


@vector_op("vector.create_mask", "vector.constant_mask")
def _mask(emitter: Emitter, op: ir.Operation) -> Vector:
    shape = layout.shape_of(op.result.type)
    extents = shape or (1,)
    counts: Sequence[Mixed] = list(op.operands) or integers(op, "mask_dim_sizes")
    limits = [_limit(emitter, axis, count, extents[axis]) for axis, count in enumerate(counts)]
    mask = BoxMask(Box(emitter, extents, limits), element_type(op.result.type)).vector()
    return mask.view(mask.ids.reshape(shape))


def _limit(emitter: Emitter, axis: int, value: Mixed, extent: int) -> Limit:
    count = emitter.index(value)
    if isinstance(count, int):
        return replace(Limit.of(axis, count, extent), value=value)
    least, most = emitter.bounds.range(emitter.bounds.of(value))
    most = extent if most is None else min(max(most, 0), extent)
    return Limit(axis, count, min(max(least or 0, 0), most), most, value)
