"""Pools and convolutions."""

from collections.abc import Sequence

import numpy as np

from tilewright.frontends.onnx.nodes import Node, rewrites


def per_axis(node: Node, attribute: str, default: int = 1) -> list[int]:
    return list(node.attributes.get(attribute, [default] * (node.rank(node.input(0)) - 2)))


def explicit_pads(node: Node, window: Sequence[int]) -> list[int] | None:
    """All the first, then all the last. None if they depend on a dynamic size."""
    mode, shape = node.text("auto_pad", "NOTSET"), node.shape(node.input(0))[2:]
    if not mode.startswith("SAME"):
        return list(node.attributes.get("pads", [0] * 2 * len(shape)))
    if None in shape:
        return None
    sizes, strides = np.array(shape), per_axis(node, "strides")
    span = (np.array(window) - 1) * per_axis(node, "dilations") + 1
    total = np.maximum((sizes - 1) // strides * strides + span - sizes, 0)
    first = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return [*first.tolist(), *(total - first).tolist()]


@rewrites("AveragePool", "LpPool", "MaxPool")
def _with_explicit_padding(node: Node) -> list[str] | None:
    """The passes leave dilations out when they work it out."""
    if not node.text("auto_pad", "").startswith("SAME") or len(node.proto.output) > 1:
        return None
    if (pads := explicit_pads(node, node.attributes["kernel_shape"])) is None:
        return None
    kept = {key: it for key, it in node.attributes.items() if key not in ("auto_pad", "ceil_mode")}
    return [node.op(node.proto.op_type, node.input(0), **kept | {"pads": pads})]


@rewrites("AveragePool")
def _dilated_average(node: Node) -> list[str] | None:
    """The passes miscount the padding under a dilated window."""
    x, window = node.input(0), node.attributes["kernel_shape"]
    sizes, shape = node.shape(x)[2:], node.shape(node.result)[2:]
    pads, count = explicit_pads(node, window), len(window)
    is_padded = node.attributes.get("ceil_mode") or any(pads or ())
    if max(per_axis(node, "dilations")) == 1 or not is_padded or not pads or None in sizes:
        return None
    kept = {key: node.attributes.get(key) for key in ("kernel_shape", "strides", "dilations")}
    reach = (np.array(shape) - 1) * per_axis(node, "strides")
    reach += (np.array(window) - 1) * per_axis(node, "dilations") + 1
    ahead, behind = np.array(pads[:count]), np.array(pads[count:])

    def average(values: str, first: np.ndarray, length: np.ndarray) -> str:
        amounts = node.constant([0, 0, *first, 0, 0, *np.maximum(reach - first - length, 0)])
        return node.op("AveragePool", node.op("Pad", values, amounts), **kept)

    counts_pads = node.attributes.get("count_include_pad", 0)
    counted = np.array(sizes) + (ahead + behind) * counts_pads
    if counts_pads and (reach > counted).any():
        return None  # The standard's test counts what `ceil_mode` adds, and ONNX Runtime does not.
    ones = node.op("Expand", node.constant(1, node.dtype(x)), node.constant([1, 1, *counted]))
    shares = average(ones, ahead * (1 - counts_pads), counted)
    return [node.op("Div", average(x, ahead, np.array(sizes)), shares)]


@rewrites("ConvTranspose")
def _transposed_convolution(node: Node) -> list[str] | None:
    """Where the passes fail: a plain convolution, with zeros between the input's elements."""
    x, w, bias = map(node.input, range(3))
    groups, mode = node.attributes.get("group", 1), node.text("auto_pad", "NOTSET")
    sizes, filters, shape = node.shape(x)[2:], node.static_shape(w), node.shape(node.result)[2:]
    is_plain = groups == 1 and "output_shape" not in node.attributes and mode in ("NOTSET", "VALID")
    if is_plain or filters is None or None in (*sizes, *shape):
        return None
    (channels, made, *window), count = filters, len(sizes)
    strides, dilations = np.array(per_axis(node, "strides")), per_axis(node, "dilations")
    span, lengths = (np.array(window) - 1) * dilations, np.array(sizes) * strides
    ahead = np.array(node.attributes.get("pads", [0] * count)[:count])
    if "output_shape" in node.attributes or mode.startswith("SAME"):
        whole = lengths - strides + per_axis(node, "output_padding", 0) + span + 1
        total = np.maximum(whole - shape, 0)
        ahead = total // 2 if mode == "SAME_UPPER" else total - total // 2
    op, number = node.op, node.constant
    apart = op("Unsqueeze", x, number(3 + 2 * np.arange(count)))
    gaps = [amount for stride in strides for amount in (0, stride - 1)]
    spread = op("Pad", apart, number([0] * (4 + 2 * count) + gaps))
    spread = op("Reshape", spread, number([0, 0, *lengths]))
    first = span - ahead
    last = np.array(shape) + span - lengths - first
    axes = number(2 + np.arange(count))
    spread = op(
        "Slice", spread, number(np.maximum(-first, 0)), number(lengths + np.minimum(last, 0)), axes
    )
    by_group = node.reshape(w, [groups, channels // groups, made, -1])
    ends = [-1], [np.iinfo(np.int64).min], [3], [-1]
    turned = op("Transpose", op("Slice", by_group, *map(number, ends)), perm=[0, 2, 1, 3])
    turned = node.reshape(turned, [groups * made, channels // groups, *window])
    pads = np.maximum([*first, *last], 0).tolist()
    inputs = filter(None, (spread, turned, bias))
    return [op("Conv", *inputs, group=groups, dilations=dilations, pads=pads)]
