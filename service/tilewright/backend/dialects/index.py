"""The `index` dialect, whose ops are those of `arith` on 64 bits."""

from iree.compiler import ir

from tilewright.backend.dialects.arith import compare_integers, shift
from tilewright.backend.dialects.arith_division import divide
from tilewright.backend.emitter import Emitter, elementwise, emits
from tilewright.backend.instructions import LLValue, intrinsic

INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"}
EXTREMA = {"maxs": "smax", "maxu": "umax", "mins": "smin", "minu": "umin"}
SHIFTS = {"shl": "shli", "shrs": "shrsi", "shru": "shrui"}
DIVISIONS = ("divs", "divu", "rems", "remu", "ceildivs", "ceildivu", "floordivs")
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


@elementwise(*(f"index.{name}" for name in (*INSTRUCTIONS, *EXTREMA, *SHIFTS, *DIVISIONS)))
def _binary(emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue) -> LLValue:
    name = op.name.removeprefix("index.")
    if name in INSTRUCTIONS:
        return getattr(emitter.builder, INSTRUCTIONS[name])(left, right)
    if name in EXTREMA:
        return intrinsic(emitter.builder, EXTREMA[name], left, right)
    if name in SHIFTS:
        return shift(emitter, SHIFTS[name], left, right)
    return divide(emitter, f"{name}i", left, right)


@elementwise("index.cmp")
def _compare(emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue) -> LLValue:
    predicate = str(op.attributes["pred"]).removesuffix(">").split()[-1]
    return compare_integers(emitter, PREDICATES.index(predicate), left, right)


@emits("index.sizeof")
def _bits(emitter: Emitter, op: ir.Operation) -> int:
    return 64
