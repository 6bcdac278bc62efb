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

# By the names that MLIR's ops and combining kinds share.
INTRINSICS = {
    "maxsi": "smax",
    "minsi": "smin",
    "maxui": "umax",
    "minui": "umin",
    "maximumf": "maximum",
    "minimumf": "minimum",
    "maxnumf": "maxnum",
    "minnumf": "minnum",
}
RELATIONS = {"maximum": ">", "minimum": "<"}
RELATIONS_OF_NUMBERS = {"maxnum": ">", "minnum": "<"}


def extremum(builder: Builder, name: str, left: LLValue, right: LLValue) -> LLValue:
    """In a reduction, `left` should be the result so far."""
    is_general = registers.constants(left) is None and registers.constants(right) is None
    if is_general and registers.width(left) > 1 and target_of(builder).is_x86:
        if name in RELATIONS:
            return _both_ways(builder, name, left, right)
        if name in RELATIONS_OF_NUMBERS:
            return _unless_nan(builder, name, left, right)
    return intrinsic(builder, name, left, right)


def _unless_nan(builder: Builder, name: str, left: LLValue, right: LLValue) -> LLValue:
    """LLVM may look for a NaN in `left`, and a reduction then waits for that in each step."""
    is_ahead = builder.fcmp_ordered(RELATIONS_OF_NUMBERS[name], left, right)
    is_number = builder.fcmp_ordered("ord", right, right)
    return builder.select(is_number, builder.select(is_ahead, left, right), left)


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
