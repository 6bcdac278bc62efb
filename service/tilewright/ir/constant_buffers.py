"""Buffers whose contents are the same in every call of a kernel."""

from iree.compiler import ir

from tilewright.ir.analysis.origins import root
from tilewright.ir.edit import defining_op, owner_op

# On an argument of a kernel that was cut from a larger program.
CONSTANT_ARGUMENT = "tilewright.constant"


def is_constant_buffer(buffer: ir.Value) -> bool:
    source = root(buffer)
    if (maker := defining_op(source)) is not None and maker.name == "bufferization.to_buffer":
        source = maker.operands[0]
    function = owner_op(source)
    if function.name != "func.func" or "arg_attrs" not in function.attributes:
        return False
    marks = ir.ArrayAttr(function.attributes["arg_attrs"])[ir.BlockArgument(source).arg_number]
    return CONSTANT_ARGUMENT in ir.DictAttr(marks)
