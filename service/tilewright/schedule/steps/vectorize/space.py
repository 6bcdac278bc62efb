"""The iteration space as vectors: values over some of its loops, masks and transfers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Loop, Map, Quotient, loop_index
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import create, segments
from tilewright.ir.maps import write_map
from tilewright.ir.traits import READ, WRITE
from tilewright.ir.types import element_type
from tilewright.ir.vectors import broadcast, extract, reshape

Loops = tuple[int, ...]


@dataclass(frozen=True)
class Lanes:
    """A vector with one dimension for each loop that it varies along; without any, a scalar."""

    value: ir.Value
    loops: Loops = ()
    # For integers that count up or down along their one loop: the first of them, and 1 or -1.
    start: ir.Value | None = None
    step: int = 1


@dataclass(frozen=True)
class Space:
    # The loops that are vector dimensions, the one across the lanes last.
    loops: Loops
    sizes: Sequence[Affine]
    widths: Sequence[int]
    bounds: Bounds

    def among(self, loops: Iterable[int]) -> Loops:
        chosen = set(loops)
        return tuple(loop for loop in self.loops if loop in chosen)

    def loops_of(self, results: Map) -> Loops:
        return self.among(loop for result in results if (loop := self._mover(result)) is not None)

    def type_of(self, loops: Loops, scalar: ir.Type) -> ir.Type:
        return self._vector(loops, scalar) if loops else scalar

    def is_partial(self, loops: Iterable[int]) -> bool:
        return any(self.sizes[loop] != self.widths[loop] for loop in loops)

    def spread(self, lanes: Lanes, loops: Loops) -> ir.Value:
        """The value repeated along those of `loops` that it does not vary along."""
        if lanes.loops == loops:
            return lanes.value
        value = lanes.value
        if lanes.loops != loops[len(loops) - len(lanes.loops) :]:
            shape = [self.widths[loop] if loop in lanes.loops else 1 for loop in loops]
            value = reshape(value, shape)
        return broadcast(value, [self.widths[loop] for loop in loops])

    def mask(self, loops: Loops) -> ir.Value:
        sizes = [build.index(self.sizes[loop]) for loop in loops]
        type_ = self._vector(loops, ir.IntegerType.get_signless(1))
        return create("vector.create_mask", sizes, [type_]).result

    def padded(self, lanes: Lanes, loops: Loops, number: float) -> ir.Value:
        """Spread over `loops`, with `number` in the lanes past the edge."""
        value = self.spread(lanes, loops)
        if not self.is_partial(loops):
            return value
        return build.select(self.mask(loops), value, build.constant(number, value.type))

    def read(self, buffer: ir.Value, results: Map, padding: float | None = None) -> Lanes:
        """Without `padding`, the lanes past the edge hold anything."""
        for dimension, result in enumerate(results):
            atom, loop = result.atom, self._mover(result)
            if isinstance(atom, Quotient) and loop is not None:
                plain = (*results[:dimension], atom.dividend, *results[dimension + 1 :])
                return self._read_repeating(buffer, plain, padding, loop, atom.divisor)
        scalar, loops = element_type(buffer.type), self.loops_of(results)
        if padding is None:
            filler: ir.Value = create("ub.poison", [], [scalar]).result
        else:
            filler = build.constant(padding, scalar)
        place, mask, attributes = self._place(buffer, results)
        sizes = segments(1, len(place) - 1, 1, len(mask))
        type_ = self._vector(loops, scalar)
        operands = [*place, filler, *mask]
        op = create(READ, operands, [type_], 0, **attributes, operandSegmentSizes=sizes)
        if loops:
            return Lanes(op.result, loops)
        return Lanes(extract(op.result, []))

    def _read_repeating(
        self, buffer: ir.Value, results: Map, padding: float | None, loop: int, times: int
    ) -> Lanes:
        sizes, widths = list(self.sizes), list(self.widths)
        sizes[loop], widths[loop] = sizes[loop] // times, widths[loop] // times
        few = replace(self, sizes=sizes, widths=widths).read(buffer, results, padding)
        shape, place = [widths[n] for n in few.loops], few.loops.index(loop) + 1
        once = reshape(few.value, [*shape[:place], 1, *shape[place:]])
        repeated = broadcast(once, [*shape[:place], times, *shape[place:]])
        return Lanes(reshape(repeated, [self.widths[n] for n in few.loops]), few.loops)

    def write(self, lanes: Lanes, buffer: ir.Value, results: Map) -> ir.Operation:
        loops = self.loops_of(results)
        value = self.spread(lanes, loops)
        if not loops:
            value = create("vector.broadcast", [value], [self._vector((), value.type)]).result
        place, mask, attributes = self._place(buffer, results)
        sizes = segments(1, 1, len(place) - 1, len(mask))
        operands = [value, *place, *mask]
        return create(WRITE, operands, [], 0, **attributes, operandSegmentSizes=sizes)

    def _place(
        self, buffer: ir.Value, results: Map
    ) -> tuple[list[ir.Value], list[ir.Value], dict[str, ir.Attribute]]:
        """A transfer's buffer with its indices, its mask if it needs one, and its attributes."""
        movers = [self._mover(result) for result in results]
        starts = [result.at([0] * len(self.sizes)) for result in results]
        steps = [
            1 if loop is None else result.factor(Loop(loop)) or 1
            for result, loop in zip(results, movers, strict=True)
        ]
        loops = self.loops_of(results)
        # MLIR takes a mask's dimensions in the order of the buffer's.
        in_memory = tuple(loop for loop in movers if loop is not None)
        mask = [self.mask(in_memory)] if self.is_partial(loops) else []
        # MLIR 22's own lowering breaks the mask of a transfer that skips an inner dimension.
        skips = bool(mask) and None in movers[movers.index(in_memory[0]) :]
        dropped = [d for d, loop in enumerate(movers) if loop is None and skips]
        if dropped or any(step != 1 for step in steps):
            sizes = [1 if loop is None else self.sizes[loop] for loop in movers]
            buffer = build.subview(buffer, starts, sizes, steps, dropped)
            movers = list(in_memory) if dropped else movers
            starts = [Affine.of(0)] * len(movers)
        dimensions = [loop_index(movers.index(loop)) for loop in loops]
        attributes = {
            "permutation_map": write_map(dimensions, len(movers)),
            "in_bounds": ir.ArrayAttr.get([ir.BoolAttr.get(True)] * len(loops)),
        }
        return [buffer, *map(build.index, starts)], mask, attributes

    def _mover(self, result: Affine) -> int | None:
        """The loop that moves along a dimension. Within one panel, the quotient stands still."""
        if isinstance(atom := result.atom, Quotient):
            loop = atom.dividend.loop
            is_left = loop is not None and loop in self.loops and self.widths[loop] > atom.divisor
            return loop if is_left else None
        moving = self.among(result.loops)
        return max(moving, key=lambda loop: self.widths[loop], default=None)

    def _vector(self, loops: Loops, scalar: ir.Type) -> ir.VectorType:
        return ir.VectorType.get([self.widths[loop] for loop in loops], scalar)
