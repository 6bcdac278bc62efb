"""One kernel of a program as a program of its own, with the weights of its first call."""

from iree.compiler import ir

from tilewright.graph.nodes import read_values
from tilewright.graph.outlining import make_function
from tilewright.graph.plan import Call
from tilewright.ir.edit import defining_op


def name_alone(kernel: str) -> str:
    return f"{kernel}_alone"


def isolate(call: Call) -> ir.Module:
    pairs = zip(call.values, call.inputs, strict=True)
    arguments = [value for value, tensor in pairs if call.is_fixed or not tensor.is_fixed]
    needed, pending = {call.last}, [call.last]
    while pending:
        makers = (
            defining_op(value) for value in read_values(pending.pop()) if value not in arguments
        )
        new = {maker for maker in makers if maker is not None} - needed
        needed |= new
        pending += new
    ops = [op.operation for op in call.last.block.operations if op.operation in needed]
    with call.last.context, ir.Location.unknown():
        module = ir.Module.create()
        make_function(
            module, name_alone(call.kernel.name), ops, dict.fromkeys(arguments, False), call.last
        )
    return module
