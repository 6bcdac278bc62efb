"""From an exported program to the text of plain linalg."""

import warnings
from inspect import isroutine
from typing import Any

import torch
from iree.compiler import ir
from iree.compiler.extras import fx_importer
from torch.export import ExportedProgram

from tilewright.errors import InputError
from tilewright.frontends.importing import extremes
from tilewright.frontends.importing.finishing import Port, finish
from tilewright.frontends.importing.lowering import lower
from tilewright.frontends.importing.refusals import Obstacle, UnsupportedOpsError, refusal
from tilewright.frontends.torch import decompositions, scalars, sizes
from tilewright.frontends.torch.rules.indexing import is_mask
from tilewright.frontends.torch.signature import check_is_pure, state_of, user_inputs
from tilewright.frontends.torch.unsigned import widen_bytes
from tilewright.ir.constants import Weights, from_numpy
from tilewright.ir.context import new_context
from tilewright.ir.edit import body, functions

TO_TORCH = "torchdynamo-export-to-torch-backend-pipeline"
MLIRS_OWN_WORDS = ("'", "MLIR crashed", "unimplemented", "failed to")
MASK_CAUSE = "how much a mask selects depends on its values; `torch.where` keeps the shape"
# They check what export has already established.
CHECKS = (
    torch.ops.aten._assert_tensor_metadata.default,
    torch.ops.aten._assert_scalar.default,
    torch.ops.aten.sym_constrain_range_for_size.default,
)


def to_linalg(program: ExportedProgram, small: Weights, bound: sizes.Bound) -> str:
    """`small` holds the stored tensors that are no weights."""
    failed: set[str] = set()
    earlier = None
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                simple = program.run_decompositions(decompositions.table(program, failed))
        except Exception:  # PyTorch's rule for an op that has failed may fail in any way.
            if earlier:
                raise earlier from None
            raise
        try:
            return _imported(simple, small, bound)
        except UnsupportedOpsError as error:
            failing = {obstacle.op for obstacle in error.obstacles}
            # The user would not know their op by the primitive that a rule has made of it.
            if earlier and any(op.startswith("prims.") for op in failing):
                raise earlier from None
            if not decompositions.rules_for(failing - failed):
                raise
            failed, earlier = failed | failing, error


def _imported(program: ExportedProgram, small: Weights, bound: sizes.Bound) -> str:
    check_is_pure(program)
    inputs, state = user_inputs(program), state_of(program)
    graph, stored = _arranged(program, inputs, {key: name for key, (name, _) in state.items()})
    if masked := list(filter(_indexes_with_a_mask, graph.nodes)):
        raise refusal(Obstacle(str(node.target), _place(node), MASK_CAUSE) for node in masked)
    sizes.substitute(graph, bound)
    scalars.respell(graph)
    widen_bytes(graph)
    importer = fx_importer.FxImporter(context=new_context(for_any_dialect=True))
    importer._cc = nodes = _Nodes(
        importer.module.context, py_attr_tracker=importer._py_attr_tracker
    )
    try:
        importer.import_stateless_graph(graph)
    except Exception as error:  # The importer has no class of its own for what it lacks.
        cause = "" if isinstance(error, NotImplementedError) else str(error)
        raise refusal([Obstacle(nodes.ops[nodes.latest], nodes.latest, cause)]) from None
    _inline(importer.module, len(inputs), stored, small)
    try:
        lowered = lower(importer.module, TO_TORCH, nodes.ops)
    except UnsupportedOpsError as error:
        by_place = {_place(node): node for node in graph.nodes}
        raise refusal(_reworded(it, by_place.get(it.node)) for it in error.obstacles) from None
    extremes.find_nan(lowered)
    results = graph.output_node().args[0]
    names = ["output"] if len(results) == 1 else [f"output_{n}" for n in range(len(results))]
    ports = list(map(_port, inputs, graph.nodes))
    return finish(lowered, ports, stored, list(map(_port, names, results)))


