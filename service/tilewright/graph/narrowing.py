"""Keeps an f32 weight in 16 bits where that changes no value, and a matmul waits for its bytes.

Models that were trained or published in 16 bits are usually exported in f32.
"""

from collections import defaultdict

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.graph.nodes import RESHAPES, Role, fixed_ops, role_of
from tilewright.graph.plan import NARROWS
from tilewright.ir import build, storage
from tilewright.ir.affine import projection
from tilewright.ir.body import is_passthrough, is_streamed
from tilewright.ir.bufferization.partial_writes import reaches_every_element
from tilewright.ir.constants import Weights, to_numpy
from tilewright.ir.edit import before, body, create, defining_op, operations
from tilewright.ir.structured import Structured, make_generic, structured
from tilewright.ir.types import element_count, element_type
from tilewright.targets import Target

# Of all such weights together. Fewer stay in a cache, where widening can cost more than it saves.
FEWEST_ELEMENTS = 1 << 22
# Most weights are told from their first piece to need all their bits.
PIECE = 1 << 16
# The returned IR may be posted with other weights.
NOT_EXACT = "a weight has values that {} cannot hold: with these weights, compile the original"


def narrow_exact_weights(function: ir.Operation, weights: Weights, target: Target) -> None:
    found = _streamed_factors(function)
    constants = {factor: it for factor in found if (it := _constant_behind(factor))}
    if sum(map(element_count, constants)) < FEWEST_ELEMENTS:
        return
    for factor, constant in constants.items():
        elements = to_numpy(constant.attributes["value"], weights).ravel(order="K")
        if (narrow := _type_that_holds(elements, target)) is None:
            continue
        first_user, _ = found[factor][0]
        with before(first_user.op):
            narrowed = _narrowed(factor, narrow)
        for product, number in found[factor]:
            _widen_inside(product, number, narrowed)


def _streamed_factors(function: ir.Operation) -> dict[ir.Value, list[tuple[Structured, int]]]:
    found, fixed = defaultdict(list), fixed_ops(function)
    for op in operations(body(function)):
        view = structured(op) if role_of(op) is Role.PRODUCT and op not in fixed else None
        for number in (0, 1):
            if view and is_streamed(view, number) and _is_f32(view.operands[number], op.results[0]):
                found[view.operands[number]].append((view, number))
    return found


def _is_f32(*tensors: ir.Value) -> bool:
    return all(str(element_type(it.type)) == "f32" for it in tensors)


def _constant_behind(value: ir.Value) -> ir.Operation | None:
    """The weight of which the value is an arrangement, if it is one."""
    while (op := defining_op(value)) and _only_arranges(op):
        value = op.operands[0]
    return op if op and role_of(op) is Role.WEIGHT else None


def _only_arranges(op: ir.Operation) -> bool:
    if (view := structured(op)) is None:
        return op.name in RESHAPES
    return (
        len(view.inputs) == len(view.outputs) == 1
        and is_passthrough(view)
        and reaches_every_element(view, 1)
        and element_count(view.inputs[0]) == element_count(view.outputs[0])
    )


def _type_that_holds(elements: NDArray[np.float32], target: Target) -> ir.Type | None:
    pieces = [elements[start : start + PIECE] for start in range(0, elements.size, PIECE)]
    if not any(np.bitwise_or.reduce(it.view(np.uint32)) & 0xFFFF for it in pieces):
        return ir.BF16Type.get()
    if not target.converts_f16:
        return None
    with np.errstate(all="ignore"):
        is_exact = all(np.array_equal(it.astype(np.float16), it) for it in pieces)
    return ir.F16Type.get() if is_exact else None


def _narrowed(tensor: ir.Value, element: ir.Type) -> ir.Value:
    def shorten(values: list[ir.Value]) -> list[ir.Value]:
        short = create("arith.truncf", values[:1], [element]).result
        is_exact = build.compare_floats("ueq", _widened(short), values[0])
        create("cf.assert", [is_exact], msg=ir.StringAttr.get(NOT_EXACT.format(element)))
        return [short]

    sizes = storage.sizes_of(tensor)
    each = projection(range(len(sizes)))
    blank = storage.empty(sizes, element)
    op = make_generic([tensor], [blank], [each, each], len(sizes), [], shorten)
    op.attributes[NARROWS] = ir.UnitAttr.get()
    return op.result


def _widen_inside(product: Structured, number: int, narrowed: ir.Value) -> None:
    """The op stays the one that steps name, and under any steps it widens in registers."""
    argument = ir.BlockArgument(product.arguments[number])
    product.op.operands[number] = narrowed
    argument.set_type(element_type(narrowed.type))
    with before(operations(product.body)[0]):
        wide = _widened(argument)
    argument.replace_all_uses_except(wide, operations(product.body)[0])


def _widened(number: ir.Value) -> ir.Value:
    return create("arith.extf", [number], [ir.F32Type.get()]).result
