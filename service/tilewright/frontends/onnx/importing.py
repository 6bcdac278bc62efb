"""From an ONNX model without its weights to the text of plain linalg."""

import contextlib
import copy
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence

import onnx
from iree.compiler import ir
from iree.compiler.extras import onnx_importer
from onnx import helper, inliner, numpy_helper, shape_inference, version_converter

from tilewright.errors import InputError
from tilewright.frontends.importing import views
from tilewright.frontends.importing.finishing import Port, finish
from tilewright.frontends.importing.lowering import lower
from tilewright.frontends.importing.refusals import Obstacle, UnsupportedOpsError, refusal
from tilewright.frontends.onnx.elements import CARRIED, use_carriers
from tilewright.frontends.onnx.folding import fold, names_read, static_shape
from tilewright.frontends.onnx.nodes import OWN_DOMAIN, Builder
from tilewright.frontends.onnx.pitfalls import IN_TORCH, check_nodes, is_dense
from tilewright.frontends.onnx.reading import replace as replace_field
from tilewright.frontends.onnx.reading import subgraphs
from tilewright.ir.constants import from_numpy
from tilewright.ir.context import new_context
from tilewright.ir.edit import before, create, replace, walk
from tilewright.ir.naming import claim_name

# The passes know many ops only in their form since this opset.
OLDEST_OPSET = 18
TO_TORCH = "torch-onnx-to-torch-backend-pipeline"
BUILDER = "torch.onnx.builder"
# The passes' words where they make invalid ops or crash. They tell a user of ONNX nothing.
MLIRS_OWN_WORDS = re.compile(r"'[\w.]+' op |MLIR crashed")


def to_linalg(original: onnx.ModelProto, weights: Collection[str]) -> str:
    model = _modernized(original)
    inputs = [_port(value) for value in model.graph.input if value.name not in weights]
    outputs = [_port(value) for value in model.graph.output]
    builders: list[Builder] = []
    _separate_outputs(model.graph)
    ops_by_node = {node.name: node.op_type for node in _nodes(model.graph)}
    obstacles: list[Obstacle] = []
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                lowered = _lowered(model, ops_by_node, builders)
            break
        except UnsupportedOpsError as error:
            if (expanded := _expanded(model, error.obstacles)) is not None:
                model = expanded
                continue
            obstacles += error.obstacles
            # One kind of obstacle hides the others, so the rest is tried without these.
            if not _cut_out(model.graph, {it.node for it in error.obstacles}):
                break
        except InputError:
            if not obstacles:
                raise
            break
    if obstacles:
        named = [it._replace(op=ops_by_node.get(it.node, it.op)) for it in obstacles]
        raise refusal(_with_causes(named, original))
    return finish(lowered, inputs, list(weights), outputs)


def _with_causes(obstacles: list[Obstacle], original: onnx.ModelProto) -> Iterator[Obstacle]:
    """Where the passes give no cause, the form of the op's first node stands for one."""
    model = _modernized(original)
    with contextlib.suppress(shape_inference.InferenceError, onnx.checker.ValidationError):
        model = shape_inference.infer_shapes(model)
    graph = model.graph
    nodes = {node.name: node for node in _nodes(graph)}
    forms: dict[str, str] = {}
    for op, node, cause in obstacles:
        if node in nodes and (not cause or MLIRS_OWN_WORDS.match(cause)):
            if op not in forms:
                forms[op] = _form(nodes[node], graph)
            cause = f"it is not supported as {forms[op]}"
        yield Obstacle(op, node, cause)


def _form(node: onnx.NodeProto, graph: onnx.GraphProto) -> str:
    """As in `Resize(uint8[n,3,4,6], constant) with mode = 'linear'`."""
    values = (*graph.input, *graph.value_info, *graph.output)
    types = {it.name: _spelled(it.type.tensor_type) for it in values}
    constants = [it.output[0] for it in graph.node if it.op_type == "Constant"]
    types |= dict.fromkeys([*constants, *(it.name for it in graph.initializer)], "constant")
    inputs = ", ".join(types.get(name, "?") for name in node.input if name)
    attributes = ", ".join(str(helper.printable_attribute(it)) for it in node.attribute)
    return f"{node.op_type}({inputs})" + (f" with {attributes}" if attributes else "")


def _spelled(tensor: onnx.TypeProto.Tensor) -> str:
    sizes = map(helper.printable_dim, tensor.shape.dim) if tensor.HasField("shape") else ["..."]
    return f"{onnx.TensorProto.DataType.Name(tensor.elem_type).lower()}[{','.join(sizes)}]"


def _cut_out(graph: onnx.GraphProto, names: set[str]) -> bool:
    """These nodes' results become inputs, and their inputs results. False if that cannot be."""
    values = {it.name: it for it in (*graph.value_info, *graph.output) if is_dense(it.type)}
    cut = [node for node in graph.node if node.name in names]
    kept = [node for node in graph.node if node.name not in names]
    read = {name for node in kept for name in names_read(node)}
    made = [name for node in cut for name in node.output if name in read]
    if not cut or not values.keys() >= set(made):
        return False
    graph.input.extend(values[name] for name in made)
    replace_field(graph.output, [values[it] for node in kept for it in node.output if it in values])
    replace_field(graph.node, kept)
    return bool(graph.output)


