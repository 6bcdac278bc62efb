"""`materialize_in_destination` into a tensor that stands for a writable memref.

The op promises that its data lands in that memref. A tensor is a snapshot here, so the op is
given the memref itself.
"""

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.analysis import flow
from tilewright.ir.bufferization.boundary import TO_TENSOR
from tilewright.ir.bufferization.separation import destination_of
from tilewright.ir.edit import ancestors, attributes_of, before, create, defining_op, replace
from tilewright.ir.tags import error_at
from tilewright.ir.traits import TENSOR_RESHAPES
from tilewright.ir.types import is_tensor
from tilewright.ir.views import kept_dimensions, slice_of

MATERIALIZE = "bufferization.materialize_in_destination"
RESHAPES = TENSOR_RESHAPES | {"tensor.reshape"}
HINT = "materialize in the memref itself: `... in writable %memref`"

# The results of the ops that make a view, from the first to the last.
Views = tuple[ir.Value, ...]


def write_to_memref(op: ir.Operation) -> None:
    source, target = op.operands
    if not is_tensor(target) or (place := _place_of(op)) is None:
        return
    buffer, views = place
    with before(op):
        for view in views:
            buffer = _view_like(ir.OpResult(view).owner.operation, buffer, op)
        shaped = ir.RankedTensorType.get(
            ir.ShapedType(buffer.type).shape, ir.ShapedType(buffer.type).element_type
        )
        create(MATERIALIZE, [storage.cast(source, shaped), buffer], writable=ir.UnitAttr.get())
        result = storage.cast(source, op.result.type)
    replace(op, [result])


def _place_of(op: ir.Operation) -> tuple[ir.Value, Views] | None:
    """None if the destination is a tensor of its own."""
    pending: list[tuple[ir.Value, Views]] = [(op.operands[1], ())]
    seen: dict[ir.Value, Views] = {}
    places: set[tuple[ir.Value, Views] | None] = set()
    varies = False
    while pending:
        tensor, views = pending.pop()
        if tensor in seen:
            varies |= seen[tensor] != views
            continue
        seen[tensor] = views
        maker = defining_op(tensor)
        if maker and maker.name == TO_TENSOR and "writable" in maker.attributes:
            places.add((maker.operands[0], views))
        elif maker and maker.name in (*RESHAPES, "tensor.extract_slice"):
            pending.append((maker.operands[0], (tensor, *views)))
        elif earlier := _updated(tensor):
            pending += [(value, views) for value in earlier]
        else:
            places.add(None)
    if places <= {None}:
        return None
    place = places.pop()
    if varies or places or place is None or not _are_in_sight([place[0], *place[1]], op):
        raise error_at(op, f"which memref this op must write to depends on a branch\n{HINT}")
    return place


def _updated(tensor: ir.Value) -> list[ir.Value] | None:
    """The tensors whose buffer this one takes over."""
    if (choices := flow.choices(tensor)) or (maker := defining_op(tensor)) is None:
        return choices
    if maker.name == "tensor.cast":
        return [maker.operands[0]]
    if maker.name in (MATERIALIZE, "linalg.softmax", "linalg.pack", "linalg.unpack"):
        return [maker.operands[1]]
    target = destination_of(ir.OpResult(tensor), maker)
    return [target] if target else None


def _are_in_sight(values: list[ir.Value], op: ir.Operation) -> bool:
    regions = [around.block.region for around in (op, *ancestors(op)) if around.parent]
    owners = (value.owner for value in values)
    blocks = (owner if isinstance(owner, ir.Block) else owner.operation.block for owner in owners)
    return all(block.region in regions for block in blocks)


def _view_like(view: ir.Operation, buffer: ir.Value, op: ir.Operation) -> ir.Value:
    if view.name not in RESHAPES:
        part = slice_of(view)
        steps = [step for step in part.strides if isinstance(step, int)]
        if len(steps) == len(part.strides):
            kept = kept_dimensions(view)
            dropped = [d for d in range(len(steps)) if d not in kept]
            return build.subview(buffer, part.offsets, part.sizes, steps, dropped)
    elif view.name != "tensor.reshape" and buffer.type == storage.dense_type(view.operands[0].type):
        name, sizes = view.name.replace("tensor", "memref"), list(view.operands)[1:]
        type_ = storage.dense_type(view.result.type)
        return create(name, [buffer, *sizes], [type_], 0, **attributes_of(view)).result
    raise error_at(op, f"this op cannot write to a memref through that `{view.name}`\n{HINT}")
