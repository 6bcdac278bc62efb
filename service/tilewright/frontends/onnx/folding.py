"""Gives every value its type, and works out what follows from sizes and small constants alone."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from tilewright.frontends.importing.refusals import Obstacle, refusal
from tilewright.frontends.onnx import rules  # noqa: F401 - it registers them
from tilewright.frontends.onnx.nodes import Builder, Known, Node, rewritten
from tilewright.frontends.onnx.reading import replace, subgraphs

# Larger results are left to the compiled program's `init`, which keeps the text short.
MOST_FOLDED_ELEMENTS = 1024
SHAPE_KEEPING = ("Abs", "Cast", "CastLike", "Exp", "Identity", "Log", "Neg", "Relu", "Sqrt")
RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
POOLS = ("AveragePool", "LpPool", "MaxPool")
# Before it, inference counts a last window of a pool that starts in the padding. Nothing makes one.
OPSET_OF_POOLS = 22


def fold(model: onnx.ModelProto, builders: list[Builder]) -> None:
    """`builders` gets one for each node that we lower ourselves."""
    _fold(model.graph, list(model.opset_import), Known({}, {}, builders))


def _fold(graph: onnx.GraphProto, imports: list[onnx.OperatorSetIdProto], outer: Known) -> None:
    folder = _Folder(graph, imports, outer)
    pending, kept = deque(graph.node), []
    while pending:
        node = pending.popleft()
        if node.op_type == "If" and node.input[0] in folder.constants:
            pending.extendleft(reversed(folder.taken_branch(node)))
            continue
        folder.infer(node)
        for name in node.output:
            folder.known.makers.setdefault(name, node)
        if folder.evaluate(node):
            continue
        if folder.knows_ranks(node) and (nodes := rewritten(Node(node, folder.known))):
            pending.extendleft(reversed(nodes))
            continue
        for inner in subgraphs(node):
            _fold(inner, imports, folder.known)
            _make_constants_nodes(inner, node.name)
        kept.append(node)
    needed = {value.name for value in graph.output}
    replace(graph.node, _alive(kept, needed))
    own = (needed & folder.constants.keys()) - outer.constants.keys()
    replace(graph.initializer, [it for name, it in folder.constants.items() if name in own])
    for value in graph.output:
        value.type.CopyFrom(folder.types.get(value.name, value.type))
    made = [name for node in graph.node for name in node.output if name in folder.types]
    replace(graph.value_info, [helper.make_value_info(name, folder.types[name]) for name in made])


def _make_constants_nodes(graph: onnx.GraphProto, name: str) -> None:
    """The importer would take an inner graph's initializers for the model's own."""
    nodes = [
        helper.make_node("Constant", [], [it.name], name, value=it) for it in graph.initializer
    ]
    graph.value_info.extend(
        helper.make_tensor_value_info(it.name, it.data_type, it.dims) for it in graph.initializer
    )
    replace(graph.node, [*nodes, *graph.node])
    del graph.initializer[:]


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        yield from (value.name for value in graph.output)
        yield from (name for inner in graph.node for name in names_read(inner))


def static_shape(type_: onnx.TypeProto | None) -> list[int] | None:
    if type_ is None or not type_.tensor_type.HasField("shape"):
        return None
    sizes = type_.tensor_type.shape.dim
    return [it.dim_value for it in sizes] if all(it.HasField("dim_value") for it in sizes) else None


def _alive(nodes: list[onnx.NodeProto], needed: set[str]) -> list[onnx.NodeProto]:
    """Adds what they read to `needed`."""
    alive = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            alive.append(node)
            needed.update(names_read(node))
    return alive[::-1]


class _Folder:
    def __init__(
        self, graph: onnx.GraphProto, imports: list[onnx.OperatorSetIdProto], outer: Known
    ) -> None:
        self.types = outer.types | {value.name: value.type for value in graph.input}
        self.constants = dict(outer.constants)
        self._declared = _declared_types(graph)
        self._imports = imports
        self._opsets = {opset.domain: opset.version for opset in imports}
        opset = self._opsets.get("", outer.opset)
        self.known = Known(self.types, self.constants, outer.builders, opset=opset)
        self._add_constants(graph.initializer)

    def taken_branch(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        condition = numpy_helper.to_array(self.constants[node.input[0]]).all()
        branch = helper.get_node_attr_value(node, "then_branch" if condition else "else_branch")
        self._add_constants(branch.initializer)
        pairs = zip(branch.output, node.output, strict=True)
        copies = [helper.make_node("Identity", [a.name], [b], node.name) for a, b in pairs]
        return [*branch.node, *copies]

    def knows_ranks(self, node: onnx.NodeProto) -> bool:
        # A scan's results get their shapes once it is written out.
        outputs = () if node.op_type == "Scan" else node.output
        types = [self.types.get(name) for name in (*node.input, *outputs) if name]
        return not node.domain and all(it and it.tensor_type.HasField("shape") for it in types)

    def infer(self, node: onnx.NodeProto) -> None:
        inferred = {}
        version = self._opsets.get(node.domain, 0)
        if node.op_type in POOLS:
            version = max(version, OPSET_OF_POOLS)
        if onnx.defs.has(node.op_type, version, node.domain) and all(
            name in self.types for name in node.input if name
        ):
            schema = onnx.defs.get_schema(node.op_type, version, node.domain)
            known = {name: self.types[name] for name in names_read(node) if name in self.types}
            try:
                inferred = shape_inference.infer_node_outputs(
                    schema, node, known, self.constants, opset_imports=self._imports
                )
            except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
                cause = str(error).rpartition("Error] ")[2]
                raise refusal([Obstacle(node.op_type, node.name, cause)]) from None
        for name in filter(None, node.output):
            if (type_ := _merged(inferred.get(name), self._declared.get(name))) is not None:
                self.types[name] = type_

    def evaluate(self, node: onnx.NodeProto) -> bool:
        """Makes the node's results constants, if that can be done."""
        outputs = [name for name in node.output if name]
        shapes = [static_shape(self.types.get(name)) for name in outputs]
        if node.domain or node.op_type.startswith(RANDOM) or subgraphs(node):
            return False
        is_small = all(it is not None and math.prod(it) <= MOST_FOLDED_ELEMENTS for it in shapes)
        if not is_small and node.op_type != "Constant":
            return False
        feeds = {name: self._value(name, node) for name in node.input if name}
        if any(value is None for value in feeds.values()):
            return False
        try:
            results = ReferenceEvaluator(node, opsets=self._opsets).run(outputs, feeds)
        except Exception:  # Each op fails in its own way. The passes will say what is wrong.
            return False
        for name, result in zip(outputs, results, strict=True):
            dtype = helper.tensor_dtype_to_np_dtype(self.types[name].tensor_type.elem_type)
            self._add_constants([numpy_helper.from_array(np.asarray(result).astype(dtype), name)])
        return True

    def _value(self, name: str, user: onnx.NodeProto) -> np.ndarray | None:
        if name in self.constants:
            return numpy_helper.to_array(self.constants[name])
        shape = static_shape(self.types.get(name))
        if user.op_type in ("Shape", "Size") and shape is not None:
            return np.broadcast_to(False, shape)
        return None

    def _add_constants(self, tensors: Iterable[onnx.TensorProto]) -> None:
        for tensor in tensors:
            self.constants[tensor.name] = tensor
            self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)