def _reworded(obstacle: Obstacle, node: torch.fx.Node | None) -> Obstacle:
    """A complaint about the passes' own ops means nothing to a model's author. The call does."""
    if node is None or not obstacle.cause.startswith(MLIRS_OWN_WORDS):
        return obstacle
    keywords = (f"{name}={_spelled(value)}" for name, value in node.kwargs.items())
    arguments = ", ".join([*map(_spelled, node.args), *keywords])
    return obstacle._replace(cause=f"it is not supported with the arguments {arguments}")


def _spelled(argument: Any) -> str:
    value = argument.meta.get("val") if isinstance(argument, torch.fx.Node) else argument
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, torch.Tensor):
        return str(value.dtype).removeprefix("torch.") + _spelled(value.shape)
    return "?" if isinstance(value, torch.SymInt | torch.SymFloat) else repr(value)


def _indexes_with_a_mask(node: torch.fx.Node) -> bool:
    """In a way that no rule has rewritten. The passes would take it for the indices 0 and 1."""
    if node.target not in (torch.ops.aten.index.Tensor, torch.ops.aten.index_put.default):
        return False
    return any(is_mask(index.meta["val"]) for index in node.args[1] if index is not None)


def _place(node: torch.fx.Node) -> str:
    stack = list(node.meta.get("nn_module_stack", {}).values())
    path = stack[-1][0] if stack and not stack[-1][0].startswith("_empty_nn_module") else ""
    return f"{path}/{node.name}" if path else node.name


def _port(name: str, node: torch.fx.Node) -> Port:
    return Port(name, "ui8" if node.meta["val"].dtype == torch.uint8 else None)


def _arranged(
    program: ExportedProgram, inputs: list[str], names: dict[str, str]
) -> tuple[torch.fx.Graph, list[str]]:
    """A graph from the inputs and the stored tensors to tensors. Also returns the stored ones."""
    graph = torch.fx.Graph(program.graph_module)
    old = {node.name: node for node in program.graph.nodes}
    copies = {old[name]: graph.node_copy(old[name]) for name in inputs}
    stored: dict[str, torch.fx.Node] = {}
    for placeholder, name in names.items():
        if name not in stored:
            stored[name] = graph.node_copy(old[placeholder])
        copies[old[placeholder]] = stored[name]
    for node in old.values():
        if node.op == "output":
            results = [it for it in node.args[0] if it is not None]
            if not results or not all(map(_is_tensor, results)):
                raise InputError.at("ir", "the model returns something else than tensors")
            graph.output(tuple(copies[result] for result in results))
        elif node.op != "placeholder" and node.target not in CHECKS:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        elif node.op == "placeholder" and node not in copies and node.users:
            raise InputError.at("ir", f"the input `{node.name}` is no tensor\npass it as one")
    graph.eliminate_dead_code()
    return graph, list(stored)


def _is_tensor(result: object) -> bool:
    return isinstance(result, torch.fx.Node) and isinstance(result.meta.get("val"), torch.Tensor)


def _inline(module: ir.Module, first: int, stored: list[str], small: Weights) -> None:
    """The arguments stay, without uses."""
    block = body(functions(module)[0])
    with module.context, ir.Location.unknown(), ir.InsertionPoint.at_block_begin(block):
        for name, argument in zip(stored, block.arguments[first:], strict=True):
            if name in small:
                element = ir.Type.parse(str(argument.type).rpartition(",")[2].removesuffix(">"))
                value = from_numpy(small[name], ir.RankedTensorType.get(small[name].shape, element))
                literal = ir.Operation.create(
                    "torch.vtensor.literal", [argument.type], attributes={"value": value}
                )
                argument.replace_all_uses_with(literal.result)


class _Nodes(fx_importer.ContextCache):  # type: ignore[misc]
    """Places each node in its module, where the importer would name a line of Python."""

    def __init__(self, context: ir.Context, **options: Any) -> None:
        super().__init__(context, **options)
        self.ops: dict[str, str] = {}
        self.latest = ""

    def get_node_location(self, node: torch.fx.Node) -> ir.Location:
        self.latest = _place(node)
        self.ops[self.latest] = node.target.__name__ if isroutine(node.target) else str(node.target)
        return ir.Location.name(self.latest, context=self._c)
