"""Buffers whose contents are the same in every call of a kernel."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir.analysis.backing import root
from tilewright.ir.edit import is_defined_inside, made_by, owner_op
from tilewright.ir.traits import LOOPS

# On an argument of a kernel that was cut from a larger program, or on a buffer made from such.
CONSTANT_ARGUMENT = "tilewright.constant"


def is_constant_buffer(buffer: ir.Value) -> bool:
    source = root(buffer)
    if maker := made_by(source, "bufferization.to_buffer"):
        source = maker.operands[0]
    owner = owner_op(source)
    if owner.name != "func.func" or "arg_attrs" not in owner.attributes:
        return CONSTANT_ARGUMENT in owner.attributes
    marks = ir.ArrayAttr(owner.attributes["arg_attrs"])[ir.BlockArgument(source).arg_number]
    return CONSTANT_ARGUMENT in ir.DictAttr(marks)


def mark_constant(allocated: ir.Value) -> None:
    owner_op(allocated).attributes[CONSTANT_ARGUMENT] = ir.UnitAttr.get()


def outside_of_loops(op: ir.Operation, buffers: Sequence[ir.Value]) -> ir.Operation:
    """The op, or the outermost loop around it before which work on these buffers can be done."""
    while (loop := op.parent) is not None and loop.name in LOOPS:
        if any(is_defined_inside(it, loop) or not is_constant_buffer(it) for it in buffers):
            break
        op = loop
    return op
