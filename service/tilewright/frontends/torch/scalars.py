"""Puts arithmetic with dynamic sizes in the forms that the importer knows."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

aten = torch.ops.aten
_NAMES = ("add", "sub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge", "remainder")
WITH_A_SCALAR = {getattr(aten, name).Tensor: getattr(aten, name).Scalar for name in _NAMES} | {
    aten.div.Tensor_mode: aten.div.Scalar_mode
}


def respell(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.target in WITH_A_SCALAR and _is_symbolic(node.args[1]):
            node.target = WITH_A_SCALAR[node.target]
        elif node.target in FORMULAS and _is_symbolic(node):
            with graph.inserting_before(node):
                node.replace_all_uses_with(FORMULAS[node.target](*node.args))
            graph.erase_node(node)


def _value(operand: Any) -> Any:
    return operand.meta.get("val") if isinstance(operand, Node) else operand


def _is_symbolic(operand: Any) -> bool:
    return isinstance(_value(operand), torch.SymInt | torch.SymFloat)


def _apply(function: Callable[..., Any], *operands: Any, spelled: Any = None) -> Node:
    graph = next(it.graph for it in operands if isinstance(it, Node))
    node = graph.call_function(spelled or function, operands)
    node.meta["val"] = function(*map(_value, operands))
    return node


def _negative(number: Node) -> Node:
    return _apply(operator.mul, number, -1)


def _remainder(left: Any, right: Any) -> Node:
    """The importer's has the sign of the left number, where Python's has that of the right."""
    whole = _apply(operator.mul, _apply(operator.floordiv, left, right), right)
    return _apply(operator.sub, left, whole)


def _ceiling(number: Node) -> Node:
    return _apply(math.ceil, number, spelled=aten.ceil.float)


def _floor(number: Node) -> Node:
    return _negative(_ceiling(_negative(number)))


def _larger(left: Any, right: Any) -> Node:
    return _apply(torch.sym_max, left, right, spelled=torch.ops.prim.max.int)


def _smaller(left: Any, right: Any) -> Node:
    return _apply(torch.sym_min, left, right, spelled=torch.ops.prim.min.int)


def _truncated(number: Node) -> Node:
    return _apply(operator.add, _larger(_floor(number), 0), _smaller(_ceiling(number), 0))


FORMULAS: dict[Any, Callable[..., Node]] = {
    torch.sym_float: lambda number: _apply(operator.truediv, number, 1),
    operator.neg: _negative,
    operator.mod: _remainder,
    math.ceil: _ceiling,
    math.floor: _floor,
    math.trunc: _truncated,
    torch.sym_max: _larger,
    torch.sym_min: _smaller,
}
