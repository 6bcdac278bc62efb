"""Tile sizes that ops carry as an attribute, so that a group of them can be fused later."""

from collections.abc import Iterator

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.body import is_product
from tilewright.ir.build import integer_attribute
from tilewright.ir.edit import ancestors, defining_op, integers, users, walk
from tilewright.ir.structured import require_structured, structured
from tilewright.ir.tags import describe
from tilewright.ir.types import shape_of
from tilewright.schedule.scripts.extensions.call import Call, Found, integer_list

SIZES, BOUNDARY = "transform_ext.tile_sizes", "transform_ext.fusion_boundary"
DEFAULT_SIZE = 32
# An op next to another one, and the value between them.
Neighbours = Iterator[tuple[ir.Operation, ir.Value]]


def assign(call: Call) -> Found:
    """Sizes that an op has already are kept."""
    size = call.number(DEFAULT_SIZE)
    if size < 1:
        raise Refusal(f"the tile size is {size}", "give a positive one")
    for op in call.targets:
        if SIZES in op.attributes:
            continue
        if sizes := _own_sizes(op, size):
            op.attributes[SIZES] = ir.DenseI64ArrayAttr.get(sizes)
        else:
            call.remarks.append(f"it has no sizes for {describe(op)}")
    return [op for op in call.targets if SIZES in op.attributes]


def _own_sizes(op: ir.Operation, size: int) -> list[int]:
    """The result's last two dimensions get the size, unless they are shorter. The others get 1."""
    if op.name == "linalg.pack":
        return [1] * len(shape_of(op.operands[0].type))
    if op.name == "linalg.unpack":
        pairs = zip(integers(op, "inner_dims_pos"), integers(op, "static_inner_tiles"), strict=True)
        tiles = dict(pairs)
        return [tiles.get(d, 1) for d in range(len(shape_of(op.operands[1].type)))]
    if (view := structured(op)) is None or len(view.outputs) != 1:
        return []
    dimensions = zip(view.maps[-1], shape_of(view.outputs[0].type), strict=True)
    parallel = [(index.loop, extent) for index, extent in dimensions if index.loop is not None]
    sizes = {loop: 1 for loop, _ in parallel}
    for loop, extent in parallel[-2:]:
        sizes[loop] = size if extent is None or extent >= size else 0
    return [sizes.get(loop, 0) for loop in view.loops] if sizes else []


def propagate(call: Call) -> Found:
    """To consumers first, so that an op between two products goes with the one before it."""
    reached = [op for op in call.targets if SIZES in op.attributes]
    for neighbours in (_consumers, _producers):
        for op in reached:  # It grows.
            reached += [other for other, value in neighbours(op) if _hand_on(op, other, value)]
    return reached


def _hand_on(op: ir.Operation, other: ir.Operation, shared: ir.Value) -> bool:
    if SIZES in other.attributes:
        if not _agree(op, other, shared):
            consumer = op if defining_op(shared) == other else other
            consumer.attributes[BOUNDARY] = ir.UnitAttr.get()
        return False
    view = structured(other)
    if view is None or _is_barrier(other) or len(other.results) != 1:
        return False
    tiles = dict(zip(_loops_along(other, shared), _tiles_of(op, shared), strict=False))
    parallel = {index.loop for index in view.maps[-1]}
    sizes = [tiles.get(loop, 0) if loop in parallel else 0 for loop in view.loops]
    if any(sizes):
        other.attributes[SIZES] = ir.DenseI64ArrayAttr.get(sizes)
    return any(sizes)


def fusion_roots(call: Call) -> Found:
    """The last op of each group, in the program's order."""
    roots = [op for op in call.targets if SIZES in op.attributes and _is_root(op)]
    return [op for op in walk([*ancestors(roots[0])][-1]) if op in roots] if roots else []


def _is_root(op: ir.Operation) -> bool:
    consumers = [(other, value) for other, value in _consumers(op) if SIZES in other.attributes]
    for other, value in consumers:
        if not _is_barrier(other) and BOUNDARY not in other.attributes and _agree(op, other, value):
            return False
    earlier = [op]
    for each in earlier:  # It grows.
        sized = (other for other, _ in _producers(each) if SIZES in other.attributes)
        earlier += [other for other in sized if other not in earlier]
    # What only prepares a barrier's operand is fused with that barrier.
    return any(map(_is_barrier, earlier)) or not any(_is_barrier(it) for it, _ in consumers)


def as_params(call: Call) -> Found:
    return [integer_attribute(size) for size in _sizes(call.only_target())]


def leading_ones(call: Call) -> Found:
    return [integer_attribute(1)] * (require_structured(call.only_target()).loop_count - 1)


def clear(op: ir.Operation, call: Call) -> ir.Operation:
    for inner in walk(op):
        for name in (SIZES, BOUNDARY):
            if name in inner.attributes:
                del inner.attributes[name]
    return op


def _sizes(op: ir.Operation) -> list[int]:
    return integer_list(op.attributes[SIZES]) if SIZES in op.attributes else []


def _is_barrier(op: ir.Operation) -> bool:
    """Such an op keeps its own sizes, and is in a group with no other one."""
    view = structured(op)
    return is_product(view) if view else op.name in ("linalg.pack", "linalg.unpack")


def _consumers(op: ir.Operation) -> Neighbours:
    return ((user, result) for result in op.results for user in users(result))


def _producers(op: ir.Operation) -> Neighbours:
    return ((maker, value) for value in op.operands if (maker := defining_op(value)) is not None)


def _loops_along(op: ir.Operation, value: ir.Value) -> list[int | None]:
    """For each dimension of an operand or a result."""
    if (view := structured(op)) is None:
        return []
    maps = [*view.maps, *view.output_maps]
    return [index.loop for index in maps[[*view.operands, *op.results].index(value)]]


def _tiles_of(op: ir.Operation, value: ir.Value) -> list[int]:
    sizes = dict(enumerate(_sizes(op)))
    return [0 if loop is None else sizes.get(loop, 0) for loop in _loops_along(op, value)]


def _agree(op: ir.Operation, other: ir.Operation, shared: ir.Value) -> bool:
    pairs = zip(_tiles_of(op, shared), _tiles_of(other, shared), strict=False)
    return all(left == right or not (left and right) for left, right in pairs)