def _declared_types(graph: onnx.GraphProto) -> dict[str, onnx.TypeProto]:
    """An op that keeps a shape also tells that of its input, though not its element type."""
    types = {value.name: value.type for value in (*graph.value_info, *graph.output)}
    for node in reversed(graph.node):
        if node.op_type in SHAPE_KEEPING and node.output[0] in types:
            shape = static_shape(types[node.output[0]])
            types.setdefault(node.input[0], helper.make_tensor_type_proto(0, shape))
    return types


def _merged(
    inferred: onnx.TypeProto | None, declared: onnx.TypeProto | None
) -> onnx.TypeProto | None:
    """What the file declares fills the gaps only: edited models often declare stale sizes."""
    if inferred is None or declared is None or not inferred.HasField("tensor_type"):
        return declared if inferred is None or not inferred.WhichOneof("value") else inferred
    ours, theirs = inferred.tensor_type, declared.tensor_type
    if not ours.HasField("shape") and theirs.HasField("shape"):
        ours.shape.CopyFrom(theirs.shape)
    elif len(ours.shape.dim) == len(theirs.shape.dim):
        for size, other in zip(ours.shape.dim, theirs.shape.dim, strict=True):
            if not size.HasField("dim_value") and other.WhichOneof("value"):
                size.CopyFrom(other)
    return inferred
