"""The larger or the smaller of two numbers, by the name of LLVM's intrinsic for it."""

from llvmlite import ir as ll

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.instructions import (
    F64,
    Builder,
    LLValue,
    intrinsic,
    lane_type,
    shaped_like,
    target_of,
)

RELATIONS = {"maximum": ">", "minimum": "<"}


def extremum(builder: Builder, name: str, left: LLValue, right: LLValue) -> LLValue:
    is_general = registers.constants(left) is None and registers.constants(right) is None
    if name in RELATIONS and is_general and registers.width(left) > 1 and target_of(builder).is_x86:
        return _both_ways(builder, name, left, right)
    return intrinsic(builder, name, left, right)


def _both_ways(builder: Builder, name: str, left: LLValue, right: LLValue) -> LLValue:
    """x86 gives the second operand for a NaN or two zeros. LLVM mends that with slow blends."""
    bits = shaped_like(ll.IntType(64 if lane_type(left.type) == F64 else 32), left.type)
    first, second = (
        builder.bitcast(builder.select(builder.fcmp_ordered(RELATIONS[name], a, b), a, b), bits)
        for a, b in ((left, right), (right, left))
    )
    if name == "minimum":
        return builder.bitcast(builder.or_(first, second), left.type)
    nans = builder.sext(builder.fcmp_ordered("uno", left, right), bits)
    return builder.bitcast(builder.or_(builder.and_(first, second), nans), left.type)
