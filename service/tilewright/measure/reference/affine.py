"""The `affine` dialect."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.ir.edit import integers
from tilewright.ir.tags import error_at
from tilewright.measure.reference.control import loop_ranges
from tilewright.measure.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.measure.reference.rounding import Array
from tilewright.measure.reference.shapes import checked

DIVISIONS: dict[Any, Callable[[Array, Array], Any]] = {
    ir.AffineModExpr: operator.mod,
    ir.AffineFloorDivExpr: operator.floordiv,
    ir.AffineCeilDivExpr: lambda left, right: -(-left // right),
}
OPERATORS = {ir.AffineAddExpr: operator.add, ir.AffineMulExpr: operator.mul, **DIVISIONS}


def apply_map(op: Instruction, attribute: str, operands: Sequence[Array]) -> list[Array]:
    affine_map = ir.AffineMapAttr(op.op.attributes[attribute]).value

    def value(expression: ir.AffineExpr) -> Array:
        if ir.AffineDimExpr.isinstance(expression):
            return operands[ir.AffineDimExpr(expression).position]
        if ir.AffineSymbolExpr.isinstance(expression):
            return operands[affine_map.n_dims + ir.AffineSymbolExpr(expression).position]
        if ir.AffineConstantExpr.isinstance(expression):
            return np.asarray(ir.AffineConstantExpr(expression).value)
        kind = next(kind for kind in OPERATORS if kind.isinstance(expression))
        binary = ir.AffineBinaryExpr(expression)
        left, right = value(binary.lhs), value(binary.rhs)
        if kind in DIVISIONS and np.any(right <= 0):
            raise error_at(op.op, f"`{expression}` divides by a number that is not positive")
        return np.asarray(OPERATORS[kind](left, right))

    return [value(result) for result in affine_map.results]


@evaluates("affine.apply", "affine.min", "affine.max", pointwise=True)
def apply(_: Interpreter, op: Instruction, *operands: Array) -> Array:
    pick = np.maximum if op.name == "affine.max" else np.minimum
    return functools.reduce(pick, apply_map(op, "map", operands))


@evaluates("affine.for")
def for_loop(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    lower, upper, _ = integers(op.op, "operandSegmentSizes")
    start = max(map(int, apply_map(op, "lowerBoundMap", operands[:lower])))
    stop = min(map(int, apply_map(op, "upperBoundMap", operands[lower : lower + upper])))
    carried, region = list(operands[lower + upper :]), op.op.regions[0]
    for point in interpreter.grid(loop_ranges(op, [start], [stop], [op.number("step")])):
        carried = interpreter.run(region, [*point, *carried])
    return carried


@evaluates("affine.load")
def load(_: Interpreter, op: Instruction, memref: Array, *operands: Array) -> Array:
    return memref[checked(op, memref, apply_map(op, "map", operands))]


@evaluates("affine.store")
def store(_: Interpreter, op: Instruction, value: Array, memref: Array, *operands: Array) -> None:
    memref[checked(op, memref, apply_map(op, "map", operands))] = value
