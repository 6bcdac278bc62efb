"""What an n-D vector is while emitting.

A `Vector` is an array that names, for each element, a `Source` and a position in it. Ops that only
move elements rearrange that array and emit nothing. A consumer asks for groups of elements, a
register's worth each, and the source makes them in its own way: a load, arithmetic, or shuffles.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.instructions import Builder, LLType, LLValue, target_of
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.layout import Group, Numbers
from tilewright.backends.llvm.vector.shuffles import Place, Register, assemble
from tilewright.targets import Target

# An element's id is its source's serial number, then this many bits of position.
POSITION_BITS = 24
POSITION = (1 << POSITION_BITS) - 1

_serials = itertools.count()


class Source:
    """Elements, numbered from 0."""

    # The longest chain of ops that are yet to be emitted for it, and the memory that they read.
    depth = 0
    memrefs: frozenset[ir.Value] = frozenset()

    def __init__(self, builder: Builder, element: ir.Type, shape: tuple[int, ...]) -> None:
        self.builder, self.element, self.shape = builder, element, shape
        self.target = target_of(builder)

    def vector(self) -> Vector:
        serial = next(_serials)
        ids = np.asarray(layout.positions(self.shape) + (serial << POSITION_BITS))
        return Vector(self.builder, self.element, ids, {serial: self})

    def take(self, groups: Sequence[Group]) -> list[Register]:
        raise NotImplementedError

    @property
    def homes(self) -> dict[int, Place]:
        """Where each element is in the registers that are cheapest to make."""
        groups = layout.natural_groups(layout.positions(self.shape), self.element, self.target)
        return places(groups, self.take(groups))

    def follows(self, first: int, second: int) -> bool:
        """Whether the two get into neighbouring lanes without a transpose."""
        return True

    def depend_on(self, vectors: Sequence[Vector]) -> None:
        self.depth = 1 + max((vector.depth for vector in vectors), default=0)
        self.memrefs = frozenset().union(*(vector.memrefs for vector in vectors))

    def shuffled(self, groups: Sequence[Group]) -> list[Register]:
        homes = self.homes if groups else {}
        return assemble(self.builder, [tuple(map(homes.__getitem__, group)) for group in groups])


def places(groups: Sequence[Group], held: Sequence[Register]) -> dict[int, Place]:
    return {
        position: (register, lane)
        for group, register in zip(groups, held, strict=True)
        for lane, position in enumerate(group)
    }


class Held(Source):
    """Elements in LLVM values that have been emitted."""

    def __init__(
        self,
        builder: Builder,
        element: ir.Type,
        shape: tuple[int, ...],
        values: dict[Group, LLValue],
    ) -> None:
        super().__init__(builder, element, shape)
        self._registers = {group: Register.holding(value) for group, value in values.items()}

    @cached_property
    def homes(self) -> dict[int, Place]:
        return places(list(self._registers), list(self._registers.values()))

    def take(self, groups: Sequence[Group]) -> list[Register]:
        others = [group for group in groups if group not in self._registers]
        found = self._registers | dict(zip(others, self.shuffled(others), strict=True))
        return [found[group] for group in groups]

    def follows(self, first: int, second: int) -> bool:
        return self.homes[first][0] is self.homes[second][0]


class Constants(Source):
    def __init__(self, builder: Builder, element: ir.Type, array: NDArray[Any]) -> None:
        super().__init__(builder, element, array.shape)
        self._lane: LLType = elements.register_type(element)
        exact = np.float64 if isinstance(element, ir.FloatType) else np.int64
        self._numbers = array.astype(exact).ravel().tolist()

    def take(self, groups: Sequence[Group]) -> list[Register]:
        return [Register(partial(self._constant, group)) for group in groups]

    def _constant(self, group: Group) -> LLValue:
        return registers.constant(self._lane, [self._numbers[position] for position in group])


@dataclass(frozen=True, eq=False)
class Vector:
    builder: Builder
    element: ir.Type
    ids: Numbers
    sources: dict[int, Source]

    @staticmethod
    def of_scalar(builder: Builder, element: ir.Type, scalar: LLValue) -> Vector:
        return Held(builder, element, (), {(0,): scalar}).vector()

    @staticmethod
    def joined(vectors: Sequence[Vector], ids: Numbers) -> Vector:
        """A vector of elements of several."""
        known = {serial: source for vector in vectors for serial, source in vector.sources.items()}
        serials = np.unique(ids >> POSITION_BITS).tolist() if len(known) > 1 else list(known)
        sources = {serial: known[serial] for serial in serials}
        return Vector(vectors[0].builder, vectors[0].element, np.asarray(ids), sources)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ids.shape

    @property
    def target(self) -> Target:
        return target_of(self.builder)

    @property
    def lanes(self) -> int:
        return layout.lanes_of(self.element, self.target)

    @property
    def depth(self) -> int:
        return max(source.depth for source in self.sources.values())

    @property
    def memrefs(self) -> frozenset[ir.Value]:
        return frozenset().union(*(source.memrefs for source in self.sources.values()))

    @property
    def source(self) -> Source | None:
        """The source, if there is only one."""
        return next(iter(self.sources.values())) if len(self.sources) == 1 else None

    @cached_property
    def _flat(self) -> list[int]:
        return self.ids.ravel().tolist()

    def view(self, ids: Numbers) -> Vector:
        return Vector.joined([self], ids)

    def broadcast(self, shape: tuple[int, ...]) -> Vector:
        return self.view(np.broadcast_to(self.ids, shape))

    def ids_at(self, group: Group) -> Group:
        """The ids at these row-major positions."""
        return tuple(map(self._flat.__getitem__, group))

    def at(self, groups: Sequence[Group]) -> list[Register]:
        """A register for each group of row-major positions."""
        return self.take([self.ids_at(group) for group in groups])

    def take(self, groups: Sequence[Group]) -> list[Register]:
        """A register for each group of ids. Equal groups get the same one."""
        by_source: dict[int | None, list[Group]] = defaultdict(list)
        for group in dict.fromkeys(groups):
            serial = min(group) >> POSITION_BITS
            by_source[serial if max(group) >> POSITION_BITS == serial else None].append(group)
        made: dict[Group, Register] = {}
        for owner, own in by_source.items():
            if owner is None:
                made.update(zip(own, self._mixed(own), strict=True))
            else:
                local = [tuple(id_ & POSITION for id_ in group) for group in own]
                made.update(zip(own, self.sources[owner].take(local), strict=True))
        return [made[group] for group in groups]

    def _mixed(self, groups: Sequence[Group]) -> list[Register]:
        homes = {serial: source.homes for serial, source in self.sources.items()}
        recipes = [
            tuple(homes[id_ >> POSITION_BITS][id_ & POSITION] for id_ in group) for group in groups
        ]
        return assemble(self.builder, recipes)

    def follows(self, first: int, second: int) -> bool:
        """Whether two row-major positions get into neighbouring lanes without a transpose."""
        first, second = self._flat[first], self._flat[second]
        if first >> POSITION_BITS != second >> POSITION_BITS:
            return False
        source = self.sources[first >> POSITION_BITS]
        return first == second or source.follows(first & POSITION, second & POSITION)

    def runs_along(self, axis: int) -> bool:
        return self.shape[axis] == 1 or self.follows(0, int(np.prod(self.shape[axis + 1 :])))

    def parts(self) -> list[LLValue]:
        groups = layout.natural_groups(self.ids, self.element, self.target)
        return [register.get() for register in self.take(groups)]

    def scalars(self) -> list[LLValue]:
        """Row by row."""
        return [it.get() for it in self.at([(position,) for position in range(self.ids.size)])]

    def settled(self) -> Vector:
        """The same elements, with all that they depend on emitted now."""
        return from_parts(self.builder, self.element, self.shape, self.parts())


def from_parts(
    builder: Builder, element: ir.Type, shape: tuple[int, ...], parts: Sequence[LLValue]
) -> Vector:
    groups = layout.natural_groups(layout.positions(shape), element, target_of(builder))
    return Held(builder, element, shape, dict(zip(groups, parts, strict=True))).vector()


def combined(combine: Callable[..., LLValue], element: ir.Type, *vectors: Vector) -> Vector:
    """Applies `combine` now, register by register, to vectors of one shape."""
    builder, shape = vectors[0].builder, vectors[0].shape
    groups = layout.natural_groups(layout.positions(shape), element, target_of(builder))
    operands = zip(*(vector.at(groups) for vector in vectors), strict=True)
    parts = [combine(*(register.get() for register in each)) for each in operands]
    return from_parts(builder, element, shape, parts)
