"""Integer division, which faults where the CPU would trap."""

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter, elementwise
from tilewright.backends.llvm.instructions import LLValue, all_lanes, constant, lane_type

KINDS = ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")


@elementwise(*(f"arith.{kind}" for kind in KINDS))
def _division(emitter: Emitter, op: ir.Operation, left: LLValue, right: LLValue) -> LLValue:
    kind = op.name.removeprefix("arith.")
    builder, type_ = emitter.builder, left.type
    width = lane_type(type_).width
    nonzero = builder.icmp_unsigned("!=", right, constant(type_, 0))
    emitter.check(all_lanes(builder, nonzero), "divides by zero")
    if kind.endswith("ui"):
        return _unsigned(emitter, kind, left, right)
    not_minus_one = builder.icmp_signed("!=", right, constant(type_, -1))
    if kind == "remsi":
        # The remainder by -1 is that by 1, which cannot trap.
        return builder.srem(left, builder.select(not_minus_one, right, constant(type_, 1)))
    not_smallest = builder.icmp_signed("!=", left, constant(type_, -(1 << (width - 1))))
    fits = all_lanes(builder, builder.or_(not_smallest, not_minus_one))
    emitter.check(fits, f"overflows: it divides the smallest i{width} by -1")
    return _signed(emitter, kind, left, right)


def _unsigned(emitter: Emitter, kind: str, left: LLValue, right: LLValue) -> LLValue:
    builder = emitter.builder
    if kind == "divui":
        return builder.udiv(left, right)
    remainder = builder.urem(left, right)
    if kind == "remui":
        return remainder
    inexact = builder.icmp_unsigned("!=", remainder, constant(left.type, 0))
    return builder.add(builder.udiv(left, right), builder.zext(inexact, left.type))


def _signed(emitter: Emitter, kind: str, left: LLValue, right: LLValue) -> LLValue:
    builder, zero = emitter.builder, constant(left.type, 0)
    quotient = builder.sdiv(left, right)
    if kind == "divsi":
        return quotient
    inexact = builder.icmp_signed("!=", builder.srem(left, right), zero)
    rounds_up = kind == "ceildivsi"
    cut_the_other_way = builder.icmp_signed(
        ">=" if rounds_up else "<", builder.xor(left, right), zero
    )
    neighbour = builder.add(quotient, constant(left.type, 1 if rounds_up else -1))
    return builder.select(builder.and_(inexact, cut_the_other_way), neighbour, quotient)
