"""A warp's tile, laid out over its threads as the tensor cores have their sums.

Thread 4g + q holds the rows g, g + 8, ... and of those the columns 2q, 2q + 1, 2q + 8, ...
"""

import itertools
from collections.abc import Iterator
from functools import partial

from tilewright.backends.cuda.emitter import GpuEmitter, Point
from tilewright.backends.llvm import elements
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.blocks import emit_block
from tilewright.backends.llvm.indices import Condition, Index
from tilewright.backends.llvm.instructions import I32, LLValue
from tilewright.ir.analysis.backing import root
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type, is_memref
from tilewright.ir.warp_ops import Tile

SIDE = 8
# The row and the column of an element of thread 0.
Place = tuple[int, int]


def loop_size(emitter: GpuEmitter, view: Structured, loop: int) -> Index:
    operand, dimension = view.dimensions_of(loop)[-1]
    return emitter.buffer(view.operands[operand]).sizes[dimension]


def load(emitter: GpuEmitter, view: Structured, number: int, point: Point) -> LLValue:
    operand = view.operands[number]
    if not is_memref(operand):
        return emitter.value(operand)
    buffer = emitter.buffer(operand)
    return buffer.load_at(emitter.builder, emitter.address(buffer, view.maps[number], point))


def store(emitter: GpuEmitter, view: Structured, point: Point, value: LLValue) -> None:
    buffer, builder = emitter.buffer(view.outputs[0]), emitter.builder
    address = emitter.address(buffer, view.maps[-1], point)
    builder.store(elements.to_storage(builder, value, buffer.element), address, buffer.alignment)


def compute(
    emitter: GpuEmitter, view: Structured, point: Point, read: dict[int, LLValue]
) -> LLValue:
    """The body's result, from the elements of the operands that it reads."""
    emitter.point = point
    emitter.bind([view.arguments[number] for number in read], list(read.values()))
    return emit_block(emitter, view.body)[0]


class WarpTile:
    def __init__(self, emitter: GpuEmitter, view: Structured, tile: Tile) -> None:
        self.emitter, self.view, self._loops = emitter, view, (tile.rows, tile.columns)
        builder, bounds = emitter.builder, emitter.bounds
        self._own: list[Index] = [0] * view.loop_count
        self._own[tile.rows] = emitter.wide(builder.udiv(emitter.lane, I32(4)))
        self._own[tile.columns] = emitter.math.mul(
            emitter.wide(builder.urem(emitter.lane, I32(4))), 2
        )
        sizes = view.sizes(bounds)
        self.rows, self.columns = (bounds.most(sizes[loop]) or 0 for loop in self._loops)

    def places(self) -> Iterator[Place]:
        columns = (n for n in range(self.columns) if n % SIDE < 2)
        return itertools.product(range(0, self.rows, SIDE), columns)

    def point(self, place: Place) -> Point:
        shifts = dict(zip(self._loops, place, strict=True))
        return Point(self._own, [shifts.get(loop, 0) for loop in self.view.loops])

    def holds(self, place: Place) -> Condition:
        """Whether this thread's element is inside the tile."""
        math, conditions = self.emitter.math, []
        for loop, shift, reach in zip(self._loops, place, (SIDE - 1, SIDE - 2), strict=True):
            room = math.sub(loop_size(self.emitter, self.view, loop), shift)
            if not (isinstance(room, int) and reach < room):
                conditions.append(math.compare(self._own[loop], "<", room))
        return math.all(*conditions)

    def register(self, number: int, place: Place) -> LLValue | None:
        """The variable of an operand's element, if the operand is kept in registers."""
        operand = self.view.operands[number]
        variables = self.emitter.fragments.get(root(operand))
        if variables is not None and place not in variables:
            variables[place] = self.emitter.variable(
                elements.register_type(element_type(operand.type))
            )
        return None if variables is None else variables[place]

    def read(self, number: int, place: Place) -> LLValue:
        """Of an element that is inside."""
        if (register := self.register(number, place)) is not None:
            return self.emitter.builder.load(register)
        return load(self.emitter, self.view, number, self.point(place))

    def write(self, place: Place, value: LLValue) -> None:
        if (register := self.register(-1, place)) is not None:
            self.emitter.builder.store(value, register)
        else:
            store(self.emitter, self.view, self.point(place), value)

    def read_sum(self, place: Place) -> LLValue:
        is_safe = self.register(-1, place) is not None or self.holds(place)
        nothing = [elements.register_type(element_type(self.view.outputs[0].type))(0)]
        return control.choose(
            self.emitter, is_safe, lambda: [self.read(-1, place)], lambda: nothing
        )[0]

    def write_sum(self, place: Place, value: LLValue) -> None:
        is_safe = self.register(-1, place) is not None or self.holds(place)
        control.choose(self.emitter, is_safe, partial(self.write, place, value))

    def emit_elementwise(self) -> None:
        emitter, view = self.emitter, self.view

        def element(place: Place) -> None:
            read = {n: self._exact(n, place) for n in range(len(view.operands)) if view.is_read(n)}
            self.write(place, compute(emitter, view, self.point(place), read))

        for place in self.places():
            control.choose(emitter, self.holds(place), partial(element, place))

    def _exact(self, number: int, place: Place) -> LLValue:
        """The tensor cores leave a sum of f16 or bf16 in its register as an f32."""
        value, element = self.read(number, place), element_type(self.view.operands[number].type)
        is_kept = self.register(number, place) is not None
        return elements.rounded(self.emitter.builder, value, element) if is_kept else value
