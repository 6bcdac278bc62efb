"""Registers the formulas of `backend.math`."""

from iree.compiler import ir

from tilewright.backend import math
from tilewright.backend.emitter import Emitter, elementwise
from tilewright.backend.instructions import LLValue


@elementwise(*math.NAMES)
def _formula(emitter: Emitter, op: ir.Operation, *operands: LLValue) -> list[LLValue]:
    return math.emit(emitter.builder, op.name, operands)
