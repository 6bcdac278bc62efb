"""Moves a transposition past a scaling, to the products that can read through it at no cost."""

from iree.compiler import ir

from tilewright.graph.nodes import RESHAPES, Role, role_of
from tilewright.ir import storage
from tilewright.ir.affine import projection
from tilewright.ir.edit import before, body, defining_op, erase, operations, replace, users
from tilewright.ir.structured import Structured, body_of, make_generic, structured
from tilewright.ir.types import element_type


def transpose_after_scaling(function: ir.Operation) -> None:
    for op in operations(body(function)):
        view = structured(op) if role_of(op) is Role.ELEMENTWISE else None
        if view and (found := _transposed_input(view)) and _feeds_only_products(op):
            _swap(view, *found)


def _transposed_input(view: Structured) -> tuple[int, Structured] | None:
    """If the op's other inputs are the same for all its elements."""
    varying = [number for number in range(len(view.inputs)) if view.loops_of(number)]
    if len(varying) != 1 or len(view.outputs) != 1 or view.index_ops() or view.is_read(-1):
        return None
    (number,), each = varying, projection(view.loops)
    maker = defining_op(view.inputs[number])
    if view.maps[number] != each or view.maps[-1] != each or maker is None:
        return None
    moving = structured(maker) if role_of(maker) is Role.MOVE else None
    is_plain = moving is not None and moving.has_plain_indices
    return (number, moving) if moving and is_plain and len(users(maker.result)) == 1 else None


def _feeds_only_products(op: ir.Operation) -> bool:
    return all(
        _feeds_only_products(user) if user.name in RESHAPES else role_of(user) is Role.PRODUCT
        for user in users(op.result)
    )


def _swap(view: Structured, number: int, moving: Structured) -> None:
    inputs, element = list(view.inputs), element_type(view.op.result.type)
    inputs[number] = source = moving.inputs[0]
    with before(view.op):
        blank = storage.empty(storage.sizes_of(source), element)
        scaled = make_generic(inputs, [blank], view.maps, view.loop_count, [], body_of(view))
        blank = storage.empty_like(view.op.result)
        moved = make_generic(
            [scaled.result], [blank], moving.maps, moving.loop_count, [], lambda it: it[:1]
        )
    replace(view.op, [moved.result])
    erase(moving.op)
