"""The kinds of combination that `affine.parallel` and `memref.atomic_rmw` share."""

import math

from iree.compiler import ir

from tilewright.backends.llvm import elements
from tilewright.backends.llvm.dialects.arith import (
    FLOAT_INSTRUCTIONS,
    INTEGER_INSTRUCTIONS,
    INTRINSICS,
)
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.instructions import LLValue, intrinsic

# In the order of MLIR's AtomicRMWKind.
KINDS = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxsi", "maxui"),
    *("minimumf", "minnumf", "minsi", "minui", "mulf", "muli", "ori", "xori"),
)
IDENTITIES = {
    "addf": 0.0,
    "mulf": 1.0,
    "maximumf": -math.inf,
    "minimumf": math.inf,
    "maxnumf": math.nan,
    "minnumf": math.nan,
    "addi": 0,
    "ori": 0,
    "xori": 0,
    "maxui": 0,
    "muli": 1,
    "andi": -1,
    "minui": -1,
}


def identity(kind: int, element: ir.Type) -> LLValue:
    register, name = elements.register_type(element), KINDS[kind]
    if name == "assign":
        raise elements.Unsupported("`assign` is no reduction\nuse a kind such as `addf`")
    if name in IDENTITIES:
        return register(IDENTITIES[name])
    half = 1 << (register.width - 1)
    return register(-half if name == "maxsi" else half - 1)


def combine(
    emitter: Emitter, kind: int, element: ir.Type, left: LLValue, right: LLValue
) -> LLValue:
    builder, name = emitter.builder, f"arith.{KINDS[kind]}"
    if name == "arith.assign":
        return right
    if name in INTRINSICS:
        return intrinsic(builder, INTRINSICS[name], left, right)
    instruction = getattr(builder, (INTEGER_INSTRUCTIONS | FLOAT_INSTRUCTIONS)[name])
    return elements.rounded(builder, instruction(left, right), element)
