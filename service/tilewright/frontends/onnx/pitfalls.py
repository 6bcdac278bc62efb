"""Nodes that the passes would lower to something wrong, or not at all.

Each is replaced by the standard's own definition of the op if there is one, and else refused.
"""

from collections.abc import Callable

import onnx

from tilewright.frontends.onnx.nodes import Node

# The passes ignore the attributes that later opsets have added.
NEWEST_OPSET = 22
# These concern only 8-bit floats.
HARMLESS = ("round_mode",)


def _is_default(node: Node, attribute: onnx.defs.OpSchema.Attribute) -> bool:
    default = onnx.helper.get_attribute_value(attribute.default_value)
    return bool(node.attributes[attribute.name] == default)


def _always(_: Node) -> bool:
    return True


def _is_dilated_and_padded(node: Node) -> bool:
    is_padded = node.attributes.get("ceil_mode") or any(node.attributes.get("pads", []))
    return bool(is_padded) and max(node.attributes.get("dilations", [1])) > 1


def _has_another_size(node: Node) -> bool:
    return "output_shape" in node.attributes and not any(node.attributes.get("output_padding", []))


# By op: what is not supported, and how to tell.
PITFALLS: dict[str, tuple[str, Callable[[Node], bool]]] = {
    "Attention": ("this form", _always),
    "AveragePool": ("padding or `ceil_mode` with dilations", _is_dilated_and_padded),
    "ConvTranspose": ("`output_shape`", _has_another_size),
    "Det": ("a determinant", _always),
    "Gelu": ("`tanh`", lambda node: node.attributes.get("approximate") == b"tanh"),
    "GridSample": ("sampling on a grid", _always),
    "HammingWindow": ("this form", _always),
    "LSTM": ("a peephole", lambda node: bool(node.input(7))),
    "MeanVarianceNormalization": ("this form", _always),
    "Scan": ("a scan over a graph", _always),
    "SoftmaxCrossEntropyLoss": ("this form", _always),
    "ScatterElements": ("the mean", lambda node: node.attributes.get("reduction") == b"mean"),
}


def pitfall(node: Node) -> str | None:
    if onnx.defs.has(node.proto.op_type, NEWEST_OPSET):
        known = onnx.defs.get_schema(node.proto.op_type, NEWEST_OPSET).attributes
        for name, attribute in onnx.defs.get_schema(node.proto.op_type).attributes.items():
            is_given = name not in known and name in node.attributes
            if is_given and name not in HARMLESS and not _is_default(node, attribute):
                return f"`{name}` is not supported"
    what, applies = PITFALLS.get(node.proto.op_type, ("", lambda _: False))
    return f"{what} is not supported" if applies(node) else None
