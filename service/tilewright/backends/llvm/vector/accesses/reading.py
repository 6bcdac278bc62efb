"""A read of a window, which loads each register in the form that its consumer wants."""

import itertools
from collections.abc import Sequence
from functools import cached_property, partial

from iree.compiler import ir

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import LLValue
from tilewright.backends.llvm.vector.accesses import memory
from tilewright.backends.llvm.vector.accesses.window import MAX_INTERLEAVE, Window
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.masks import Limit, Selection
from tilewright.backends.llvm.vector.shuffles import Place, Register, assemble
from tilewright.backends.llvm.vector.values import Source, Vector, places


class Read(Source):
    """Elements that are off come from `padding`; without it they may be anything."""

    def __init__(self, window: Window, padding: Vector | None, memref: ir.Value | None) -> None:
        super().__init__(window.emitter.builder, window.buffer.element, window.shape)
        self.depend_on([vector for vector in (padding, window.mask) if vector is not None])
        self.memrefs |= {memref} if memref is not None else set()
        self._window, self._padding = window, padding
        self._lane = elements.register_type(self.element)
        self._made: dict[Group, Register] = {}
        self._clamped: dict[tuple[Limit, int], Index] = {}

    def take(self, groups: Sequence[Group]) -> list[Register]:
        scattered = []
        for group in groups:
            if group in self._made:
                continue
            if len(group) > 1 and len(set(group)) == 1:
                self._made[group] = Register(partial(self._broadcast, group))
            elif self._is_loaded_directly(group):
                self._made[group] = Register(partial(self._load, group))
            elif len(set(group)) == 2:
                self._made[group] = self._blend(group)
            else:
                scattered.append(group)
        self._made.update(zip(scattered, self.shuffled(scattered), strict=True))
        return [self._made[group] for group in groups]

    def follows(self, first: int, second: int) -> bool:
        return self._window.step((first, second)) in range(MAX_INTERLEAVE + 1)

    @cached_property
    def homes(self) -> dict[int, Place]:
        groups = self._window.groups()
        for group in groups:
            self._made.setdefault(group, Register(partial(self._load, group)))
        return places(groups, [self._made[group] for group in groups])

    def _is_loaded_directly(self, group: Group) -> bool:
        window = self._window
        step = window.step(group)
        if step == 1 or window.lane_axis is None:
            return len(set(group)) == len(group)
        return step == window.strides[window.lane_axis]

    def _broadcast(self, group: Group) -> LLValue:
        return registers.splat(self.builder, self.take([group[:1]])[0].get(), len(group))

    def _blend(self, group: Group) -> Register:
        """Two elements, each in some of the lanes."""
        broadcasts = self.take([(position,) * len(group) for position in group])
        return assemble(self.builder, [tuple(zip(broadcasts, itertools.count()))])[0]

    def _load(self, group: Group) -> LLValue:
        window = self._window
        selection = window.select(group)
        if not any(selection.possible):
            return self._padded(group)
        step, count = window.step(group), sum(selection.possible)
        if step == -1:
            stored = self._load_backwards(group, selection)
        elif step is None or not 1 <= step <= MAX_INTERLEAVE:
            offsets, flags = window.offsets(group), window.box.flags(selection)
            stored = memory.gather(self.builder, window.buffer, window.pointer, offsets, flags)
        elif self._needs_no_mask(selection):
            stored = self._load_first(group, selection, count, step)
        else:
            stored = self._load_masked(group, window.box.flags(selection), step)
        value = elements.from_storage(self.builder, stored, self.element)
        if self._padding is None or window.is_all_on(selection):
            return value
        return self.builder.select(window.box.flags(selection), value, self._padded(group))

    def _needs_no_mask(self, selection: Selection) -> bool:
        # Only in a box may the first row stand in for one that is off.
        if selection.flags is not None or (selection.rows and self._window.mask):
            return False
        return all(selection.possible[: sum(selection.possible)])

    def _padded(self, group: Group) -> LLValue:
        if self._padding is None:
            return registers.Unspecified(registers.type_of(self._lane, len(group)))
        return self._padding.at([group])[0].get()

    def _load_first(self, group: Group, selection: Selection, count: int, step: int) -> LLValue:
        builder, buffer, lanes = self.builder, self._window.buffer, len(group)
        span = (count - 1) * step + 1
        pointer = self._safe_address(group[0], selection, span)
        if step == 1 or count == 1:
            return memory.load(builder, buffer, pointer, count, lanes)
        # Two halves, which overlap so as to end at the last lane.
        half = registers.power_of_two_above(span) // 2
        starts = (0, span - half)
        left, right = (
            memory.load(builder, buffer, buffer.advance(builder, pointer, start), half, half)
            for start in starts
        )
        offsets = [min(lane, count - 1) * step for lane in range(lanes)]
        order = [offset if offset < half else offset - starts[1] + half for offset in offsets]
        return registers.shuffle(builder, left, right, order)

    def _load_backwards(self, group: Group, selection: Selection) -> LLValue:
        builder, window, lanes = self.builder, self._window, len(group)
        lowest = window.address(group[-1])
        if window.is_all_on(selection):
            loaded = memory.load(builder, window.buffer, lowest, lanes, lanes)
        else:
            flags = registers.backwards(builder, window.box.flags(selection))
            loaded = memory.masked_load(builder, window.buffer, lowest, flags)
        return registers.backwards(builder, loaded)

    def _load_masked(self, group: Group, flags: LLValue, step: int) -> LLValue:
        builder, window, lanes = self.builder, self._window, len(group)
        if step > 1:
            spread = [lanes if at % step else at // step for at in range(lanes * step)]
            flags = registers.shuffle(builder, flags, flags.type(None), spread)
        loaded = memory.masked_load(builder, window.buffer, window.address(group[0]), flags)
        if step == 1:
            return loaded
        return registers.shuffle(builder, loaded, None, range(0, lanes * step, step))

    def _safe_address(self, position: int, selection: Selection, span: int) -> LLValue:
        """A row that is off at run time reads the first row instead, so it needs no mask."""
        window = self._window
        if not selection.rows and window.box.active is True:
            return window.address(position)
        moved: dict[int, Index] = {}
        for row in selection.rows:
            if row not in self._clamped:
                self._clamped[row] = self._first_unless_on(row, selection)
            moved[row[0].axis] = self._clamped[row]
        address = window.address(position, moved)
        if self._is_occupied is True:
            return address
        spare = window.emitter.scratch(span * window.buffer.element_bytes)
        return self.builder.select(emitted(self._is_occupied), address, spare)

    def _first_unless_on(self, row: tuple[Limit, int], selection: Selection) -> Index:
        emitter, (limit, coordinate) = self._window.emitter, row
        same_axis = [other for other, _ in selection.rows if other.axis == limit.axis]
        is_on = emitter.math.all(*(other.covers(emitter, coordinate) for other in same_axis))
        return emitter.math.select(is_on, coordinate, 0) if coordinate else 0

    @cached_property
    def _is_occupied(self) -> Condition:
        return self._window.box.is_occupied()
