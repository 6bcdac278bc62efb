"""Gives values to the sizes that a program was exported with as dynamic."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch.export import ExportedProgram

from tilewright.errors import InputError
from tilewright.frontends.importing import size_parameter
from tilewright.frontends.torch.signature import user_inputs

# By an input's position and one of its dimensions.
Bound = dict[tuple[int, int], int]


def bind(program: ExportedProgram, params: Mapping[str, object]) -> tuple[Bound, set[str]]:
    """Also returns the names of all sizes, bound or not.

    A size is `INPUT_DIMENSION`, or the name of its `Dim` where the program still knows that.
    """
    nodes = {node.name: node for node in program.graph.nodes}
    bound: Bound = {}
    names: set[str] = set()
    values: dict[Any, Any] = {}
    for position, name in enumerate(user_inputs(program)):
        for dimension, size in enumerate(nodes[name].meta["val"].shape):
            if not isinstance(size, torch.SymInt):
                continue
            own = {f"{name}_{dimension}", *_given_names(size)}
            names |= own
            for key in sorted(own & params.keys()):
                value = bound[position, dimension] = size_parameter(key, params[key])
                _check(program, key, size.node.expr, value, values)
    return bound, names


def _given_names(size: torch.SymInt) -> list[str]:
    shapes = size.node.shape_env
    sources = shapes.var_to_sources.get(size.node.expr, [])
    names = (shapes.source_name_to_debug_name.get(source.name) for source in sources)
    return [name for name in names if name]


def _check(
    program: ExportedProgram, key: str, size: Any, value: int, values: dict[Any, Any]
) -> None:
    """`values` gets what this one tells of a symbol, with the parameter that tells it."""
    stated = f"parameter `{key}` is `{value}`"
    if (solution := _solved(size, value)) is None:
        raise InputError.at("request", f"{stated}, and that size is {size}\ngive one that fits")
    symbol, number = solution
    earlier, other = values.setdefault(symbol, (number, key))
    if earlier != number:
        cause = f"{stated}, which does not fit `{other}`: the model ties the two sizes"
        raise InputError.at("request", f"{cause}\ngive one of them")
    limits = program.range_constraints.get(symbol)
    # Export states a lower limit of 2 for sizes that may well be 0 or 1.
    if limits is not None and (number > limits.upper or number < limits.lower > 2):
        most = math.inf if limits.upper > 2**62 else size.subs(symbol, limits.upper)
        cause = (
            f"{stated}, and the model was exported for {size.subs(symbol, limits.lower)} to {most}"
        )
        raise InputError.at("request", f"{cause}\nexport it with a wider `Dim`")


def _solved(size: Any, value: int) -> tuple[Any, int] | None:
    """A size is a multiple of one symbol, plus a number."""
    if len(size.free_symbols) != 1:
        return None
    (symbol,) = size.free_symbols
    offset = int(size.subs(symbol, 0))
    number, rest = divmod(value - offset, int(size.subs(symbol, 1)) - offset)
    return None if rest else (symbol, number)


def substitute(graph: torch.fx.Graph, bound: Bound) -> None:
    """In a graph whose first nodes are the inputs."""
    nodes = list(graph.nodes)
    solutions = (
        _solved(nodes[n].meta["val"].shape[d].node.expr, it) for (n, d), it in bound.items()
    )
    values = dict(filter(None, solutions))

    def known(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(known, value))
        if isinstance(value, torch.Tensor):
            with value.fake_mode:
                return torch.empty(list(map(known, value.shape)), dtype=value.dtype)
        if isinstance(value, torch.SymInt) and value.node.expr.free_symbols <= values.keys():
            return int(value.node.expr.subs(values))
        if isinstance(value, torch.SymFloat) and value.node.expr.free_symbols <= values.keys():
            return float(value.node.expr.subs(values))
        return value

    for node in nodes if values else ():
        node.meta.pop("tensor_meta", None)
        node.meta["val"] = value = known(node.meta.get("val"))
        for user in list(node.users) if type(value) in (int, float) else ():
            user.args, user.kwargs = torch.fx.map_arg(
                (user.args, user.kwargs), lambda it, old=node, new=value: new if it is old else it
            )
    graph.eliminate_dead_code()
