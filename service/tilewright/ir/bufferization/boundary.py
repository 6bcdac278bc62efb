"""Where a bufferized function still has tensors: its arguments, its calls and its results."""

from iree.compiler import ir

from tilewright.ir import storage
from tilewright.ir.bufferization.copies import fresh_copy
from tilewright.ir.edit import (
    before,
    behind,
    create,
    defining_op,
    erase,
    made_by,
    replace,
    users,
    walk,
)
from tilewright.ir.tags import error_at
from tilewright.ir.traits import MEMREF_RESHAPES
from tilewright.ir.types import is_tensor

TO_BUFFER, TO_TENSOR = "bufferization.to_buffer", "bufferization.to_tensor"
# Views and conversions that show the whole of their operand.
WHOLE_VIEWS = MEMREF_RESHAPES | {TO_BUFFER, TO_TENSOR, "memref.cast"}


def touches_tensors(op: ir.Operation) -> bool:
    return any(map(is_tensor, op.operands)) or any(map(is_tensor, op.results))


def is_boundary(op: ir.Operation) -> bool:
    if op.name == "func.return":
        owners = [owner_of(value) for value in op.operands if is_tensor(value)]
        return all(owners) and len(set(owners)) == len(owners)
    if op.name == TO_BUFFER:
        return "read_only" in op.attributes
    if op.name == TO_TENSOR:
        return "restrict" in op.attributes and storage.is_dense(op.operands[0].type)
    # MLIR's canonicalizer makes these two out of their memref forms.
    if op.name in ("tensor.dim", "tensor.extract"):
        source = defining_op(op.operands[0])
        return source is None or source.name == "func.call"
    return op.name == "func.call"


def owner_of(value: ir.Value) -> ir.Value | None:
    """The new buffer or the call's result that the value shows all of."""
    value = behind(value, WHOLE_VIEWS)
    is_new = made_by(value, "memref.alloc") or (made_by(value, "func.call") and is_tensor(value))
    return value if is_new else None


def close_boundary(function: ir.Operation) -> list[ir.Value]:
    """Returns the buffers that the function owns from now on: new copies and calls' results."""
    owned: list[ir.Value] = []
    for op in walk(function):
        if op.name == TO_TENSOR:
            op.attributes["restrict"] = ir.UnitAttr.get()
            owned += _make_dense(op)
        elif op.name == "func.return":
            owned += _return_own_buffers(op)
    for op in [op for op in walk(function) if op.name == TO_TENSOR and not users(op.result)]:
        erase(op)
    _share_conversions(function)
    for op in walk(function):
        if op.name == "func.call":
            owned += [r for r in op.results if isinstance(r.type, ir.RankedTensorType)]
        elif touches_tensors(op) and not is_boundary(op):
            raise error_at(op, f"`{op.name}` cannot be put on buffers\nwrite this part on memrefs")
    return owned


def to_buffer(tensor: ir.Value) -> ir.Value:
    type_ = storage.dense_type(tensor.type)
    return create(TO_BUFFER, [tensor], [type_], read_only=ir.UnitAttr.get()).result


def _make_dense(conversion: ir.Operation) -> list[ir.Value]:
    """Whoever gets a tensor takes it to have the identity layout."""
    if storage.is_dense(conversion.operands[0].type) or not users(conversion.result):
        return []
    with before(conversion):
        copy = fresh_copy(conversion.operands[0])
        conversion.operands[0] = storage.cast(copy, storage.dense_type(conversion.result.type))
    return [copy]


def _return_own_buffers(last: ir.Operation) -> list[ir.Value]:
    copies = []
    taken: set[ir.Value | None] = {None}
    unit = ir.UnitAttr.get()
    for number, value in enumerate(last.operands):
        if not isinstance(value.type, ir.RankedTensorType):
            continue
        buffer = conversion.operands[0] if (conversion := made_by(value, TO_TENSOR)) else None
        with before(last):
            if (owner := owner_of(value)) in taken:
                copies.append(fresh_copy(buffer or to_buffer(value)))
                buffer = storage.cast(copies[-1], storage.dense_type(value.type))
            if buffer is not None:
                tensor = create(TO_TENSOR, [buffer], [value.type], restrict=unit, writable=unit)
                last.operands[number] = tensor.result
        taken.add(owner)
    return copies


def _share_conversions(function: ir.Operation) -> None:
    """MLIR converts a tensor once for each use, which would hide that the buffers are one."""
    first: dict[tuple[ir.Value, ir.Type, ir.Block], ir.Value] = {}
    for op in [op for op in walk(function) if op.name == TO_BUFFER]:
        op.attributes["read_only"] = ir.UnitAttr.get()
        known = first.setdefault((op.operands[0], op.result.type, op.block), op.result)
        if known != op.result:
            replace(op, [known])
