"""The passes compute most ops on uint8 as if it had a sign, so they get them on int32."""

import torch
from torch.fx import Graph, Node

aten = torch.ops.aten
# They look at the type itself.
EXEMPT = (aten._to_copy.default, aten.view.dtype)


def widen_bytes(graph: Graph) -> None:
    for node in [node for node in graph.nodes if node.op == "call_function"]:
        inputs = list(filter(_is_bytes, node.all_input_nodes))
        is_cast = node.target is aten._to_copy.default
        if is_cast and _is_bytes(node) and node.args[0].meta["val"].is_floating_point():
            inputs = [node.args[0]]
        elif node.target in EXEMPT or not isinstance(node.meta.get("val"), torch.Tensor):
            continue
        with graph.inserting_before(node):
            for narrow in inputs:
                node.replace_input_with(narrow, _cast(graph, narrow, torch.int32, node))
        if inputs and _is_bytes(node) and not is_cast and "dtype" not in node.kwargs:
            _narrow_again(graph, node)


def _narrow_again(graph: Graph, node: Node) -> None:
    with graph.inserting_after(node):
        narrow = _cast(graph, node, torch.uint8, node)
    node.replace_all_uses_with(narrow, lambda user: user is not narrow)
    node.meta.pop("tensor_meta", None)
    node.meta["val"] = node.meta["val"].to(torch.int32)


def _is_bytes(node: Node) -> bool:
    return getattr(node.meta.get("val"), "dtype", None) is torch.uint8


def _cast(graph: Graph, value: Node, dtype: torch.dtype, user: Node) -> Node:
    cast = graph.call_function(aten._to_copy.default, (value,), {"dtype": dtype})
    cast.meta["val"] = value.meta["val"].to(dtype)
    cast.meta["nn_module_stack"] = user.meta.get("nn_module_stack", {})
    return cast
