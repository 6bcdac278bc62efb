"""From the `torch` dialect to linalg on tensors, or to a list of the ops that stand in the way."""

from collections.abc import Iterator, Mapping

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends.importing import extremes, leftovers, passes, views
from tilewright.frontends.importing.refusals import Obstacle, refusal
from tilewright.frontends.text.known_ops import known_ops
from tilewright.ir.context import new_context
from tilewright.ir.declared import DECLARED
from tilewright.ir.edit import (
    body,
    clone,
    create,
    defining_op,
    free_values,
    functions,
    inside,
    operations,
    walk,
)
from tilewright.ir.types import DTYPES, element_type

TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline,canonicalize,cse,symbol-dce"
# The passes' words for an op that they have no rule for, which add nothing to its name.
NO_RULE = "failed to legalize operation"


def lower(module: ir.Module, to_torch: str, ops_by_node: Mapping[str, str]) -> ir.Module:
    """Each op's location names its node. `to_torch` are the passes that come first."""
    try:
        lowered = _lowered(module, to_torch)
    except passes.PassError as error:
        if obstacles := list(_failing_alone(module, to_torch, ops_by_node)):
            raise refusal(obstacles) from None
        cause = str(error).partition("\n")[0]
        raise InputError.at("ir", f"the model cannot be lowered to linalg: {cause}") from None
    if foreign := list(_foreign(lowered)):
        raise refusal(Obstacle(ops_by_node.get(node, "an op"), node, why) for node, why in foreign)
    return lowered


def node_of(location: ir.Location) -> str | None:
    if location.is_a_name():
        return location.name_str
    if location.is_a_callsite():
        return node_of(location.caller)
    if location.is_a_fused():
        return next(filter(None, map(node_of, location.locations)), None)
    return None


def is_accepted(op: ir.Operation) -> bool:
    return op.name in known_ops() or op.name.startswith(("complex.", "index."))


def _lowered(module: ir.Module, to_torch: str) -> ir.Module:
    in_torch = after(to_torch, module)
    views.lower_dynamic_views(in_torch)
    lowered = after(TO_LINALG, in_torch)
    extremes.keep_nan(lowered)
    leftovers.expand(lowered)
    return lowered


def after(pipeline: str, module: ir.Module) -> ir.Module:
    text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    lowered = passes.run(pipeline, text=str(text))
    try:
        return ir.Module.parse(lowered, new_context(for_any_dialect=True))
    except ir.MLIRError:  # They may make a type that cannot be, such as one of a negative size.
        raise passes.PassError(NO_RULE) from None


def _foreign(module: ir.Module) -> Iterator[tuple[str, str]]:
    """The nodes that have become something that we do not accept, and what that is."""
    seen = set()
    for op in walk(module.operation):
        node = node_of(op.location)
        if node is None or node in seen:
            continue
        elements = {str(element_type(value.type)) for value in (*op.operands, *op.results)}
        if not is_accepted(op):
            seen.add(node)
            yield node, f"it needs `{op.name}`"
        elif others := sorted(elements - DTYPES.keys() - DECLARED.keys()):
            seen.add(node)
            yield node, f"it needs the type {others[0]}"


def _failing_alone(
    module: ir.Module, to_torch: str, ops_by_node: Mapping[str, str]
) -> Iterator[Obstacle]:
    """Passes stop at the first fault, and a crash names no op. So each op is tried by itself."""
    causes: dict[str, str | None] = {}
    for op in operations(body(functions(module)[0])):
        node = node_of(op.location) or ""
        if node not in ops_by_node or not any(map(_is_computed, op.results)):
            continue
        alone = _outlined(op)
        key = str(alone.operation.get_asm(print_generic_op_form=True))
        if key not in causes:
            try:
                causes[key] = next((why for _, why in _foreign(_lowered(alone, to_torch))), None)
            except passes.PassError as error:
                causes[key] = "" if str(error).startswith(NO_RULE) else str(error)
        if (cause := causes[key]) is not None:
            yield Obstacle(ops_by_node[node], node, cause)


def _is_computed(value: ir.Value) -> bool:
    """A tensor that is no constant."""
    op = defining_op(value)
    is_literal = op is not None and (
        op.name == "torch.vtensor.literal"
        or (op.name == "torch.operator" and str(op.attributes["name"]) == '"onnx.Constant"')
    )
    return str(value.type).startswith("!torch.vtensor") and not is_literal


def _outlined(op: ir.Operation) -> ir.Module:
    """A function of the op, with the constants, numbers and lists that it takes."""
    arguments: dict[ir.Value, None] = {}
    needed: dict[ir.Operation, None] = {}

    def gather(user: ir.Operation) -> None:
        for value in free_values(user):
            maker = defining_op(value)
            if maker is None or _is_computed(value):
                arguments[value] = None
            elif maker not in needed:
                gather(maker)
        needed[user] = None

    gather(op)
    parent = op.parent
    assert parent is not None
    results = [result for result in op.results if _is_computed(result)]
    types = [value.type for value in arguments]
    with op.context, ir.Location.unknown():
        module = ir.Module.create()
        kept = {name: parent.attributes[name] for name in _torch_attributes(parent)}
        signature = ir.TypeAttr.get(ir.FunctionType.get(types, [value.type for value in results]))
        attributes = kept | {"sym_name": ir.StringAttr.get("f"), "function_type": signature}
        with inside(module.body):
            function = ir.Operation.create("func.func", attributes=attributes, regions=1)
        block = function.regions[0].blocks.append(*types)
        mapping: dict[ir.Value, ir.Value] = dict(zip(arguments, block.arguments, strict=True))
        with inside(block):
            for each in needed:
                clone(each, mapping)
            create("func.return", [mapping[result] for result in results], [])
    return module


def _torch_attributes(function: ir.Operation) -> list[str]:
    names = (function.attributes[n].name for n in range(len(function.attributes)))
    return [name for name in names if name.startswith("torch.")]
