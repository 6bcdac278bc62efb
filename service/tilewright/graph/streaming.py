"""Factors that a matmul of few rows should make in registers, since it waits for memory."""

from iree.compiler import ir

from tilewright.ir.body import is_cheap, is_passthrough, is_streamed
from tilewright.ir.edit import defining_op
from tilewright.ir.ops.attention import source_of
from tilewright.ir.structured import Structured, structured
from tilewright.ir.traits import TENSOR_RESHAPES
from tilewright.ir.types import element_bytes, element_count


def is_cheaper_unstored(op: ir.Operation, *, is_weight: bool) -> bool:
    """For an elementwise op. Work on a weight is done once, unless that would widen it."""
    view = structured(op)
    if view is None or len(view.outputs) != 1 or not _reaches_streamed_factor(op.result):
        return False
    return _widens(view) if is_weight else is_cheap(view) and len(_whole_inputs(view)) == 1


def _reaches_streamed_factor(value: ir.Value) -> bool:
    use, *others = value.uses
    user = use.owner.operation
    if others or len(user.results) != 1:
        return False
    if (view := structured(user)) and view.carried_loops:
        return is_streamed(view, use.operand_number)
    is_light = user.name in TENSOR_RESHAPES or (view is not None and is_cheap(view))
    return (
        is_light
        and element_count(user.result) == element_count(value)
        and _reaches_streamed_factor(user.result)
    )


def _widens(view: Structured) -> bool:
    """By itself, or through the ops before it."""
    if len(inputs := _whole_inputs(view)) != 1 or view.carried_loops or not is_cheap(view):
        return False
    if element_bytes(inputs[0].type) < element_bytes(view.outputs[0].type):
        return True
    earlier = _maker(inputs[0])
    return earlier is not None and _widens(earlier)


def _whole_inputs(view: Structured) -> list[ir.Value]:
    count = element_count(view.outputs[0])
    return [it for it in view.inputs if element_count(it) == count and not _is_broadcast(it)]


def _is_broadcast(value: ir.Value) -> bool:
    view = _maker(value)
    return (
        view is not None
        and is_passthrough(view)
        and element_count(view.inputs[0]) < element_count(value)
    )


def _maker(value: ir.Value) -> Structured | None:
    return structured(op) if (op := defining_op(source_of(value))) else None
