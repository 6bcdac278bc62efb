"""Ops that carry a value along an axis."""

from collections.abc import Sequence

import numpy as np
import onnx
from iree.compiler import ir
from onnx import helper

from tilewright.frontends.expansion import moving
from tilewright.frontends.expansion.scalars import apply
from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.frontends.onnx.reading import all_graphs
from tilewright.ir.types import is_float

# A scan is written out trip by trip. Equal trips then share their kernels.
MOST_SCANNED_NODES = 1 << 14


def _reversed(node: Node, value: str, axis: int) -> str:
    ends = [-1], [np.iinfo(np.int64).min], [axis], [-1]
    return node.op("Slice", value, *map(node.constant, ends))


@rewrites("CumProd", "CumSum")
def _running_total(node: Node) -> list[str] | None:
    x, given = node.input(0), node.array(node.input(1))
    if given is None:
        return None
    rank, is_product = node.rank(x), node.proto.op_type == "CumProd"
    axis, is_reversed = int(given.item()) % rank, node.attributes.get("reverse")
    type_ = node.element(x), node.shape(x)

    def combine(left: ir.Value, right: ir.Value) -> ir.Value:
        return apply(("mul" if is_product else "add") + "if"[is_float(left.type)], left, right)

    values = _reversed(node, x, axis) if is_reversed else x
    if node.attributes.get("exclusive"):
        pads = node.constant(np.arange(2 * rank) == axis)
        longer = node.op("Pad", values, pads, node.constant(is_product, node.dtype(x)))
        values = node.op("Slice", longer, *map(node.constant, ([0], [-1], [axis])))
    (totals,) = node.linalg(lambda it: [moving.scan(it, axis, combine)], [values], type_)
    return [_reversed(node, totals, axis) if is_reversed else totals]


@rewrites("GRU", "LSTM", "RNN")
def _backwards(node: Node) -> list[str] | None:
    if node.text("direction", "") != "reverse" or node.input(4):
        return None
    axis = node.attributes.get("layout", 0)
    inputs = [_reversed(node, node.input(0), axis), *node.proto.input[1:]]
    attributes = node.attributes | {"direction": "forward"}
    count = 3 if node.proto.op_type == "LSTM" else 2
    sequence, *states = node.ops(node.proto.op_type, inputs, count, **attributes)
    return [_reversed(node, sequence, axis), *states]


@rewrites("GRU")
def _both_ways(node: Node) -> list[str] | None:
    has_own_functions = any(name.startswith("activation") for name in node.attributes)
    if node.text("direction", "") != "bidirectional" or node.input(4) or has_own_functions:
        return None
    layout = node.attributes.get("layout", 0)

    def one_way(number: int, direction: str) -> list[str]:
        def half(value: str, axis: int) -> str:
            ends = [number], [number + 1], [axis]
            return value and node.op("Slice", value, *map(node.constant, ends))

        weights = (half(node.input(n), 0) for n in (1, 2, 3))
        inputs = [node.input(0), *weights, "", half(node.input(5), layout)]
        return node.ops("GRU", inputs, 2, **node.attributes | {"direction": direction})

    sequences, states = zip(one_way(0, "forward"), one_way(1, "reverse"), strict=True)
    return [node.op("Concat", *sequences, axis=layout + 1), node.op("Concat", *states, axis=layout)]


@rewrites("Scan")
def _scan(node: Node) -> list[str] | None:
    graph, count = node.attributes["body"], node.attributes["num_scan_inputs"]
    states, sequences = list(node.proto.input[:-count]), node.proto.input[-count:]

    def listed(name: str, length: int) -> Sequence[int]:
        return list(node.attributes.get(f"scan_{name}", [0] * length))

    read = list(
        zip(sequences, listed("input_axes", count), listed("input_directions", count), strict=True)
    )
    trips = node.shape(sequences[0])[read[0][1]]
    if not trips or trips * len(graph.node) > MOST_SCANNED_NODES:
        return None
    outputs = []
    for trip in range(trips):
        elements = [
            node.op("Gather", it, node.constant(trips - 1 - trip if back else trip), axis=axis)
            for it, axis, back in read
        ]
        results = _inlined(node, graph, [*states, *elements])
        states, made = results[: len(states)], results[len(states) :]
        outputs.append(made)
    count = len(outputs[0])
    written = (
        zip(*outputs, strict=True),
        listed("output_axes", count),
        listed("output_directions", count),
    )
    stacks = []
    for each, axis, back in zip(*written, strict=True):
        slices = [node.op("Unsqueeze", it, node.constant([axis])) for it in each]
        stacks.append(node.op("Concat", *(slices[::-1] if back else slices), axis=axis))
    return [*states, *stacks]


def _inlined(node: Node, graph: onnx.GraphProto, arguments: list[str]) -> list[str]:
    """Writes a copy of the graph with names of its own, and returns its results."""
    copy, suffix = onnx.GraphProto(), f"@{node.new_name()}"
    copy.CopyFrom(graph)
    graphs = list(all_graphs(copy))
    own = [name for each in graphs for inner in each.node for name in inner.output if name]
    own += [it.name for each in graphs for it in (*each.input, *each.initializer)]
    names = {name: name + suffix for name in own}
    names |= {value.name: argument for value, argument in zip(graph.input, arguments, strict=True)}
    for each in graphs:
        for value in (*each.input, *each.output, *each.initializer, *each.value_info):
            value.name = names.get(value.name, value.name)
        for values in (it for inner in each.node for it in (inner.input, inner.output)):
            values[:] = [names.get(name, name) for name in values]
    node.written += [
        helper.make_node("Constant", [], [it.name], node.proto.name, value=it)
        for it in copy.initializer
    ]
    node.written += copy.node
    return [node.op("Identity", value.name) for value in copy.output]
