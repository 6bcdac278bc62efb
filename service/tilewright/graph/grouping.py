"""Decides which ops share a kernel: an op joins the kernel of all that use it, if that pays."""

import contextlib
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.graph.nodes import Nodes, Role, through_reshapes
from tilewright.graph.padding import writer_of
from tilewright.ir.edit import defining_op
from tilewright.ir.ops.attention import attention_around
from tilewright.ir.structured import structured
from tilewright.ir.traits import SLICES
from tilewright.ir.types import element_count

# A long chain is cut, so that its pieces are quick to schedule, and often equal.
MOST_OPS = 32
# A cut through a pipeline of stencils would send whole images to memory.
MOST_STENCIL_OPS = 256


@dataclass(eq=False)
class Group:
    """The first op is the last to run, and the only one whose results leave the kernel."""

    ops: list[ir.Operation] = field(default_factory=list)
    roles: set[Role] = field(default_factory=set)
    # The product, and the ops that only bring its inputs into shape.
    feeding: set[ir.Operation] = field(default_factory=set)
    has_stencil: bool = False


def group(nodes: Nodes) -> list[Group]:
    """In an order in which they can run."""
    epilogues, attention = _epilogues(nodes), _parts_of_attention(nodes)
    groups: list[Group] = []
    group_of: dict[ir.Operation, Group] = {}
    for op in reversed(nodes.ops):
        role = nodes.roles[op]
        if nodes.is_transparent(op) or role is Role.WEIGHT:
            continue
        homes = {group_of.get(consumer) for consumer in nodes.consumers[op]}
        home = homes.pop() if len(homes) == 1 else None
        if home is None or not (op in attention or _may_join(op, home, nodes, op in epilogues)):
            groups.append(home := Group())
        if role is Role.PRODUCT or nodes.consumers[op] & home.feeding:
            home.feeding.add(op)
        home.ops.append(op)
        home.roles.add(role)
        home.has_stencil |= role is Role.ELEMENTWISE and _reads_shifted(op)
        group_of[op] = home
    return groups[::-1]


def _may_join(op: ir.Operation, home: Group, nodes: Nodes, is_epilogue: bool) -> bool:
    role, takers = nodes.roles[op], nodes.consumers[op]
    most = MOST_STENCIL_OPS if home.has_stencil else MOST_OPS
    if len(home.ops) >= most or (op in nodes.fixed) != (home.ops[0] in nodes.fixed):
        return False
    if role is Role.OTHER or Role.OTHER in home.roles:
        return False
    if role is Role.PRODUCT:
        return home.roles <= {Role.ELEMENTWISE, Role.MOVE} and _is_read_whole(op, nodes)
    if role is Role.MOVE:
        writer = writer_of(op)
        return writer is None or nodes.roles[writer] is not Role.ELEMENTWISE
    if takers & home.feeding:
        return False
    if role is Role.REDUCTION:
        return Role.PRODUCT not in home.roles
    return not (is_epilogue and Role.REDUCTION in home.roles)


def _parts_of_attention(nodes: Nodes) -> set[ir.Operation]:
    """They share the kernel of their last product, so that the scores need not be stored."""
    parts: set[ir.Operation] = set()
    for op in nodes.ops:
        with contextlib.suppress(Refusal):
            if op.name == "linalg.softmax" and op not in nodes.fixed:
                parts |= {op, *attention_around(op).members}
    return parts - nodes.fixed


def _reads_shifted(op: ir.Operation) -> bool:
    """Whether it reads most of a tensor, as a slice or at an offset."""
    view = structured(op)
    if view and any(index.loops and index.offset for results in view.maps for index in results):
        return True
    slices = (it for it in map(defining_op, op.operands) if it and it.name in SLICES)
    return any(2 * element_count(it.result) > element_count(it.operands[0]) for it in slices)


def _is_read_whole(product: ir.Operation, nodes: Nodes) -> bool:
    """Whether its takers go over its elements once, and so can do that tile by tile."""
    count = element_count(product.results[0])
    return all(element_count(taker.results[0]) == count for taker in nodes.consumers[product])


def _epilogues(nodes: Nodes) -> set[ir.Operation]:
    """The elementwise ops that are best done while a product's result is in registers."""
    found: set[ir.Operation] = set()
    for op in nodes.ops:
        if nodes.roles[op] is not Role.ELEMENTWISE:
            continue
        for maker in filter(None, map(defining_op, map(through_reshapes, op.operands))):
            is_open = all(nodes.roles.get(it) is Role.ELEMENTWISE for it in nodes.consumers[maker])
            is_fresh = maker in found or nodes.roles[maker] is Role.PRODUCT
            if is_fresh and is_open and _is_read_whole(maker, nodes):
                found.add(op)
    return found
