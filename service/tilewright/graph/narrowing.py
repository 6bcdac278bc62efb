"""Keeps an f32 weight in 16 bits where that changes no value, and a matmul waits for its bytes.

Models that were trained or published in 16 bits are usually exported in f32.
"""

from collections import defaultdict

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.graph.nodes import RESHAPES, Role, role_of
from tilewright.graph.plan import NARROWS
from tilewright.ir import build, storage
from tilewright.ir.affine import projection
from tilewright.ir.body import is_passthrough, is_streamed
from tilewright.ir.constants import Weights, to_numpy
from tilewright.ir.edit import after, before, body, create, defining_op, operations, users
from tilewright.ir.structured import BodyBuilder, make_generic, structured
from tilewright.ir.types import element_count, element_type
from tilewright.targets import Target

# Of all such weights together. Fewer stay in a cache, where widening can cost more than it saves.
FEWEST_ELEMENTS = 1 << 22
# Most weights are told from their first piece to need all their bits.
PIECE = 1 << 16
# The returned IR may be posted with other weights.
NOT_EXACT = "a weight has values that {} cannot hold: with these weights, compile the original"

Use = tuple[ir.Operation, int]


def narrow_exact_weights(function: ir.Operation, weights: Weights, target: Target) -> None:
    found = _streamed_weights(function)
    if sum(element_count(it.result) for it in found) < FEWEST_ELEMENTS:
        return
    for maker, uses in found.items():
        elements = to_numpy(_source(maker).attributes["value"], weights).ravel(order="K")
        if (narrow := _type_that_holds(elements, target)) is None:
            continue
        with after(maker):
            narrowing = _mapped(maker.result, narrow, _shorten)
        narrowing.attributes[NARROWS] = ir.UnitAttr.get()
        for user, number in uses:
            with before(user):
                user.operands[number] = _mapped(narrowing.result, ir.F32Type.get(), _widen).result


def _streamed_weights(function: ir.Operation) -> dict[ir.Operation, list[Use]]:
    """By the op that gives the weight, in any arrangement."""
    found = defaultdict(list)
    products = (structured(op) for op in operations(body(function)) if role_of(op) is Role.PRODUCT)
    factors = ((view, number) for view in products if view for number in (0, 1))
    for user, number in (_first_own_use(it.op, n) for it, n in factors if is_streamed(it, n)):
        value = user.operands[number]
        maker = defining_op(value) if str(element_type(value.type)) == "f32" else None
        if maker and role_of(_source(maker)) is Role.WEIGHT:
            found[maker].append((user, number))
    return found


def _first_own_use(user: ir.Operation, number: int) -> Use:
    """Back through the ops that only arrange the operand, for this user alone."""
    maker = defining_op(user.operands[number])
    is_own = maker and _only_arranges(maker) and len(users(maker.result)) == 1
    return _first_own_use(maker, 0) if maker and is_own else (user, number)


def _source(op: ir.Operation) -> ir.Operation:
    while _only_arranges(op) and (maker := defining_op(op.operands[0])):
        op = maker
    return op


def _only_arranges(op: ir.Operation) -> bool:
    view = structured(op)
    is_move = view is not None and len(view.inputs) == 1 and is_passthrough(view)
    is_plain = op.name in RESHAPES or is_move
    return is_plain and element_count(op.operands[0]) == element_count(op.result)


def _type_that_holds(elements: NDArray[np.float32], target: Target) -> ir.Type | None:
    pieces = [elements[start : start + PIECE] for start in range(0, elements.size, PIECE)]
    if not any(np.bitwise_or.reduce(it.view(np.uint32)) & 0xFFFF for it in pieces):
        return ir.BF16Type.get()
    if not target.converts_f16:
        return None
    with np.errstate(all="ignore"):
        is_exact = all(np.array_equal(it.astype(np.float16), it) for it in pieces)
    return ir.F16Type.get() if is_exact else None


def _mapped(tensor: ir.Value, element: ir.Type, formula: BodyBuilder) -> ir.Operation:
    sizes = storage.sizes_of(tensor)
    each = projection(range(len(sizes)))
    blank = storage.empty(sizes, element)
    return make_generic([tensor], [blank], [each, each], len(sizes), [], formula)


def _shorten(values: list[ir.Value]) -> list[ir.Value]:
    wide, output = values
    short = create("arith.truncf", [wide], [output.type]).result
    is_exact = build.compare_floats("ueq", _widen([short])[0], wide)
    create("cf.assert", [is_exact], msg=ir.StringAttr.get(NOT_EXACT.format(output.type)))
    return [short]


def _widen(values: list[ir.Value]) -> list[ir.Value]:
    return [create("arith.extf", values[:1], [ir.F32Type.get()]).result]
