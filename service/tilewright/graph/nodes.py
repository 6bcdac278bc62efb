"""What part each op of a function plays when it is cut into kernels."""

import enum
from collections import defaultdict
from collections.abc import Container

from iree.compiler import ir

from tilewright.graph.masks import is_index_mask
from tilewright.graph.streaming import is_cheaper_unstored
from tilewright.ir.body import is_passthrough, is_product
from tilewright.ir.edit import behind, body, defining_op, free_values, operations, walk
from tilewright.ir.structured import structured
from tilewright.ir.types import element_count, is_float, is_tensor

# They show the same memory in another shape.
RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.reshape", "tensor.cast")
# They cost nothing inside the kernel that uses them.
FREE = (
    "tensor.empty",
    "tensor.splat",
    "tensor.from_elements",
    "tensor.extract_slice",
    "linalg.fill",
)
# On an op that must run each time, though its result never changes.
EVERY_RUN = "tilewright.every_run"
# On an op whose result has its channels last: the dimension that they have in the program.
CHANNELS_FROM = "tilewright.channels_from"
# A list of integers as short as this is likely to be a shape.
SHAPE_LENGTH = 8


class Role(enum.Enum):
    RESHAPE = enum.auto()
    # Each kernel that uses it gets a copy of the op.
    REPEATED = enum.auto()
    # Data, which kernels get as an argument.
    WEIGHT = enum.auto()
    PRODUCT = enum.auto()
    REDUCTION = enum.auto()
    ELEMENTWISE = enum.auto()
    # A transposition or a padding.
    MOVE = enum.auto()
    OTHER = enum.auto()


class Nodes:
    """The ops of a function's one block that its results or its assertions need."""

    def __init__(self, function: ir.Operation) -> None:
        *ops, last = operations(body(function))
        self.reads = {op: free_values(op) for op in (*ops, last)}
        self.roles = {op: role_of(op) for op in ops}
        self.fixed = fixed_ops(function, self.reads)
        # The ops that do work with an op's results, past reshapes and repeated ops.
        self.consumers: dict[ir.Operation, set[ir.Operation]] = defaultdict(set)
        self.last = last
        self.ops: list[ir.Operation] = []
        for op in [last, *reversed(ops)]:
            if op == last or self.consumers[op] or _may_assert(op):
                self._link(op)
        self.ops.reverse()

    def is_transparent(self, op: ir.Operation) -> bool:
        return self.roles.get(op) in (Role.RESHAPE, Role.REPEATED)

    def _link(self, op: ir.Operation) -> None:
        repeats = self._only_arranges_weights, self._is_made_in_registers, self._masks_as_it_goes
        if op != self.last:
            self.ops.append(op)
            if not self.consumers[op]:
                self.roles[op] = Role.OTHER
                self.fixed.discard(op)
            elif any(check(op) for check in repeats):
                self.roles[op] = Role.REPEATED
        takers = self.consumers[op] if self.is_transparent(op) else {op}
        for maker in filter(None, map(defining_op, self.reads[op])):
            self.consumers[maker] |= takers

    def _only_arranges_weights(self, op: ir.Operation) -> bool:
        """A product reads through a transposition, and then packs its weights just once."""
        takers = self.consumers[op]
        is_for_products = all(self.roles.get(it) is Role.PRODUCT for it in takers)
        view = structured(op) if self.roles[op] is Role.MOVE else None
        is_transposition = view is not None and all(it.loop is not None for it in view.maps[0])
        return is_transposition and op in self.fixed and is_for_products and not takers & self.fixed

    def _masks_as_it_goes(self, op: ir.Operation) -> bool:
        takers = self.consumers[op]
        is_for_maps = all(self.roles.get(it) is Role.ELEMENTWISE for it in takers)
        return op in self.fixed and is_for_maps and not takers & self.fixed and is_index_mask(op)

    def _is_made_in_registers(self, op: ir.Operation) -> bool:
        takers = self.consumers[op]
        is_open = self.roles[op] is Role.ELEMENTWISE and EVERY_RUN not in op.attributes
        has_one_taker = len(takers) == 1 and not takers & self.fixed
        return is_open and has_one_taker and is_cheaper_unstored(op, is_weight=op in self.fixed)


def role_of(op: ir.Operation) -> Role:
    if op.name in RESHAPES:
        return Role.RESHAPE
    if op.name in FREE or (op.results and not any(map(is_tensor, op.results))):
        return Role.REPEATED
    if op.name == "arith.constant":
        return Role.REPEATED if _is_a_literal(op) else Role.WEIGHT
    if (view := structured(op)) is None:
        plain = {"linalg.softmax": Role.REDUCTION, "tensor.pad": Role.MOVE}
        return plain.get(op.name, Role.OTHER)
    if EVERY_RUN in op.attributes:
        return Role.ELEMENTWISE
    if view.carried_loops:
        return Role.PRODUCT if is_product(view) else Role.REDUCTION
    if len(view.inputs) == len(view.outputs) == 1 and is_passthrough(view):
        is_broadcast = len(view.loops_of(0)) < view.loop_count
        return Role.REPEATED if is_broadcast else Role.MOVE
    return Role.ELEMENTWISE


def with_makers(ops: list[ir.Operation], given: Container[ir.Value]) -> set[ir.Operation]:
    """The ops, and all that they need beyond the `given` values."""
    needed, pending = set(ops), list(ops)
    while pending:
        makers = (defining_op(value) for value in free_values(pending.pop()) if value not in given)
        new = {maker for maker in makers if maker is not None} - needed
        needed |= new
        pending += new
    return needed


def fixed_ops(
    function: ir.Operation, reads: dict[ir.Operation, list[ir.Value]] | None = None
) -> set[ir.Operation]:
    """Those whose results depend on no argument."""
    fixed: set[ir.Operation] = set()
    for op in operations(body(function))[:-1]:
        makers = map(defining_op, reads[op] if reads else free_values(op))
        if EVERY_RUN not in op.attributes and all(it is not None and it in fixed for it in makers):
            fixed.add(op)
    return fixed


def through_reshapes(value: ir.Value) -> ir.Value:
    return behind(value, RESHAPES)


def _is_a_literal(constant: ir.Operation) -> bool:
    value = constant.attributes["value"]
    if not isinstance(value, ir.DenseElementsAttr):
        return False
    is_a_shape = not is_float(value.type) and element_count(constant.result) <= SHAPE_LENGTH
    return value.is_splat or is_a_shape


def _may_assert(op: ir.Operation) -> bool:
    return any(nested.name == "cf.assert" for nested in walk(op)) or (
        not op.results and len(op.regions) > 0
    )
