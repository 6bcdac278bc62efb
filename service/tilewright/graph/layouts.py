"""Keeps the channels last in the tensors between convolutions, where vectors then run along them.

Each op that gets such a tensor is written again to read it so, and passes the layout on. For those
that cannot, a transposition restores the program's own.
"""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.graph.nodes import CHANNELS_FROM, Role, fixed_ops, role_of
from tilewright.ir import build, storage
from tilewright.ir.affine import Map, loop_index, projection
from tilewright.ir.body import is_reorderable
from tilewright.ir.edit import (
    attributes_of,
    before,
    body,
    create,
    defining_op,
    erase,
    integers,
    made_by,
    operations,
    owner_op,
    replace,
    users,
    walk,
)
from tilewright.ir.ops.convolution import Convolution, convolution
from tilewright.ir.structured import (
    Structured,
    generic_like,
    index_dimension,
    make_copy,
    make_fill,
    structured,
)
from tilewright.ir.types import element_type, is_tensor, shape_of

# Fewer channels would leave most of a vector empty.
FEWEST_CHANNELS = 8
# The ops that are given by a number for each dimension, and the attributes that hold those.
BY_DIMENSION = {
    "tensor.pad": ("static_low", "static_high"),
    "tensor.extract_slice": ("static_offsets", "static_sizes", "static_strides"),
    "tensor.insert_slice": ("static_offsets", "static_sizes", "static_strides"),
    "tensor.concat": (),
}


@dataclass(frozen=True)
class Moved:
    """A tensor of the program with one dimension moved to the end."""

    value: ir.Value
    dimension: int


def put_channels_last(function: ir.Operation) -> None:
    ops = operations(body(function))[:-1]
    if wanted := _leading_to_windows(ops):
        layouts = _Layouts(fixed_ops(function), wanted)
        for op in ops:
            layouts.visit(op)
        layouts.drop_unused_originals()


def _leading_to_windows(ops: list[ir.Operation]) -> set[ir.Operation]:
    """The ops whose result reaches a convolution or a pooling, with no reshape on the way."""
    found: set[ir.Operation] = set()
    for op in reversed(ops):
        view = structured(op)
        slides = view and view.inputs and any(len(index.loops) > 1 for index in view.maps[0])
        if slides or (op in found and (view or _is_by_dimension(op))):
            found.update(filter(None, map(defining_op, op.operands)))
    return found


