"""Puts a softmax together again that the passes took apart, since it is faster as a whole."""

import math

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Map
from tilewright.ir.context import run_passes
from tilewright.ir.edit import (
    before,
    behind,
    body,
    create,
    defining_op,
    literal_of,
    made_by,
    operations,
    replace,
    users,
)
from tilewright.ir.structured import Structured, structured
from tilewright.ir.traits import TENSOR_RESHAPES
from tilewright.ir.types import element_type, shape_of


def restore_softmaxes(function: ir.Operation) -> None:
    found = [(op, parts) for op in operations(body(function)) if (parts := _as_softmax(op))]
    for op, (exponent, axis) in found:
        with before(op):
            operands = [exponent.operands[0], op.operands[len(op.operands) - 1]]
            dimension = build.integer_attribute(axis)
            whole = create("linalg.softmax", operands, [op.result.type], dimension=dimension)
        replace(op, [whole.result])
    if found:
        run_passes(function, "canonicalize")


def _as_softmax(op: ir.Operation) -> tuple[ir.Operation, int] | None:
    """The subtraction that it starts with, and the axis."""
    quotient = _each(op, "arith.divf")
    power = quotient and _each(defining_op(quotient.inputs[0]), "math.exp")
    shifted = power and _each(defining_op(power.inputs[0]), "arith.subf")
    if not (quotient and power and shifted) or len(users(power.op.result)) != 2:
        return None
    axis = _axis_of(quotient, "arith.addf", 0)
    is_wide = str(element_type(op.result.type)) in ("f32", "f64")
    if axis is None or not is_wide or axis != _axis_of(shifted, "arith.maximumf", -math.inf):
        return None
    return shifted.op, axis


def _each(op: ir.Operation | None, name: str) -> Structured | None:
    """The op, if it applies just that to each element of its first input."""
    view = structured(op) if op else None
    if view is None or len(view.outputs) != 1 or not view.inputs:
        return None
    only, *_ = inner = operations(view.body)
    is_plain = len(inner) == 2 and only.name == name and view.yielded == list(only.results)
    is_whole = _runs_through(view, 0, None) and _runs_through(view, len(view.inputs), None)
    is_alike = view.inputs[0].type == view.outputs[0].type
    takes_inputs = list(only.operands) == view.arguments[: len(view.inputs)]
    return view if is_plain and is_whole and is_alike and takes_inputs else None


def _axis_of(reader: Structured, combiner: str, start: float) -> int | None:
    """Along which the reader's first input was reduced to give its second."""
    value = behind(reader.inputs[1], TENSOR_RESHAPES)
    view = structured(maker) if (maker := defining_op(value)) else None
    if view is None or view.inputs != reader.inputs[:1] or len(view.reduction_loops) != 1:
        return None
    (axis,), output = view.reduction_loops, ir.OpResult(value).result_number
    update = made_by(view.yielded[output], combiner)
    terms = {view.arguments[0], view.arguments[1 + output]}
    is_reduction = update is not None and set(update.operands) == terms
    is_whole = _runs_through(view, 0, None) and view.loop_count == reader.loop_count
    is_by_rows = _runs_through(view, 1 + output, axis) and _runs_through(reader, 1, axis)
    is_started = _filler(view.outputs[output]) == start
    return axis if is_reduction and is_whole and is_by_rows and is_started else None


def _runs_through(view: Structured, operand: int, skipped: int | None) -> bool:
    """Whether the loops, but for one, go through the operand's elements in their order."""
    sizes, results = view.static_sizes(), view.maps[operand]
    indices: Map = tuple(
        index
        for index, size in zip(results, shape_of(view.operands[operand].type), strict=True)
        if size != 1
    )
    wanted = [loop for loop in view.loops if loop != skipped and sizes[loop] != 1]
    in_place = skipped is not None or all(it.loop in (d, None) for d, it in enumerate(results))
    return in_place and [index.loop for index in indices] == wanted


def _filler(tensor: ir.Value) -> float | None:
    fill = made_by(tensor, "linalg.fill")
    literal = literal_of(fill.operands[0]) if fill else None
    return None if literal is None else ir.FloatAttr(literal).value
