"""Turns a lowered function's last arguments back into weights, and prints it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from iree.compiler import ir

from tilewright.frontends.importing.lowering import node_of
from tilewright.frontends.importing.softmax import restore_softmaxes
from tilewright.frontends.program import NAME_ATTRIBUTE
from tilewright.ir.constants import new_resource
from tilewright.ir.declared import TYPE_ATTRIBUTE
from tilewright.ir.edit import arguments_of, attributes_of, body, functions, operations, users, walk
from tilewright.ir.entry import function_type

ENTRY = "forward"
ALIAS = re.compile(r"^(#loc\d*) = (loc\(.*\))\n", re.MULTILINE)
USE = re.compile(r" loc\((#loc\d*|unknown)\)")


class Port(NamedTuple):
    """An input or an output of a model."""

    name: str
    # Its element type, if the function has another in its place.
    declared: str | None = None


def finish(
    module: ir.Module, inputs: Sequence[Port], weights: Sequence[str], outputs: Sequence[Port]
) -> str:
    """The function takes the inputs, then the weights. The passes never saw the latter's data."""
    (function,) = functions(module)
    with module.context, ir.Location.unknown():
        _name_weights(function, len(inputs), weights)
        results = function_type(function).results
        signature = ir.FunctionType.get(list(body(function).arguments.types), results)
        for op in (module.operation, function):
            for name in attributes_of(op):
                del op.attributes[name]
        function.attributes["sym_name"] = ir.StringAttr.get(ENTRY)
        function.attributes["function_type"] = ir.TypeAttr.get(signature)
        function.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(_attributes, inputs)))
        function.attributes["res_attrs"] = ir.ArrayAttr.get(list(map(_attributes, outputs)))
        restore_softmaxes(function)
        _simplify_locations(module, function)
        text = str(module.operation.get_asm(enable_debug_info=True))
    # Only a name can hold this, and reading would take it for a parameter.
    return _with_locations_inline(text).replace("${", "\\24{")


def _name_weights(function: ir.Operation, first: int, names: Sequence[str]) -> None:
    block = body(function)
    for position, name in reversed(list(enumerate(names, first))):
        argument = block.arguments[position]
        if users(argument):
            constant = ir.Operation.create(
                "arith.constant",
                [argument.type],
                attributes={"value": new_resource(name, argument.type)},
                ip=ir.InsertionPoint.at_block_begin(block),
            )
            argument.replace_all_uses_with(constant.result)
        block.erase_argument(position)


def _attributes(port: Port) -> ir.Attribute:
    attributes: dict[str, ir.Attribute] = {NAME_ATTRIBUTE: ir.StringAttr.get(port.name)}
    if port.declared:
        attributes[TYPE_ATTRIBUTE] = ir.Attribute.parse(port.declared)
    return ir.DictAttr.get(attributes)


def _simplify_locations(module: ir.Module, function: ir.Operation) -> None:
    """Each op of the function keeps its node's name, and nothing else has a location."""
    nodes = [(op, node_of(op.location)) for op in operations(body(function))]
    unknown = ir.Location.unknown()
    for op in walk(module.operation):
        op.location = unknown
        for argument in arguments_of(op):
            argument.set_location(unknown)
    for op, node in nodes:
        if node and op.name not in ("arith.constant", "tensor.empty"):
            op.location = ir.Location.name(node)


def _with_locations_inline(text: str) -> str:
    aliases = {found[1]: found[2] for found in ALIAS.finditer(text) if found[2] != "loc(unknown)"}
    return USE.sub(
        lambda use: f" {aliases[use[1]]}" if use[1] in aliases else "", ALIAS.sub("", text)
    )