class _Layouts:
    def __init__(self, fixed: set[ir.Operation], wanted: set[ir.Operation]) -> None:
        self._fixed, self._wanted = fixed, wanted
        self._moved: dict[ir.Value, Moved] = {}

    def visit(self, op: ir.Operation) -> None:
        if op in self._fixed:
            return
        view = structured(op)
        is_new = op in self._wanted and self._moved.keys().isdisjoint(op.operands)
        if view and is_new and (dimension := _moved_from_end(view)):
            self._moved[op.result] = Moved(view.inputs[0], dimension)
        elif view:
            if found := convolution(view):
                self._turn_padding(op.operands[0], found)
            if (loop := self._channel_loop(view, found, op in self._wanted)) is not None:
                with before(op):
                    self._replace(op, self._structured(view, loop, is_filtering=bool(found)))
        elif _is_by_dimension(op):
            known = [self._moved[value] for value in op.operands if value in self._moved]
            if known:
                with before(op):
                    self._replace(op, [self._by_dimension(op, known[0].dimension)])

    def drop_unused_originals(self) -> None:
        for value in reversed(self._moved):
            if not users(value):
                erase(owner_op(value))

    def _turn_padding(self, image: ir.Value, found: Convolution) -> None:
        """An image that is copied to be padded can as well be transposed by that copy."""
        pad, dimension = defining_op(image), found.channel_dimension
        is_plane = sum(size > 1 for size in found.window) > 1
        is_deep = (shape_of(image.type)[dimension] or 0) >= FEWEST_CHANNELS
        is_padded = pad is not None and pad.name == "tensor.pad" and _is_by_dimension(pad)
        if pad and is_padded and is_plane and is_deep and not _is_last(image, dimension):
            with before(pad):
                self._moved[image] = self._by_dimension(pad, dimension)

    def _channel_loop(
        self, view: Structured, found: Convolution | None, is_wanted: bool
    ) -> int | None:
        """None if the op stays as it is."""
        operands = zip(view.operands, view.maps, strict=True)
        indices = [it[self._moved[v].dimension] for v, it in operands if v in self._moved]
        if found and (indices or is_wanted):
            is_deep = (view.static_sizes()[found.filter_loop] or 0) >= FEWEST_CHANNELS
            return found.filter_loop if is_deep else None
        for lookup in self._lookups(view.op):
            index = lookup.operands[1 + self._moved[lookup.operands[0]].dimension]
            if maker := made_by(index, "linalg.index"):
                indices.append(loop_index(index_dimension(maker)))
        return next((it.loop for it in indices), None)

    def _lookups(self, op: ir.Operation) -> list[ir.Operation]:
        extracts = (inner for inner in walk(op) if inner.name == "tensor.extract")
        return [inner for inner in extracts if inner.operands[0] in self._moved]

    def _structured(self, view: Structured, loop: int, *, is_filtering: bool) -> list[Moved]:
        operands, maps = [], []
        for number, (value, results) in enumerate(zip(view.operands, view.maps, strict=True)):
            is_output = number >= len(view.inputs)
            dimension = _dimension_of(results, loop)
            if not is_output and value in self._moved:
                moved = self._moved[value]
            elif is_output or (defining_op(value) in self._fixed and not is_filtering):
                moved = self._turned(value, dimension)
            else:
                moved = Moved(value, len(results) - 1)
            operands.append(moved)
            maps.append(tuple(results[d] for d in _order(len(results), moved.dimension)))
        made = _in_memory_order(view, [moved.value for moved in operands], maps)
        for lookup in self._lookups(made):
            source, *indices = lookup.operands
            moved = self._moved[source]
            lookup.operands[0] = moved.value
            for place, dimension in enumerate(_order(len(indices), moved.dimension), 1):
                lookup.operands[place] = indices[dimension]
        outputs = operands[len(view.inputs) :]
        return [Moved(new, old.dimension) for new, old in zip(made.results, outputs, strict=True)]

    def _by_dimension(self, op: ir.Operation, dimension: int) -> Moved:
        shape = ir.ShapedType(op.result.type).shape
        order, attributes = _order(len(shape), dimension), attributes_of(op)
        for name in BY_DIMENSION[op.name]:
            attributes[name] = build.static_array([integers(op, name)[d] for d in order])
        if op.name == "tensor.concat":
            along = order.index(ir.IntegerAttr(attributes["dim"]).value)
            attributes["dim"] = build.integer_attribute(along)
        operands = [self._transposed(value, dimension) for value in op.operands]
        type_ = ir.RankedTensorType.get([shape[d] for d in order], element_type(op.result.type))
        made = create(op.name, operands, [type_], len(op.regions), **attributes)
        if op.name == "tensor.pad":
            twin = op.clone().operation
            body(twin).append_to(made.regions[0])
            erase(twin)
        return Moved(made.result, dimension)

    def _turned(self, value: ir.Value, dimension: int) -> Moved:
        if _is_last(value, dimension):
            return Moved(value, len(shape_of(value.type)) - 1)
        return Moved(self._transposed(value, dimension), dimension)

    def _transposed(self, value: ir.Value, dimension: int) -> ir.Value:
        if value in self._moved and self._moved[value].dimension == dimension:
            return self._moved[value].value
        maker, sizes = defining_op(value), storage.sizes_of(value)
        order = _order(len(sizes), dimension)
        blank = storage.empty([sizes[d] for d in order], element_type(value.type))
        if maker and maker.name == "tensor.empty":
            return blank
        if maker and maker.name == "linalg.fill":
            return make_fill(maker.operands[0], blank).result
        if maker and role_of(maker) is Role.REPEATED and (view := structured(maker)):
            maps = [view.maps[0], tuple(view.maps[1][d] for d in order)]
            return _in_memory_order(view, [view.inputs[0], blank], maps).result
        return make_copy(value, blank, projection(map(order.index, range(len(order))))).result

    def _replace(self, op: ir.Operation, results: list[Moved]) -> None:
        values = []
        for old, moved in zip(op.results, results, strict=True):
            values.append(moved.value)
            order = _order(len(shape_of(old.type)), moved.dimension)
            if order != sorted(order):
                values[-1] = make_copy(
                    moved.value, storage.empty_like(old), projection(order)
                ).result
                self._moved[values[-1]] = moved
        if maker := defining_op(results[0].value):
            maker.attributes[CHANNELS_FROM] = build.integer_attribute(results[0].dimension)
        replace(op, values)


def _moved_from_end(view: Structured) -> int | None:
    """Where a transposition of the program's own puts the last dimension, if it moves no other."""
    if role_of(view.op) is not Role.MOVE or any(it.loop is None for it in view.maps[1]):
        return None
    places = [view.maps[1].index(it) if it in view.maps[1] else -1 for it in view.maps[0]]
    is_moved = bool(places) and places == _order(len(view.maps[1]), places[-1]) != sorted(places)
    return places[-1] if is_moved else None


def _in_memory_order(view: Structured, operands: list[ir.Value], maps: list[Map]) -> ir.Operation:
    """A generic whose loops follow the first output through memory, and then the first input."""
    indices = [*maps[len(view.inputs)], *maps[0]]
    loops = [loop for index in indices for loop in sorted(index.loops)]
    order = list(dict.fromkeys([*loops, *view.loops] if is_reorderable(view) else view.loops))
    return generic_like(view, operands, maps, order)


def _is_by_dimension(op: ir.Operation) -> bool:
    if op.name not in BY_DIMENSION or not all(map(is_tensor, op.operands)):
        return False
    uses_indices = op.name == "tensor.pad" and any(map(users, body(op).arguments))
    ranks = {len(shape_of(value.type)) for value in (*op.operands, op.result)}
    return len(ranks) == 1 and not uses_indices


def _dimension_of(results: Map, loop: int) -> int:
    return next((d for d, index in enumerate(results) if index.loop == loop), len(results) - 1)


def _is_last(value: ir.Value, dimension: int) -> bool:
    """As good as last, that is, in memory."""
    return not is_tensor(value) or all(size == 1 for size in shape_of(value.type)[dimension + 1 :])


def _order(rank: int, dimension: int) -> list[int]:
    return sorted(range(rank), key=lambda d: d == dimension)