def _port(value: onnx.ValueInfoProto) -> Port:
    return Port(value.name, CARRIED.get(value.type.tensor_type.elem_type))


def _modernized(original: onnx.ModelProto) -> onnx.ModelProto:
    model = inliner.inline_local_functions(original)
    if _opset(model) < 9:  # The converter would drop the batch that a scan had until then.
        _name_nodes(model.graph)
        if scans := [node.name for node in _nodes(model.graph) if node.op_type == "Scan"]:
            raise refusal(Obstacle("Scan", name, "it needs opset 9") for name in scans)
    if _opset(model) < OLDEST_OPSET:
        # It lacks a rule for some ops. The passes then get them as they are.
        with contextlib.suppress(RuntimeError, version_converter.ConvertError):
            model = version_converter.convert_version(model, OLDEST_OPSET)
    _name_nodes(model.graph)
    model.opset_import.append(helper.make_opsetid(OWN_DOMAIN, 1))
    return model


def _separate_outputs(graph: onnx.GraphProto) -> None:
    """The importer returns a value once, however often it is listed."""
    seen = set()
    for position, value in enumerate(graph.output):
        if value.name in seen:
            twin = f"{value.name}:output {position}"
            graph.node.append(helper.make_node("Identity", [value.name], [twin], twin))
            value.name = twin
        seen.add(value.name)


def _opset(model: onnx.ModelProto) -> int:
    return next((opset.version for opset in model.opset_import if not opset.domain), OLDEST_OPSET)


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for inner in subgraphs(node):
            yield from _nodes(inner)


def _name_nodes(graph: onnx.GraphProto) -> None:
    """A name is optional in ONNX, and need not be unique."""
    taken: set[str] = set()
    for node in _nodes(graph):
        stem = node.name or next(filter(None, node.output), node.op_type)
        node.name = claim_name(stem, taken, "#")


def _expanded(model: onnx.ModelProto, obstacles: list[Obstacle]) -> onnx.ModelProto | None:
    """The standard defines many ops by simpler ones. None if it does so for none of these."""
    failing = {obstacle.node for obstacle in obstacles}
    kinds = {(it.domain, it.op_type) for it in _nodes(model.graph) if it.name in failing}
    try:
        expanded = inliner.inline_selected_functions(
            model, sorted(kinds), inline_schema_functions=True
        )
    except (RuntimeError, shape_inference.InferenceError, onnx.checker.ValidationError):
        return None
    before, after = ([node.op_type for node in _nodes(it.graph)] for it in (model, expanded))
    _inherit_names(expanded.graph, model.graph)
    return expanded if before != after else None


def _inherit_names(graph: onnx.GraphProto, original: onnx.GraphProto) -> None:
    """The nodes that replace one stand together, and the last of them has one of its outputs."""
    owners = {output: node.name for node in _nodes(original) for output in node.output if output}

    def rename(nodes: Sequence[onnx.NodeProto], name: str) -> None:
        for node in reversed(nodes):
            node.name = name = next((owners[it] for it in node.output if it in owners), name)
            for inner in subgraphs(node):
                rename(inner.node, name)

    rename(graph.node, original.node[-1].name)


def _lowered(
    model: onnx.ModelProto, ops_by_node: Mapping[str, str], builders: list[Builder]
) -> ir.Module:
    fold(model, builders)
    if any(subgraphs(node) for node in model.graph.node) or not all(
        static_shape(value.type) is not None for value in model.graph.value_info
    ):
        # This also follows named sizes through the arithmetic on shapes.
        model = shape_inference.infer_shapes(model, data_prop=True)
    check_nodes(model.graph)
    model = copy.deepcopy(model)
    use_carriers(model.graph)
    model.graph.name = "main"
    config = onnx_importer.Config(function_expansion_allowlists_by_domain={})
    info = onnx_importer.ModelInfo(model, config=config)
    module = info.create_module(new_context(for_any_dialect=True))
    try:
        importer = onnx_importer.NodeImporter.define_function(
            info.main_graph, module.operation, _Attributes(module.context)
        )
        importer.import_all()
    except onnx_importer.OnnxImportError as error:
        cause = str(error).partition("\n")[0]
        raise InputError.at("ir", f"the model cannot be imported: {cause}") from None
    _lower_own_ops(module, builders)
    return lower(module, TO_TORCH, ops_by_node)


def _lower_own_ops(module: ir.Module, builders: list[Builder]) -> None:
    for op in [op for op in walk(module.operation) if op.name == "torch.operator"]:
        with module.context, before(op):
            if name := IN_TORCH.get(
                ir.StringAttr(op.attributes["name"]).value.removeprefix("onnx.")
            ):
                replace(op, [create(name, list(op.operands), [op.result.type]).result])
            elif BUILDER in op.attributes:
                builder = builders[ir.IntegerAttr(op.attributes[BUILDER]).value]
                made = builder(*map(views.to_builtin, op.operands))
                replace(op, list(map(views.from_builtin, made, op.results.types)))


class _Attributes(onnx_importer.ContextCache):  # type: ignore[misc]
    def tensor_proto_to_attr(self, tensor: onnx.TensorProto) -> ir.Attribute:
        """The importer would make a resource, into which the passes cannot see."""
        return from_numpy(numpy_helper.to_array(tensor), self.tensor_proto_to_builtin_type(tensor))
