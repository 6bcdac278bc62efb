"""The kinds of combination that `affine.parallel` and `memref.atomic_rmw` share."""

from iree.compiler import ir

from tilewright.backends.llvm import elements
from tilewright.backends.llvm.dialects.arith import (
    EXTREMA,
    FLOAT_INSTRUCTIONS,
    INTEGER_INSTRUCTIONS,
)
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.instructions import LLValue, intrinsic
from tilewright.ir import body

# In the order of MLIR's AtomicRMWKind.
KINDS = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxsi", "maxui"),
    *("minimumf", "minnumf", "minsi", "minui", "mulf", "muli", "ori", "xori"),
)


def identity(kind: int, element: ir.Type) -> LLValue:
    register, name = elements.register_type(element), KINDS[kind]
    if name == "assign":
        raise elements.Unsupported("`assign` is no reduction\nuse a kind such as `addf`")
    if name == "addf":
        return register(0.0)
    return register(body.identity(body.COMBINING_KINDS[f"arith.{name}"], element))


def combine(
    emitter: Emitter, kind: int, element: ir.Type, left: LLValue, right: LLValue
) -> LLValue:
    builder, name = emitter.builder, f"arith.{KINDS[kind]}"
    if name == "arith.assign":
        return right
    if name in EXTREMA:
        return intrinsic(builder, EXTREMA[name], left, right)
    instruction = getattr(builder, (INTEGER_INSTRUCTIONS | FLOAT_INSTRUCTIONS)[name])
    return elements.rounded(builder, instruction(left, right), element)
