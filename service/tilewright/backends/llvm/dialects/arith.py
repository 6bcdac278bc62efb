"""The elementwise ops of `arith`, on LLVM scalars and 1-D vectors alike.

No result is ever poison, so overflow and fast-math flags in the IR are ignored.
"""

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm.emitter import Emitter, elementwise
from tilewright.backends.llvm.extrema import INTRINSICS, extremum
from tilewright.backends.llvm.instructions import LLValue, constant, intrinsic, lane_type, resize
from tilewright.backends.llvm.math.libm import call_per_lane
from tilewright.backends.llvm.math.number import Number
from tilewright.ir.build import FLOAT_COMPARISONS
from tilewright.ir.edit import defining_op, predicate_of

INTEGER_INSTRUCTIONS = {
    "arith.addi": "add",
    "arith.subi": "sub",
    "arith.muli": "mul",
    "arith.andi": "and_",
    "arith.ori": "or_",
    "arith.xori": "xor",
}
FLOAT_INSTRUCTIONS = {
    "arith.addf": "fadd",
    "arith.subf": "fsub",
    "arith.mulf": "fmul",
    "arith.divf": "fdiv",
    "arith.remf": "frem",
    "arith.negf": "fneg",
}
EXTREMA = {f"arith.{kind}": name for kind, name in INTRINSICS.items()}
# In the order of MLIR's enumeration.
INTEGER_RELATIONS = ("==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">=")
FIRST_UNSIGNED_RELATION = 6


@elementwise(*INTEGER_INSTRUCTIONS)
def _integer(emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue) -> LLValue:
    return getattr(emitter.builder, INTEGER_INSTRUCTIONS[op.name])(left, right)


@elementwise(*FLOAT_INSTRUCTIONS)
def _float(emitter: Emitter, op: ir.Operation, *operands: LLValue) -> LLValue:
    if op.name == "arith.remf" and emitter.target.gpu:  # LLVM's formula for a GPU is not exact.
        return call_per_lane("fmod", *(Number(emitter.builder, it) for it in operands)).value
    return getattr(emitter.builder, FLOAT_INSTRUCTIONS[op.name])(*operands, flags=["contract"])


@elementwise(*EXTREMA)
def _extremum(emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue) -> LLValue:
    maker = defining_op(op.operands[1])
    if maker is None or maker.name == op.name:  # Likely the result so far of a reduction.
        left, right = right, left
    return extremum(emitter.builder, EXTREMA[op.name], left, right)


@elementwise("arith.shli", "arith.shrui", "arith.shrsi")
def _shift(emitter: Emitter, op: ir.Operation, value: LLValue, count: LLValue) -> LLValue:
    """A count of the width or more shifts every bit out."""
    builder = emitter.builder
    longest = constant(count.type, lane_type(count.type).width - 1)
    if op.name == "arith.shrsi":
        return builder.ashr(value, intrinsic(builder, "umin", count, longest))
    shifted = builder.shl(value, count) if op.name == "arith.shli" else builder.lshr(value, count)
    in_range = builder.icmp_unsigned("<=", count, longest)
    return builder.select(in_range, shifted, constant(value.type, 0))


@elementwise("arith.cmpi")
def _cmpi(emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue) -> LLValue:
    builder, predicate = emitter.builder, predicate_of(op)
    compare = builder.icmp_signed if predicate < FIRST_UNSIGNED_RELATION else builder.icmp_unsigned
    return compare(INTEGER_RELATIONS[predicate], left, right)


@elementwise("arith.cmpf")
def _cmpf(emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue) -> LLValue:
    # llvmlite takes a predicate that is spelt out as it is, whether ordered or not.
    return emitter.builder.fcmp_ordered(FLOAT_COMPARISONS[predicate_of(op)], left, right)


@elementwise("arith.select")
def _select(emitter: Emitter, op: ir.Operation, *operands: LLValue) -> LLValue:
    return emitter.builder.select(*operands)


@elementwise("arith.addui_extended")
def _add_with_carry(
    emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue
) -> list[LLValue]:
    total = emitter.builder.add(left, right)
    return [total, emitter.builder.icmp_unsigned("<", total, left)]


@elementwise("arith.mulsi_extended", "arith.mului_extended")
def _full_product(emitter: Emitter, op: ir.Operation, *operands: LLValue) -> list[LLValue]:
    builder, narrow = emitter.builder, operands[0].type
    width = lane_type(narrow).width
    wide, signed = ll.IntType(2 * width), op.name == "arith.mulsi_extended"
    product = builder.mul(*(resize(builder, value, wide, signed=signed) for value in operands))
    high = builder.lshr(product, constant(product.type, width))
    return [builder.trunc(product, narrow), builder.trunc(high, narrow)]
