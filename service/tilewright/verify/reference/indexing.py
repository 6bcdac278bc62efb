"""`tensor.gather`, `tensor.scatter` and the `index` dialect."""

import operator
from typing import Any

import numpy as np

from tilewright.verify.reference.integers import BINARY, DIVISIONS, SHIFTS, signed, unsigned, wrap
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, integers
from tilewright.verify.reference.shapes import checked

# Each is called as its like in `arith`, without the last letter: `index.divs` for `arith.divsi`.
FORMULAS: dict[str, tuple[Any, Any]] = {
    name.replace("arith", "index").removesuffix("i"): formula
    for name, formula in (*BINARY.items(), *DIVISIONS.items(), *SHIFTS.items())
}


@evaluates(*FORMULAS, pointwise=True)
def binary(_: Interpreter, op: Instruction, left: Array, right: Array) -> Array:
    if ("div" in op.name or "rem" in op.name) and not np.all(right):
        raise op.fault(f"{op.name} divides by zero")
    widen, function = FORMULAS[op.name]
    return wrap(function(widen(left), widen(right)), op.dtype)


@evaluates("index.cmp", pointwise=True)
def compare(_: Interpreter, op: Instruction, left: Array, right: Array) -> Array:
    predicate = str(op.op.attributes["pred"]).removesuffix(">").split()[-1]
    widen = unsigned if predicate[0] == "u" else signed
    return np.asarray(getattr(operator, predicate[-2:])(widen(left), widen(right)))


@evaluates("index.casts", "index.castu", pointwise=True)
def cast(_: Interpreter, op: Instruction, values: Array) -> Array:
    return wrap(signed(values) if op.name == "index.casts" else unsigned(values), op.dtype)


@evaluates("index.constant", "index.bool.constant", "index.sizeof", pointwise=True)
def literal(_: Interpreter, op: Instruction) -> Array:
    return wrap(np.asarray(64 if op.name == "index.sizeof" else op.number("value")), op.dtype)


def _picked(op: Instruction, name: str, whole: Array, indices: Array) -> tuple[list[int], Any]:
    """An order of the dimensions in which the picked ones come first, and the index into those."""
    picked = integers(op.op, name)
    order = picked + [axis for axis in range(whole.ndim) if axis not in picked]
    shape = np.broadcast_to(False, [whole.shape[axis] for axis in picked])
    return order, checked(op, shape, list(np.moveaxis(signed(indices), -1, 0)))


@evaluates("tensor.gather")
def gather(interpreter: Interpreter, op: Instruction, source: Array, indices: Array) -> Array:
    order, places = _picked(op, "gather_dims", source, indices)
    result = interpreter.unknowns.moved(lambda each: each.transpose(order)[places], source)
    if op.results[0].type.rank == result.ndim:  # type: ignore[attr-defined]
        return result
    return np.expand_dims(result, [indices.ndim - 1 + axis for axis in order[: len(places)]])


@evaluates("tensor.scatter")
def scatter(
    interpreter: Interpreter, op: Instruction, source: Array, whole: Array, indices: Array
) -> Array:
    order, places = _picked(op, "scatter_dims", whole, indices)
    result = interpreter.unknowns.copy(whole)
    target = result.transpose(order)
    interpreter.unknowns.assign(target, source.reshape(target[places].shape), places)
    return result
