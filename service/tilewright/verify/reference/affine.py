"""The `affine` dialect."""

import functools
import itertools
import math
import re
from collections.abc import Sequence

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.control import branch, loop_ranges
from tilewright.verify.reference.expressions import expression_of
from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, filled_in, integers
from tilewright.verify.reference.shapes import checked, element

CONSTRAINT = re.compile(r" (>=|==) 0")


def apply_map(op: Instruction, name: str, operands: Sequence[Array]) -> list[Array]:
    return _results(op, op.op.attributes[name], operands)


def _results(op: Instruction, attribute: ir.Attribute, operands: Sequence[Array]) -> list[Array]:
    affine_map = ir.AffineMapAttr(attribute).value
    results = [expression_of(result, affine_map.n_dims) for result in affine_map.results]
    try:
        return [np.asarray(result.at(operands)) for result in results]
    except ZeroDivisionError as error:
        raise op.fault(str(error)) from None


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


def constraints_of(op: ir.Operation) -> tuple[ir.Attribute, list[str]]:
    """The bindings do not open a set, so it is read as a map, and a test against 0 per result."""
    text = str(op.attributes["condition"])
    as_map = CONSTRAINT.sub("", text).replace("affine_set", "affine_map").replace(" : ", " -> ")
    return ir.Attribute.parse(as_map), CONSTRAINT.findall(text)


@evaluates("affine.if")
def if_in_set(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    sides, tests = constraints_of(op.op)
    constraints = zip(_results(op, sides, operands), tests, strict=True)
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
        raise op.fault(f"the basis of {op.name} is not positive")
    return basis[len(basis) - digits + 1 :]


@evaluates("affine.load", moves=True)
def load(interpreter: Interpreter, op: Instruction, memref: Array, *operands: Array) -> Array:
    return element(interpreter, op, memref, *apply_map(op, "map", operands))


@evaluates("affine.store", moves=True)
def store(
    interpreter: Interpreter, op: Instruction, value: Array, memref: Array, *operands: Array
) -> None:
    interpreter.unknowns.assign(memref, value, checked(op, memref, apply_map(op, "map", operands)))
