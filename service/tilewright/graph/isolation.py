"""One kernel of a program as a program of its own, with the weights of its first call."""

from iree.compiler import ir

from tilewright.graph.extraction import make_function
from tilewright.graph.nodes import with_makers
from tilewright.graph.plan import Call
from tilewright.ir.edit import body, operations
from tilewright.ir.naming import nameable_ops, names_by_origin, unique_names
from tilewright.ir.tags import Origin, position, set_origin


def name_alone(kernel: str) -> str:
    return f"{kernel}_alone"


def isolate(call: Call) -> ir.Module:
    pairs = zip(call.values, call.inputs, strict=True)
    takes_any_weights = call.is_fixed and not call.narrows
    arguments = [value for value, tensor in pairs if takes_any_weights or not tensor.is_fixed]
    needed, own = (with_makers([call.last], given) for given in (arguments, call.values))
    ops = [op.operation for op in call.last.block.operations if op.operation in needed]
    with call.last.context, ir.Location.unknown():
        module = ir.Module.create()
        function = make_function(
            module, name_alone(call.kernel.name), ops, dict.fromkeys(arguments, False), call.last
        )
        copies = zip(ops, operations(body(function)), strict=False)
        _name_apart(function, [copy for op, copy in copies if op in own])
    return module


def _name_apart(function: ir.Operation, own: list[ir.Operation]) -> None:
    """The kernel's `own` ops are named as in the whole program; the work on weights gives way."""
    names = unique_names(names_by_origin(op for each in own for op in nameable_ops(each)))
    others = [op for op in nameable_ops(function) if op not in names]
    for op, found in (names | unique_names(names_by_origin(others), names)).items():
        set_origin(op, Origin(op.name, tuple(found), position(op)[0]))
