"""A softmax, the product that sums along its rows, and the ops that work row by row for them."""

import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import projection
from tilewright.ir.analysis.alias import own_accesses
from tilewright.ir.body import is_product, sum_of_products
from tilewright.ir.edit import behind, defining_op, users, uses_of, walk
from tilewright.ir.structured import Structured, structured
from tilewright.ir.traits import TENSOR_RESHAPES
from tilewright.ir.types import element_type, is_memref, is_tensor, shape_of

INSTEAD = "`decompose` it, and `fuse` its parts"


@dataclass(frozen=True)
class Member:
    view: Structured
    # The loops that together count the softmax's rows, outermost first.
    rows: list[int]
    # None where the op works on one value for each row.
    key: int | None

    def is_in_step(self, operand: int) -> bool:
        """Whether a row of the op uses just that row of the operand."""
        return _long_loops(self.view, operand) in (self.rows, [*self.rows, self.key])


@dataclass(frozen=True)
class Attention:
    softmax: Member
    product: Member
    # The others, whose results nothing else uses.
    members: dict[ir.Operation, Member]
    after_softmax: set[ir.Operation]
    # The members and the reshapes between them, last to first.
    replaced: list[ir.Operation]
    batches: int
    queries: int
    keys: int


def attention_around(softmax: ir.Operation) -> Attention:
    """Refuses if there is none."""
    view = _as_view(softmax)
    *leading, keys = (size or 0 for size in shape_of(softmax.result.type))
    rows, later = math.prod(leading), _later_ops(softmax)
    product = _product(later, rows, keys)
    queries = product.view.static_sizes()[product.rows[-1]] or 0
    found, replaced = {product.view.op: product}, []
    pending = _makers(product.view.op) - {defining_op(product.view.outputs[0])}
    while pending:
        op = next(it for it in pending if not any(map(it.is_before_in_block, pending)))
        pending.remove(op)
        if len(op.results) != 1 or not _serves_only(op.result, found):
            continue
        own = view if op == softmax else structured(op)
        member = _member(own, rows, keys) if own and op.name != "linalg.fill" else None
        if member and (member.view.static_sizes()[member.rows[-1]] or 0) % queries == 0:
            found[op] = member
        if op in found or op.name in TENSOR_RESHAPES:
            replaced.append(op)
            pending |= _makers(op)
    if softmax not in found or defining_op(source_of(product.view.outputs[0])) in found:
        raise Refusal("its result is needed whole, and not just row by row in one product", INSTEAD)
    first = found.pop(softmax)
    del found[product.view.op]
    after, batches = found.keys() & later, rows // queries
    return Attention(first, product, found, after, replaced, batches, queries, keys)


def source_of(value: ir.Value) -> ir.Value:
    return behind(value, TENSOR_RESHAPES)


def _makers(op: ir.Operation) -> set[ir.Operation]:
    return {it for it in map(defining_op, op.operands) if it is not None and it.block == op.block}


def _as_view(op: ir.Operation) -> Structured:
    if op.name != "linalg.softmax" or not len(op.results):
        raise Refusal(
            "it is no `linalg.softmax` on tensors",
            "match one, before `decompose` and before any step that puts the function on buffers",
        )
    shape = shape_of(op.result.type)
    if not all(shape) or str(element_type(op.result.type)) not in ("f32", "f64"):
        raise Refusal("it is not of f32 or f64 with a static shape", INSTEAD)
    if ir.IntegerAttr(op.attributes["dimension"]).value != len(shape) - 1 or shape[-1] == 1:
        raise Refusal("it does not run along its last dimension", INSTEAD)
    each = projection(range(len(shape)))
    return Structured(op, [op.operands[0]], [op.operands[1]], [each, each], len(shape))


def _later_ops(softmax: ir.Operation) -> set[ir.Operation]:
    """Those that its result flows into, up to a product."""
    later, pending = set(), [softmax]
    while pending:
        for user in (it for result in pending.pop().results for it in users(result)):
            if user not in later and user.block == softmax.block:
                later.add(user)
                view = structured(user)
                is_light = user.name in TENSOR_RESHAPES or (view and not view.carried_loops)
                pending += [user] if is_light else []
    return later


def _product(later: set[ir.Operation], rows: int, keys: int) -> Member:
    views = [view for view in map(structured, later) if view and is_product(view)]
    arithmetic = sum_of_products(views[0]) if len(views) == 1 else None
    if arithmetic and not any(arithmetic.casts):
        view = views[0]
        for number in (0, 1):
            maker, loops = defining_op(view.inputs[number]), _long_loops(view, number)
            is_weights = maker is not None and (maker in later or maker.name == "linalg.softmax")
            if is_weights and _is_sliceable(view) and _counts(view, loops) == (rows, keys):
                summed = [n for n in view.carried_loops if view.static_sizes()[n] != 1]
                if len(loops) > 1 and summed == loops[-1:]:
                    return Member(view, loops[:-1], loops[-1])
    raise Refusal("it does not go into one matmul that sums along each of several rows", INSTEAD)


def _serves_only(value: ir.Value, found: dict[ir.Operation, Member]) -> bool:
    uses = uses_of(value)
    return bool(uses) and all(
        _serves_only(user.result, found)
        if user.name in TENSOR_RESHAPES
        else user in found and found[user].is_in_step(number)
        for user, number in uses
    )


def _member(view: Structured, rows: int, keys: int) -> Member | None:
    if not _is_sliceable(view):
        return None
    output = len(view.inputs)
    for number in (output, *range(output)):
        if _counts(view, loops := _long_loops(view, number)) == (rows, keys) and len(loops) > 1:
            member = Member(view, loops[:-1], loops[-1])
            return member if member.is_in_step(output) else None
    loops = _long_loops(view, output)
    return Member(view, loops, None) if loops and math.prod(_counts(view, loops)) == rows else None


def _is_sliceable(view: Structured) -> bool:
    """Every index is one loop or a constant, and each element of the one output is written."""
    shapes = [shape_of(value.type) for value in view.operands if is_tensor(value)]
    indices = [index for results in view.maps for index in results]
    written = zip(view.maps[-1], shape_of(view.outputs[0].type), strict=True)
    return (
        len(view.outputs) == 1
        and all(all(shape) for shape in shapes)
        and not any(map(is_memref, view.operands))
        and all(index.loop is not None or index.constant is not None for index in indices)
        and all(index.loop is not None or size == 1 for index, size in written)
        and len(view.loops_of(-1)) == sum(bool(index.loops) for index in view.maps[-1])
        and not any(own_accesses(op) or op.name == "vector.print" for op in walk(view.op)[1:])
    )


def _long_loops(view: Structured, operand: int) -> list[int]:
    """The loop of each dimension but those of size 1. Empty unless each has its own."""
    shape = shape_of(view.operands[operand].type) if view.maps[operand] else []
    loops = [it.loop for it, size in zip(view.maps[operand], shape, strict=True) if size != 1]
    known = [loop for loop in loops if loop is not None]
    return known if len(set(known)) == len(loops) else []


def _counts(view: Structured, loops: list[int]) -> tuple[int, int]:
    """The trips of all but the last loop together, and those of the last."""
    *leading, last = [view.static_sizes()[loop] or 0 for loop in loops] or [0]
    return math.prod(leading), last
