"""A slice of a buffer as a part of the larger place that an op writes."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import all_users
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import structured
from tilewright.schedule.steps.fuse.buffers import Place, long_dimensions, place_of


@dataclass(frozen=True)
class Part:
    """The lists have an entry for each long dimension of the place."""

    # A view of all of the place.
    whole: ir.Value
    place: Place
    # The slice's own dimension, and where it starts.
    dimensions: tuple[int, ...]
    shifts: tuple[Affine, ...]
    # Whether it is shorter than the place.
    is_short: tuple[bool, ...]

    @property
    def is_whole(self) -> bool:
        return not any(self.is_short)


class Parts:
    """Unless it `widens`, each view is a place of its own."""

    def __init__(self, block: ir.Block, bounds: Bounds, *, widens: bool) -> None:
        self.bounds = bounds
        self._block, self._widens = block, widens
        self._parts: dict[ir.Value, Part] = {}
        self._written: dict[ir.Value, dict[Place, ir.Value]] = {}

    def of(self, view: ir.Value) -> Part:
        if view not in self._parts:
            self._parts[view] = (self._widens and self._of_larger(view)) or self._alone(view)
        return self._parts[view]

    def _alone(self, view: ir.Value) -> Part:
        long = tuple(long_dimensions(view, self.bounds))
        shifts = (Affine.of(0),) * len(long)
        return Part(view, place_of(view, self.bounds), long, shifts, (False,) * len(long))

    def _of_larger(self, view: ir.Value) -> Part | None:
        own = place = place_of(view, self.bounds)
        written = self._written_places(root(view))
        for other in written:
            if self._holds(other, place):
                place = other
        if place == own:
            return None
        long = [d for d, size in enumerate(place.sizes) if size != 1]
        dimensions = long_dimensions(view, self.bounds)
        if self.bounds.sizes(view) == [*own.sizes]:
            dimensions = long
        if len(dimensions) != len(long):
            return None
        shifts = tuple(own.offsets[d] - place.offsets[d] for d in long)
        is_short = tuple(own.sizes[d] != place.sizes[d] for d in long)
        return Part(written[place], place, tuple(dimensions), shifts, is_short)

    def _written_places(self, storage: ir.Value) -> dict[Place, ir.Value]:
        if storage not in self._written:
            views = (structured(op) for op in all_users(storage) if op.block == self._block)
            outputs = [output for view in views if view for output in view.outputs]
            self._written[storage] = {
                place_of(output, self.bounds): output
                for output in outputs
                if root(output) == storage
            }
        return self._written[storage]

    def _holds(self, outer: Place, inner: Place) -> bool:
        if outer.base != inner.base:
            return False
        proves = self.bounds.proves
        sides = zip(outer.offsets, outer.sizes, inner.offsets, inner.sizes, strict=True)
        return all(
            (start == 0 and size == self.bounds.size(outer.base, d))
            or (proves(start <= own_start) and proves(own_start + own_size <= start + size))
            for d, (start, size, own_start, own_size) in enumerate(sides)
        )
