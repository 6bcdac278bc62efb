"""A node with what is known of its operands, and the means to write it as other nodes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper


class Node:
    def __init__(self, proto: onnx.NodeProto, types: Mapping[str, onnx.TypeProto]) -> None:
        self.proto = proto
        self.attributes = {it.name: helper.get_attribute_value(it) for it in proto.attribute}
        # What takes the node's place, once a rule has run.
        self.written: list[onnx.NodeProto] = []
        self._types = types

    def input(self, position: int) -> str:
        """Empty for an optional one that is left out."""
        return str(self.proto.input[position]) if position < len(self.proto.input) else ""

    def shape(self, value: str) -> list[int | None]:
        sizes = self._types[value].tensor_type.shape.dim
        return [size.dim_value if size.HasField("dim_value") else None for size in sizes]

    def element(self, value: str) -> int:
        return int(self._types[value].tensor_type.elem_type)

    def dtype(self, value: str) -> np.dtype[Any]:
        return np.dtype(helper.tensor_dtype_to_np_dtype(self.element(value)))

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Writes a node, and returns its result."""
        result = self.new_name()
        self.written.append(
            helper.make_node(op_type, inputs, [result], self.proto.name, **attributes)
        )
        return result

    def constant(self, value: ArrayLike, dtype: Any = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def cast(self, value: str, element: int) -> str:
        return self.op("Cast", value, to=element)

    def new_name(self) -> str:
        return f"{next(filter(None, self.proto.output))}:{len(self.written)}"


# Returns the values that replace the node's results, or None to leave the node alone.
Rule = Callable[[Node], list[str] | None]
RULES: dict[str, list[Rule]] = {}


def rewrites(*op_types: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for op_type in op_types:
            RULES.setdefault(op_type, []).append(rule)
        return rule

    return register


def rewritten(node: Node) -> list[onnx.NodeProto] | None:
    for rule in RULES.get(node.proto.op_type, []):
        if (results := rule(node)) is not None:
            pairs = zip(results, node.proto.output, strict=False)
            copies = [
                helper.make_node("Identity", [a], [b], node.proto.name) for a, b in pairs if b
            ]
            return node.written + copies
    return None
