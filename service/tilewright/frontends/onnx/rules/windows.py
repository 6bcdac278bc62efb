"""Pools and convolutions."""

import itertools
from collections.abc import Sequence

import numpy as np
from iree.compiler import ir
from onnx import TensorProto

from tilewright.frontends.expansion import scalars
from tilewright.frontends.expansion.scalars import Values, apply, compare, extract, select
from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.ir import build
from tilewright.ir.storage import sizes_of
from tilewright.ir.types import is_float


def per_axis(node: Node, attribute: str, default: int = 1) -> list[int]:
    return list(node.attributes.get(attribute, [default] * (node.rank(node.input(0)) - 2)))


def explicit_pads(node: Node, window: Sequence[int]) -> list[int] | None:
    """All the first, then all the last. None if they depend on a dynamic size."""
    mode, shape = node.text("auto_pad", "NOTSET"), node.shape(node.input(0))[2:]
    if not mode.startswith("SAME"):
        return list(node.attributes.get("pads", [0] * 2 * len(shape)))
    strides = per_axis(node, "strides")
    if any(size is None and stride > 1 for size, stride in zip(shape, strides, strict=True)):
        return None
    sizes = np.array([size or 1 for size in shape])
    span = (np.array(window) - 1) * per_axis(node, "dilations") + 1
    total = np.maximum((sizes - 1) // strides * strides + span - sizes, 0)
    first = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return [*first.tolist(), *(total - first).tolist()]


@rewrites("MaxPool")
def _with_places(node: Node) -> list[str] | None:
    """The passes count them within each channel, where ONNX counts through the whole tensor."""
    x, window = node.input(0), node.attributes["kernel_shape"]
    if len(node.proto.output) == 1 or (pads := explicit_pads(node, window)) is None:
        return None
    strides, dilations = per_axis(node, "strides"), per_axis(node, "dilations")
    axes = list(range(2, 2 + len(window)))
    counted_axes = [1, *(axes[::-1] if node.attributes.get("storage_order") else axes)]

    def build_op(image: ir.Value, maxima: ir.Value) -> Values:
        sizes = [build.index(size) for size in sizes_of(image)]

        def element(at: Values) -> Values:
            largest, found = extract(maxima, at), build.index(0)
            equal = "ueq" if is_float(largest.type) else "eq"
            # Backwards, so that the first of equal elements wins.
            for taps in itertools.product(*(range(size)[::-1] for size in window)):
                place, conditions = list(at), []
                for n, axis in enumerate(axes):
                    start = apply("muli", at[axis], strides[n])
                    index = apply("addi", start, taps[n] * dilations[n] - pads[n])
                    conditions.append(compare("ult", index, sizes[axis]))
                    place[axis] = select(conditions[-1], index, 0)
                number = place[0]
                for axis in counted_axes:
                    number = apply("addi", apply("muli", number, sizes[axis]), place[axis])
                is_it = compare(equal, extract(image, place), largest)
                for is_inside in conditions:
                    is_it = apply("andi", is_it, is_inside)
                found = select(is_it, number, found)
            return [scalars.resize(found, scalars.integer(64))]

        return scalars.generated(sizes_of(maxima), [scalars.integer(64)], element)

    pooled = node.op("MaxPool", x, **node.attributes | {"storage_order": None})
    places = node.linalg(build_op, [x, pooled], (TensorProto.INT64, node.shape(node.result)))
    return [pooled, *places]


@rewrites("AveragePool", "LpPool", "MaxPool")
def _with_explicit_padding(node: Node) -> list[str] | None:
    """The passes leave dilations out when they work it out."""
    if not node.text("auto_pad", "").startswith("SAME"):
        return None
    if (pads := explicit_pads(node, node.attributes["kernel_shape"])) is None:
        return None
    kept = {key: it for key, it in node.attributes.items() if key not in ("auto_pad", "ceil_mode")}
    return [node.op(node.proto.op_type, node.input(0), **kept | {"pads": pads})]


def is_lopsided(node: Node) -> bool:
    """Whether an axis has more padding at one end than at the other."""
    pads = node.attributes.get("pads", [])
    return bool(pads[: len(pads) // 2] != pads[len(pads) // 2 :])


@rewrites("MaxPool")
def _lopsided_maximum(node: Node) -> list[str] | None:
    """The passes get the size of the padded tensor wrong where it is dynamic."""
    x, pads = node.input(0), node.attributes.get("pads", [])
    if not is_lopsided(node) or None not in node.shape(x)[2:] or node.attributes.get("ceil_mode"):
        return None
    count, dtype = len(pads) // 2, node.dtype(x)
    least = node.constant(np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf, dtype)
    padded = node.op("Pad", x, node.constant([0, 0, *pads[:count], 0, 0, *pads[count:]]), least)
    return [node.op("MaxPool", padded, **node.attributes | {"pads": None})]


def miscounts_padding(node: Node) -> bool:
    """Whether the passes would divide this `AveragePool` by the wrong numbers."""
    rounds_up = node.attributes.get("ceil_mode")
    if max(node.attributes.get("dilations", [1])) > 1:
        return bool(rounds_up or any(node.attributes.get("pads", [])))
    return bool(rounds_up and node.attributes.get("count_include_pad") and is_lopsided(node))


@rewrites("AveragePool")
def _padded_average(node: Node) -> list[str] | None:
    x, window = node.input(0), node.attributes["kernel_shape"]
    sizes, shape = node.shape(x)[2:], node.shape(node.result)[2:]
    pads, count = explicit_pads(node, window), len(window)
    if not miscounts_padding(node) or not pads or None in sizes:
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
    if counts_pads and (reach > counted).any() and max(per_axis(node, "dilations")) > 1:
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
    if filters is None or None in (*sizes, *shape):
        return None
    (channels, made, *window), count = filters, len(sizes)
    strides, dilations = np.array(per_axis(node, "strides")), per_axis(node, "dilations")
    span, lengths = (np.array(window) - 1) * dilations, np.array(sizes) * strides
    ahead, behind = np.reshape(node.attributes.get("pads", [0] * 2 * count), (2, count))
    added = per_axis(node, "output_padding", 0)
    if "output_shape" in node.attributes or mode.startswith("SAME"):
        total = np.maximum(lengths - strides + added + span + 1 - shape, 0)
        ahead = total // 2 if mode == "SAME_UPPER" else total - total // 2
    elif groups == 1 and (ahead == behind).all():
        return None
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
