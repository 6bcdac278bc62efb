"""A node with what is known of its operands, and the means to write it as other nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper, shape_inference

# The passes ignore the attributes that later opsets have added, and lack most of their ops.
NEWEST_OPSET = 22
# Of the nodes that we lower ourselves.
OWN_DOMAIN = "tilewright"
# Rules under this name see every node, after the op's own rules.
ANY_OP = "*"

Shape = Sequence[int | None]
# Takes the node's inputs as MLIR's tensors, and returns its results.
Builder = Callable[..., Any]


@dataclass
class Known:
    """By the names of values."""

    types: dict[str, onnx.TypeProto]
    constants: dict[str, onnx.TensorProto] = field(default_factory=dict)
    # A node of our own domain holds its number in this list.
    builders: list[Builder] = field(default_factory=list)
    # As they were before any rule.
    makers: dict[str, onnx.NodeProto] = field(default_factory=dict)
    opset: int = NEWEST_OPSET


class Node:
    def __init__(self, proto: onnx.NodeProto, known: Known) -> None:
        self.proto = proto
        self.attributes = {it.name: helper.get_attribute_value(it) for it in proto.attribute}
        # What takes the node's place, once a rule has run.
        self.written: list[onnx.NodeProto] = []
        self._known = known

    def input(self, position: int) -> str:
        """Empty for an optional one that is left out."""
        return str(self.proto.input[position]) if position < len(self.proto.input) else ""

    @property
    def result(self) -> str:
        return str(next(filter(None, self.proto.output)))

    @property
    def is_new(self) -> bool:
        """Whether it is newer than the passes, and the standard defines it by other ops."""
        name = self.proto.op_type
        if self.proto.domain or onnx.defs.has(name, NEWEST_OPSET):
            return False
        schema: Any = onnx.defs.get_schema(name)
        return bool(schema.has_function or schema.has_context_dependent_function)

    def text(self, attribute: str, default: str) -> str:
        return str(self.attributes.get(attribute, default.encode()).decode())

    def shape(self, value: str) -> list[int | None]:
        sizes = self._known.types[value].tensor_type.shape.dim
        return [size.dim_value if size.HasField("dim_value") else None for size in sizes]

    def static_shape(self, value: str) -> list[int] | None:
        sizes = self.shape(value)
        return None if None in sizes else [size or 0 for size in sizes]

    def rank(self, value: str) -> int:
        return len(self.shape(value))

    def element(self, value: str) -> int:
        """0 if its type is unknown."""
        return int(self._known.types.get(value, onnx.TypeProto()).tensor_type.elem_type)

    def dtype(self, value: str) -> np.dtype[Any]:
        return np.dtype(helper.tensor_dtype_to_np_dtype(self.element(value)))

    def array(self, value: str) -> NDArray[Any] | None:
        """None unless it is a small constant."""
        tensor = self._known.constants.get(value)
        return None if tensor is None else numpy_helper.to_array(tensor)

    def maker(self, value: str, op_type: str) -> "Node | None":
        proto = self._known.makers.get(value)
        return Node(proto, self._known) if proto and proto.op_type == op_type else None

    def has_attribute(self, op_type: str, name: str) -> bool:
        """Whether that op has it, in the model's opset."""
        return name in onnx.defs.get_schema(op_type, self._known.opset).attributes

    def could_take(self, position: int, value: NDArray[Any]) -> bool:
        """Whether the result would have its shape if that input had this value."""
        known, name = self._known, self.input(position)
        schema = onnx.defs.get_schema(self.proto.op_type, known.opset)
        types = {it: known.types[it] for it in self.proto.input if it}
        types[name] = helper.make_tensor_type_proto(onnx.TensorProto.INT64, value.shape)
        constants = known.constants | {name: numpy_helper.from_array(value)}
        found = shape_inference.infer_node_outputs(schema, self.proto, types, constants)
        sizes = found[self.result].tensor_type.shape.dim
        return [size.dim_value for size in sizes] == self.shape(self.result)

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Writes a node, and returns its result."""
        return self.ops(op_type, inputs, 1, **attributes)[0]

    def ops(self, op_type: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        """For a node with several results."""
        results = [f"{self.new_name()}{'+' * number}" for number in range(count)]
        # `make_node` cannot tell the type of an empty list.
        empty = [name for name, it in attributes.items() if isinstance(it, list) and not it]
        typed = attributes | dict.fromkeys(empty)
        made = helper.make_node(op_type, inputs, results, self.proto.name, **typed)
        made.attribute.extend(onnx.AttributeProto(name=name, type="INTS") for name in empty)
        self.written.append(made)
        return results

    def linalg(
        self, builder: Builder, inputs: Sequence[str], *types: tuple[int, Shape]
    ) -> list[str]:
        """Writes a node that `builder` lowers. Each result's type is an element and a shape."""
        self._known.builders.append(builder)
        number = len(self._known.builders) - 1
        results = self.ops("Linalg", inputs, len(types), domain=OWN_DOMAIN, builder=number)
        for result, (element, shape) in zip(results, types, strict=True):
            self._known.types[result] = helper.make_tensor_type_proto(element, shape)
        return results

    def constant(self, value: ArrayLike, dtype: Any = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def cast(self, value: str, element: int) -> str:
        return self.op("Cast", value, to=element)

    def reshape(self, value: str, sizes: Sequence[int]) -> str:
        return self.op("Reshape", value, self.constant(sizes), allowzero=1)

    def new_name(self) -> str:
        return f"{self.result}:{len(self.written)}"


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
    for rule in (*RULES.get(node.proto.op_type, []), *RULES[ANY_OP]):
        if (results := rule(node)) is not None:
            pairs = zip(results, node.proto.output, strict=False)
            copies = [
                helper.make_node("Identity", [a], [b], node.proto.name) for a, b in pairs if b
            ]
            return node.written + copies
    return None
