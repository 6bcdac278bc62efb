"""Registers the formulas of `llvm.math`."""

from iree.compiler import ir

from tilewright.backends.llvm import half_floats, math
from tilewright.backends.llvm.elements import HALVES
from tilewright.backends.llvm.emitter import Emitter, elementwise
from tilewright.backends.llvm.instructions import LLValue
from tilewright.backends.llvm.math import exact
from tilewright.backends.llvm.math.number import Number
from tilewright.ir.types import element_type


@elementwise(*math.NAMES)
def _formula(emitter: Emitter, op: ir.Operation, *operands: LLValue) -> list[LLValue]:
    element = str(element_type(op.operands[0].type))
    # f16 and bf16 are held as f32, which gives their own results in all but these two ops.
    if op.name == "math.isnormal" and element == "f16":
        number = Number(emitter.builder, operands[0])
        return [exact.is_normal(number, half_floats.F16_SMALLEST_NORMAL).value]
    if op.name == "math.fma" and element in HALVES:
        return [half_floats.fused_multiply_add(emitter.builder, *operands)]
    return math.emit(emitter.builder, op.name, operands)
