"""Indices from affine maps, and from lists of static numbers and operands."""

import functools
from collections.abc import Iterable, Iterator, Sequence

from iree.compiler import ir

from tilewright.verify.reference.native.numbers import I64, Value, intrinsic
from tilewright.verify.reference.native.scalars import floor_divide
from tilewright.verify.reference.native.writer import Writer
from tilewright.verify.reference.reading import is_dynamic


def filled_in(static: Iterable[int], dynamic: Iterator[Value]) -> list[Value]:
    return [next(dynamic) if is_dynamic(number) else I64(number) for number in static]


def apply_map(writer: Writer, attribute: ir.Attribute, operands: Sequence[Value]) -> list[Value]:
    affine_map, builder = ir.AffineMapAttr(attribute).value, writer.builder

    def value(expression: ir.AffineExpr) -> Value:
        if ir.AffineDimExpr.isinstance(expression):
            return operands[ir.AffineDimExpr(expression).position]
        if ir.AffineSymbolExpr.isinstance(expression):
            return operands[affine_map.n_dims + ir.AffineSymbolExpr(expression).position]
        if ir.AffineConstantExpr.isinstance(expression):
            return I64(ir.AffineConstantExpr(expression).value)
        left = value(ir.AffineBinaryExpr(expression).lhs)
        right = value(ir.AffineBinaryExpr(expression).rhs)
        if ir.AffineAddExpr.isinstance(expression):
            return builder.add(left, right)
        if ir.AffineMulExpr.isinstance(expression):
            return builder.mul(left, right)
        writer.require(builder.icmp_signed(">", right, I64(0)))
        if ir.AffineCeilDivExpr.isinstance(expression):
            return builder.neg(floor_divide(builder, builder.neg(left), right))
        quotient = floor_divide(builder, left, right)
        is_quotient = ir.AffineFloorDivExpr.isinstance(expression)
        return quotient if is_quotient else builder.sub(left, builder.mul(quotient, right))

    return [value(result) for result in affine_map.results]


def extreme(writer: Writer, kind: str, values: Sequence[Value]) -> Value:
    """`kind` is `min` or `max`."""
    return functools.reduce(functools.partial(intrinsic, writer.builder, f"s{kind}"), values)


def loops_alone(attribute: ir.Attribute) -> list[int | None]:
    """For each result of a map: the dimension that it is, if it is nothing else."""
    results = ir.AffineMapAttr(attribute).value.results
    return [
        ir.AffineDimExpr(it).position if ir.AffineDimExpr.isinstance(it) else None for it in results
    ]
