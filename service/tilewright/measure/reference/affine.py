"""The `affine` dialect."""

import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.ir.edit import integers
from tilewright.ir.tags import error_at
from tilewright.measure.reference.control import branch, loop_ranges
from tilewright.measure.reference.interpreter import (
    Instruction,
    Interpreter,
    UnsupportedError,
    evaluates,
    filled_in,
)
from tilewright.measure.reference.rounding import Array
from tilewright.measure.reference.shapes import checked

DIVISIONS: dict[Any, Callable[[Array, Array], Any]] = {
    ir.AffineModExpr: operator.mod,
    ir.AffineFloorDivExpr: operator.floordiv,
    ir.AffineCeilDivExpr: lambda left, right: -(-left // right),
}
OPERATORS = {ir.AffineAddExpr: operator.add, ir.AffineMulExpr: operator.mul, **DIVISIONS}
CONSTRAINT = re.compile(r" (>=|==) 0")


def apply_map(op: Instruction, name: str, operands: Sequence[Array]) -> list[Array]:
    return _results(op, op.op.attributes[name], operands)


def _results(op: Instruction, attribute: ir.Attribute, operands: Sequence[Array]) -> list[Array]:
    affine_map = ir.AffineMapAttr(attribute).value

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


@evaluates("affine.parallel")
def parallel(interpreter: Interpreter, op: Instruction, *operands: Array) -> None:
    if op.results:
        raise UnsupportedError("it reduces in an affine.parallel")
    count = ir.AffineMapAttr(op.op.attributes["lowerBoundsMap"]).value.n_inputs
    bounds = []
    for end, pick, used in (("lower", max, operands[:count]), ("upper", min, operands[count:])):
        results = map(int, apply_map(op, f"{end}BoundsMap", used))
        groups = integers(op.op, f"{end}BoundsGroups")
        bounds.append([pick(itertools.islice(results, size)) for size in groups])
    for point in interpreter.grid(loop_ranges(op, bounds[0], bounds[1], integers(op.op, "steps"))):
        interpreter.run(op.op.regions[0], point)


@evaluates("affine.if")
def if_in_set(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    # The bindings do not open a set attribute, so its constraints are read as a map's results.
    text = str(op.op.attributes["condition"])
    as_map = CONSTRAINT.sub("", text).replace("affine_set", "affine_map").replace(" : ", " -> ")
    sides = _results(op, ir.Attribute.parse(as_map), operands)
    constraints = zip(sides, CONSTRAINT.findall(text), strict=True)
    holds = all(side >= 0 if kind == ">=" else side == 0 for side, kind in constraints)
    return branch(interpreter, op, np.asarray(holds))


@evaluates("affine.delinearize_index", pointwise=True)
def delinearize(_: Interpreter, op: Instruction, index: Array, *dynamic: Array) -> list[Array]:
    digits = []
    for size in reversed(_inner_basis(op, dynamic, len(op.results))):
        index, digit = np.divmod(index, size)
        digits.append(digit)
    return [index, *reversed(digits)]


@evaluates("affine.linearize_index", pointwise=True)
def linearize(_: Interpreter, op: Instruction, *operands: Array) -> Array:
    count = integers(op.op, "operandSegmentSizes")[0]
    basis = _inner_basis(op, operands[count:], count)
    return np.asarray(sum(digit * math.prod(basis[n:]) for n, digit in enumerate(operands[:count])))


def _inner_basis(op: Instruction, dynamic: Sequence[Array], digits: int) -> list[int]:
    """Without the outermost size, which is optional and changes nothing."""
    if any(size.size != 1 for size in dynamic):
        raise UnsupportedError(f"the basis of {op.name} varies")
    basis = filled_in(integers(op.op, "static_basis"), (size.reshape(()) for size in dynamic))
    if min(basis, default=1) <= 0:
        raise error_at(op.op, f"the basis of {op.name} is not positive")
    return basis[len(basis) - digits + 1 :]


@evaluates("affine.load")
def load(_: Interpreter, op: Instruction, memref: Array, *operands: Array) -> Array:
    return memref[checked(op, memref, apply_map(op, "map", operands))]


@evaluates("affine.store")
def store(_: Interpreter, op: Instruction, value: Array, memref: Array, *operands: Array) -> None:
    memref[checked(op, memref, apply_map(op, "map", operands))] = value
