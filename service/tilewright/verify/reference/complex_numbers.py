"""The `complex` dialect, computed in double precision and then rounded."""

from collections.abc import Callable

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array

_SAME_NAME = "abs angle conj cos exp expm1 log log1p sign sin sqrt tan tanh"
FORMULAS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "re": np.real,
    "im": np.imag,
    "pow": np.power,
    "powi": np.power,
    "eq": np.equal,
    "neq": np.not_equal,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "atan2": lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y)),
}


@evaluates(*(f"complex.{name}" for name in FORMULAS), operations=1)
def formula(_: Interpreter, op: Instruction, *operands: Array) -> Array:
    wide = (operand.astype(np.complex128) for operand in operands)
    return np.asarray(FORMULAS[op.name.removeprefix("complex.")](*wide)).astype(op.dtype)


@evaluates("complex.create", pointwise=True)
def from_parts(_: Interpreter, op: Instruction, real: Array, imaginary: Array) -> Array:
    return np.stack(np.broadcast_arrays(real, imaginary), -1).view(op.dtype)[..., 0]


@evaluates("complex.constant", pointwise=True)
def literal(_: Interpreter, op: Instruction) -> Array:
    parts = (ir.FloatAttr(part).value for part in ir.ArrayAttr(op.op.attributes["value"]))
    return np.asarray(complex(*parts), op.dtype)
