"""Writes each group of ops as a function of its own. Equal functions become one kernel."""

from iree.compiler import ir

from tilewright.graph.grouping import Group
from tilewright.graph.names import Names
from tilewright.graph.nodes import CHANNELS_FROM, EVERY_RUN, Nodes, Role, through_reshapes
from tilewright.graph.padding import pad_in_place
from tilewright.graph.plan import NARROWS, Call, KernelSource, Plan, Tensor
from tilewright.ir import build
from tilewright.ir.constant_buffers import CONSTANT_ARGUMENT
from tilewright.ir.context import new_context
from tilewright.ir.edit import add_block, body, clone, create, defining_op, erase, walk
from tilewright.ir.naming import nameable_ops, names_by_origin, unique_names
from tilewright.ir.printing import MEMOIZED_MAPS
from tilewright.ir.tags import Origin, position

UNNAMED = "kernel"


def extract_kernels(
    module: ir.Module, function: ir.Operation, nodes: Nodes, groups: list[Group], names: Names
) -> Plan:
    extractor = _Extractor(nodes, names)
    arguments = [extractor.tensor(value) for value in body(function).arguments]
    calls = [extractor.call(group) for group in groups]
    results = [extractor.tensor(value) for value in nodes.last.operands]
    return Plan(module, function, arguments, results, calls)


class _Extractor:
    def __init__(self, nodes: Nodes, names: Names) -> None:
        self._nodes = nodes
        self._tensors: dict[ir.Value, Tensor] = {}
        self._kernels: dict[str, KernelSource] = {}
        self._names = names
        self._context = new_context()

    def tensor(self, value: ir.Value) -> Tensor:
        value = through_reshapes(value)
        if value not in self._tensors:
            maker = defining_op(value)
            if maker is None:
                self._tensors[value] = Tensor("argument", value.type)
            elif self._nodes.roles[maker] is Role.WEIGHT:
                self._tensors[value] = Tensor(
                    "constant", value.type, True, maker.attributes["value"]
                )
            else:
                self._tensors[value] = Tensor("computed", value.type, maker in self._nodes.fixed)
        return self._tensors[value]

    def call(self, group: Group) -> Call:
        root = group.ops[0]
        ops, values = self._collect(group)
        inputs, is_fixed = list(map(self.tensor, values)), root in self._nodes.fixed
        constant = [tensor.is_fixed and not is_fixed for tensor in inputs]
        holder = ir.Module.create()
        function = make_function(
            holder, UNNAMED, ops, dict(zip(values, constant, strict=True)), root
        )
        pad_in_place(function)
        text = str(holder.operation.get_asm())
        if text not in self._kernels:
            self._kernels[text] = self._source(text, self._names.of(group, self._nodes))
        positions = [position(op) for op in walk(function)]
        origins = _origins(function)
        erase(function)
        lines = sorted({line for op in group.ops if (line := position(op)[0])})
        outputs = list(map(self.tensor, _used_results(root)))
        return Call(
            self._kernels[text], inputs, outputs, positions, lines, is_fixed, root, values, origins
        )

    def _collect(self, group: Group) -> tuple[list[ir.Operation], list[ir.Value]]:
        """The kernel's ops and arguments, in an order that depends only on how they connect."""
        members = set(group.ops)
        ops: dict[ir.Operation, None] = {}
        arguments: dict[ir.Value, None] = {}
        pending = [(group.ops[0], iter(self._nodes.reads[group.ops[0]]))]
        while pending:
            _, values = pending[-1]
            if (value := next(values, None)) is None:
                ops[pending.pop()[0]] = None
                continue
            source, maker = defining_op(through_reshapes(value)), defining_op(value)
            if source is None or not (source in members or self._nodes.is_transparent(source)):
                arguments[value] = None
            elif maker is not None and maker not in ops:
                pending.append((maker, iter(self._nodes.reads[maker])))
        return list(ops), list(arguments)

    def _source(self, text: str, name: str) -> KernelSource:
        named = text.replace(f"@{UNNAMED}(", f"@{name}(", 1)
        parsed = ir.Module.parse(named, self._context)
        lines = [position(op)[0] for op in walk(parsed.body.operations[0].operation)]
        return KernelSource(name, named, lines)


def _origins(function: ir.Operation) -> list[Origin | None]:
    """The graph stage may have made several ops of one, and they need names of their own."""
    names = unique_names(names_by_origin(nameable_ops(function)))
    return [
        Origin(op.name, tuple(names[op]), position(op)[0]) if op in names else None
        for op in walk(function)
    ]


def _used_results(op: ir.Operation) -> list[ir.Value]:
    return [result for result in op.results if any(True for _ in result.uses)]


def make_function(
    holder: ir.Module,
    name: str,
    ops: list[ir.Operation],
    arguments: dict[ir.Value, bool],
    last: ir.Operation,
) -> ir.Operation:
    """Of copies of the ops. `arguments` tells for each whether it is constant."""
    types, returned = [value.type for value in arguments], _used_results(last)
    marks = [{CONSTANT_ARGUMENT: ir.UnitAttr.get()} if it else {} for it in arguments.values()]
    with ir.InsertionPoint(holder.body):
        signature = ir.FunctionType.get(types, [it.type for it in returned])
        function = build.function(name, signature, private=False)
    function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(mark) for mark in marks])
    block = add_block(function, types)
    mapping: dict[ir.Value, ir.Value] = dict(zip(arguments, block.arguments, strict=True))
    with ir.InsertionPoint(block):
        for op in ops:
            copy = clone(op, mapping)
            for key in (MEMOIZED_MAPS, EVERY_RUN, CHANNELS_FROM, NARROWS):
                if key in copy.attributes:
                    del copy.attributes[key]
        create("func.return", [mapping[value] for value in returned])
    return function
