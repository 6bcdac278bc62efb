"""The ops around a softmax, on one tile. A tile of scores is [keys, rows]: rows fill the lanes."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, Map, loop_index, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import is_product
from tilewright.ir.edit import before, defining_op, made_by, replace
from tilewright.ir.ops.attention import Attention, Member, source_of
from tilewright.ir.structured import (
    body_of,
    index_dimension,
    make_copy,
    make_fill,
    make_generic,
    require_structured,
)
from tilewright.ir.tags import name_part, source_location
from tilewright.ir.types import element_type, is_tensor
from tilewright.schedule.steps.shared.slicing import Window, cut, inherit_name, loop_value

# A tensor, and how the loops of a tile's op index it.
Operand = tuple[ir.Value, Map]


@dataclass(frozen=True)
class Rows:
    batch: Affine
    start: Affine
    count: int

    def new(self, leading: Sequence[int], element: ir.Type) -> ir.Value:
        return storage.empty([*leading, self.count], element)


class Loops:
    """An op's loops on a tile: the rows' first, then the others that have several trips."""

    def __init__(self, member: Member, found: Attention, rows: Rows, first: Affine, keys: int):
        self.member = member
        sizes = [size or 0 for size in member.view.static_sizes()]
        window = Window([Affine.of(0)] * len(sizes), list(map(Affine.of, sizes)))
        *batches, row = member.rows
        rest, within = divmod(rows.batch, sizes[row] // found.queries)
        window = window.along(row, within * found.queries + rows.start, Affine.of(rows.count))
        for loop in reversed(batches):
            rest, within = (rest, rest) if loop == batches[0] else divmod(rest, sizes[loop])
            window = window.along(loop, within, Affine.of(1))
        if member.key is not None:
            window = window.along(member.key, first, Affine.of(keys))
        others = [n for n, size in enumerate(sizes) if size > 1 and n not in member.rows]
        self.window, self.kept = window, [row, *others]
        self.indices = [
            loop_index(self.kept.index(n)) if n in self.kept else Affine.of(0)
            for n in member.view.loops
        ]

    def tile_loops(self, number: int) -> list[int]:
        """Those that index an operand's tile, in the order of its dimensions."""
        used = self.member.view.loops_of(number)
        return [loop for loop in (*self.kept[1:], self.kept[0]) if loop in used]

    def tile_map(self, number: int) -> Map:
        return projection(map(self.kept.index, self.tile_loops(number)))

    def slice_of(self, number: int) -> tuple[list[Affine], list[Affine], dict[int, Affine]]:
        """Of an operand: the offsets, the sizes, and the index of each dimension that stays."""
        cuts = [cut(index, self.window, Bounds()) for index in self.member.view.maps[number]]
        offsets = [it.offset for it in cuts if it]
        sizes = [it.size for it in cuts if it and it.size is not None]
        assert len(sizes) == len(cuts)
        indices = enumerate(it.index.at(self.indices) for it in cuts if it)
        return offsets, sizes, {d: index for d, index in indices if index.loops}


class Tiles:
    """Makes each op's tile when it is first read."""

    def __init__(self, found: Attention, rows: Rows, first: Affine, count: int) -> None:
        self._found, self._rows, self._first, self._count = found, rows, first, count
        self.made: dict[ir.Value, ir.Value] = {}
        self.products: list[ir.Operation] = []

    def loops(self, member: Member) -> Loops:
        return Loops(member, self._found, self._rows, self._first, self._count)

    def read(self, loops: Loops, number: int) -> Operand:
        value = loops.member.view.operands[number]
        if not is_tensor(value):
            return value, ()
        source = source_of(value)
        maker = defining_op(source)
        if source not in self.made and maker is not None and maker in self._found.members:
            own = self.loops(self._found.members[maker])
            self.made[source] = self.compute(own, self._start(own))
        if source in self.made:
            return self.made[source], loops.tile_map(number)
        offsets, sizes, indices = loops.slice_of(number)
        return storage.part(value, offsets, sizes, kept=list(indices)), tuple(indices.values())

    def compute(self, loops: Loops, output: ir.Value) -> ir.Value:
        view = loops.member.view
        inputs = [self.read(loops, number) for number in range(len(view.inputs))]
        maps = [*(results for _, results in inputs), loops.tile_map(len(inputs))]
        summed = [new for new, old in enumerate(loops.kept) if old in view.reduction_loops]
        with source_location(view.op):
            values = [value for value, _ in inputs]
            op = make_generic(values, [output], maps, len(loops.kept), summed, body_of(view))
        inherit_name(op, view.op)
        for index_op in require_structured(op).index_ops():
            old = index_dimension(index_op)
            with before(index_op):
                own = loop_value(loops.kept.index(old)) if old in loops.kept else 0
                index = build.index(loops.window.offsets[old] + own)
            replace(index_op, [index])
        self.products += [op] if is_product(view) else []
        return op.result

    def new_output(self, loops: Loops) -> ir.Value:
        view = loops.member.view
        leading = loops.tile_loops(len(view.inputs))[:-1]
        sizes = [loops.window.sizes[loop].constant or 0 for loop in leading]
        return self._rows.new(sizes, element_type(view.outputs[0].type))

    def _start(self, loops: Loops) -> ir.Value:
        view, number = loops.member.view, len(loops.member.view.inputs)
        if not view.is_read(number):
            return self.new_output(loops)
        if (filler := filler_of(view.outputs[0])) is not None:
            with source_location(view.op):
                return name_part(make_fill(filler, self.new_output(loops)), "fill").result
        value, results = self.read(loops, number)
        if source_of(view.outputs[0]) in self.made:
            return value
        places = [index.loop for index in loops.tile_map(number)]
        renumbered = projection(places.index(index.loop) for index in results)
        return make_copy(value, self.new_output(loops), renumbered).result


def filler_of(tensor: ir.Value) -> ir.Value | None:
    fill = made_by(source_of(tensor), "linalg.fill")
    if fill and fill.operands[0].type == element_type(tensor.type):
        return fill.operands[0]
    return None
