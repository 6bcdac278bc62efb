"""Names that tell what a kernel does, such as `conv3x3_relu_64x56x56`."""

import itertools

from iree.compiler import ir

from tilewright.graph.grouping import Group
from tilewright.graph.nodes import CHANNELS_FROM, Nodes, Role
from tilewright.graph.padding import writer_of
from tilewright.ir.body import combiner
from tilewright.ir.edit import defining_op, is_zero, walk
from tilewright.ir.naming import claim_name
from tilewright.ir.structured import Structured, structured
from tilewright.ir.types import shape_of

# The first whose ops are all there names what a kernel does to each element.
FUNCTIONS = {
    "gelu": {"math.erf"},
    "tanh": {"math.tanh"},
    "sigmoid": {"math.exp", "arith.divf"},
    "exp": {"math.exp"},
    "rsqrt": {"math.rsqrt"},
    "sqrt": {"math.sqrt"},
}
MAXIMA = ("arith.maximumf", "arith.maxnumf", "arith.maxsi", "arith.select")
REDUCTIONS = {"add": "sum", "mul": "product", "and": "all", "or": "any", "xor": "parity"}


class Names:
    def __init__(self, entry: str, given: dict[Group, str]) -> None:
        self._given = given
        self._taken = {entry, *given.values()}

    def of(self, group: Group, nodes: Nodes) -> str:
        if group in self._given:
            return self._given[group]
        # A number can look like a shape: `add_2` is also the `add` of two elements.
        return claim_name(_name(group, nodes), self._taken)


def _name(group: Group, nodes: Nodes) -> str:
    by_role = {nodes.roles[op]: op for op in group.ops}
    inner = [nested for op in group.ops if op not in group.feeding for nested in walk(op)]
    names = {op.name for op in inner}
    function = "relu" if any(map(_is_relu, inner)) else None
    function = next((key for key, ops in FUNCTIONS.items() if ops <= names), function)
    root = writer_of(group.ops[0]) or group.ops[0]
    sizes = [size or 0 for result in list(root.results)[:1] for size in shape_of(result.type)]
    if CHANNELS_FROM in root.attributes and sizes:
        sizes.insert(ir.IntegerAttr(root.attributes[CHANNELS_FROM]).value, sizes.pop())
    sizes = list(itertools.dropwhile(lambda size: size == 1, sizes))
    words: list[str | None]
    softmax = next((op for op in group.ops if op.name == "linalg.softmax"), None)
    if softmax and softmax in group.feeding:
        words, sizes = ["attention"], [*sizes, shape_of(softmax.result.type)[-1] or 0]
    elif Role.PRODUCT in by_role and (view := structured(by_role[Role.PRODUCT])):
        stem, depth = _product(view)
        words, sizes = [stem, function], sizes + depth
    elif Role.REDUCTION in by_role:
        words = [_reduction(by_role[Role.REDUCTION], names)]
    else:
        words = ["gather" if "tensor.extract" in names else None, function]
        words = words if any(words) else [_plain(root)]
    return "_".join(filter(None, [*words, "x".join(map(str, sizes))]))


def _product(view: Structured) -> tuple[str, list[int]]:
    """Also returns the length of a matmul's sums."""
    if window := _window(view):
        has_channels = len(view.carried_loops) > window.count("x") + 1
        return f"{'conv' if has_channels else 'depthwise'}{window}", []
    sizes = view.static_sizes()
    batches = view.loops_of(0) & view.loops_of(1) & set(view.parallel_loops)
    stem = "batch_matmul" if any(sizes[loop] != 1 for loop in batches) else "matmul"
    return stem, [sizes[loop] or 0 for loop in view.carried_loops]


def _window(view: Structured) -> str:
    sliding = {loop for index in view.maps[0] if len(index.loops) > 1 for loop in index.loops}
    sizes = view.static_sizes()
    return "x".join(str(sizes[loop]) for loop in view.carried_loops if loop in sliding)


def _reduction(op: ir.Operation, names: set[str]) -> str:
    view = structured(op)
    if view is None or {"math.exp", "arith.divf"} <= names:
        return "softmax"
    if names & {"math.rsqrt", "math.sqrt"}:
        return "norm"
    found = combiner(view, 0)
    kind = REDUCTIONS.get(found.kind, found.kind[:3]) if found else "reduce"
    return f"{kind}pool{window}" if view.inputs and (window := _window(view)) else kind


def _plain(root: ir.Operation) -> str:
    if root.name != "linalg.generic" or (view := structured(root)) is None:
        return root.name.rpartition(".")[2]
    last = defining_op(view.yielded[0])
    return "copy" if last is None else last.name.rpartition(".")[2]


def _is_relu(op: ir.Operation) -> bool:
    return op.name in MAXIMA and any(map(is_zero, op.operands))
