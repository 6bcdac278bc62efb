"""The block of memory that a vector is read from or written to."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.indices import Index, emitted
from tilewright.backends.llvm.instructions import I64, LLValue
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.masks import Box, Selection, both
from tilewright.backends.llvm.vector.values import Vector
from tilewright.ir import tags

# Lanes up to this many elements apart are read as a whole and shuffled.
MAX_INTERLEAVE = 4


class Window:
    """Only the elements that `box` and `mask` select may be touched. They have been checked."""

    def __init__(
        self,
        buffer: Buffer,
        pointer: LLValue,
        strides: list[Index],
        box: Box,
        mask: Vector | None = None,
    ) -> None:
        self.buffer, self.pointer, self.box, self.mask = buffer, pointer, box, mask
        self.emitter, self.shape = box.emitter, box.shape
        self.strides = [
            stride if size > 1 else 0 for stride, size in zip(strides, self.shape, strict=True)
        ]
        self._dynamic_axes = [
            axis for axis, stride in enumerate(self.strides) if not isinstance(stride, int)
        ]
        self._op = self.emitter.op
        self._rows: dict[tuple[Index, ...], LLValue] = {}

    @cached_property
    def _static_offsets(self) -> list[int]:
        offsets = np.zeros(self.shape, np.int64)
        for coordinates, stride in zip(np.indices(self.shape), self.strides, strict=True):
            if isinstance(stride, int):
                offsets += coordinates * stride
        return offsets.ravel().tolist()

    def step(self, group: Group) -> int | None:
        """The distance in memory from each lane to the next, if it is one known number."""
        if any(len(set(self.box.along(axis, group))) > 1 for axis in self._dynamic_axes):
            return None
        offsets = self._static_offsets
        steps = {offsets[b] - offsets[a] for a, b in pairwise(group)}
        return None if len(steps) > 1 else min(steps, default=1)

    @cached_property
    def lane_axis(self) -> int | None:
        """The axis along which neighbours are close enough in memory to be read together."""
        close = [
            (abs(stride), axis)
            for axis, stride in enumerate(self.strides)
            if isinstance(stride, int) and (1 <= stride <= MAX_INTERLEAVE or stride == -1)
        ]
        return min(close)[1] if close else None

    def groups(self) -> list[Group]:
        """All elements, in the registers that are cheapest to load or store."""
        element, positions = self.buffer.element, layout.positions(self.shape)
        target = self.emitter.target
        if self.lane_axis is None:
            return layout.natural_groups(positions, element, target)
        run, length = [self.lane_axis], self.shape[self.lane_axis]
        known = [stride if isinstance(stride, int) else None for stride in self.strides]
        while layout.is_short(length, element) and known[run[-1]] == 1 and length in known:
            run.insert(0, known.index(length))
            length *= self.shape[run[0]]
        others = [axis for axis in range(len(self.shape)) if axis not in run]
        return layout.chunks(
            positions.transpose(others + run), length, layout.lanes_of(element, target)
        )

    def select(self, group: Group) -> Selection:
        selection = self.box.select(group)
        if self.mask is None or not any(selection.possible):
            return selection
        flags = self.mask.at([group])[0].get()
        if known := registers.constants(flags):
            lanes = zip(selection.possible, known, strict=True)
            return replace(selection, possible=[on and bool(flag) for on, flag in lanes])
        return replace(selection, flags=both(self.emitter, selection.flags, flags))

    def is_all_on(self, selection: Selection) -> bool:
        is_sure = selection.flags is None and not selection.rows and self.box.active is True
        return is_sure and all(selection.possible)

    def address(self, position: int, moved: dict[int, Index] | None = None) -> LLValue:
        """The address of an element, some of whose coordinates `moved` replaces."""
        builder, math, moved = self.emitter.builder, self.emitter.math, moved or {}
        axes = list(dict.fromkeys([*self._dynamic_axes, *moved]))
        own = [self.box.coordinates[axis][position] for axis in axes]
        row = tuple(moved.get(axis, at) for axis, at in zip(axes, own, strict=True))
        key = (len(axes), *axes, *row)
        strides = [self.strides[axis] for axis in axes]
        if key not in self._rows:
            self._rows[key] = self.buffer.advance(builder, self.pointer, math.dot(row, strides))
        counted = sum(at * s for at, s in zip(own, strides, strict=True) if isinstance(s, int))
        offset = self._static_offsets[position] - counted
        return self.buffer.advance(builder, self._rows[key], offset)

    def offsets(self, group: Group) -> LLValue:
        """Each lane's distance from `pointer`, in elements, for a gather or a scatter."""
        builder = self.emitter.builder
        self.emitter.module_builder.strided_accesses[tags.position(self._op)[0]] = self.step(group)
        total = registers.constant(I64, [self._static_offsets[position] for position in group])
        for axis in self._dynamic_axes:
            stride = registers.splat(builder, emitted(self.strides[axis]), len(group))
            coordinates = registers.constant(I64, self.box.along(axis, group))
            total = builder.add(total, builder.mul(coordinates, stride))
        return total
