"""Affine expressions as Python functions of their variables."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from iree.compiler import ir

DIVISIONS: dict[Any, Callable[[Any, Any], Any]] = {
    ir.AffineModExpr: operator.mod,
    ir.AffineFloorDivExpr: operator.floordiv,
    ir.AffineCeilDivExpr: lambda left, right: -(-left // right),
}
OPERATORS = {ir.AffineAddExpr: operator.add, ir.AffineMulExpr: operator.mul, **DIVISIONS}


@dataclass(frozen=True)
class Expression:
    text: str
    # Takes numbers or arrays: the dimensions, then the symbols. May raise ZeroDivisionError.
    at: Callable[[Sequence[Any]], Any] = field(compare=False)
    loops: frozenset[int] = frozenset()
    # By how much each variable moves it; None unless it is linear.
    factors: dict[int, int] | None = None
    # The variable that it is, if it is nothing else.
    loop: int | None = None


def expression_of(expression: ir.AffineExpr, dimensions: int = 0) -> Expression:
    text = str(expression)
    if ir.AffineConstantExpr.isinstance(expression):
        number = ir.AffineConstantExpr(expression).value
        return Expression(text, lambda _: number, factors={})
    if ir.AffineDimExpr.isinstance(expression):
        return _variable(text, ir.AffineDimExpr(expression).position)
    if ir.AffineSymbolExpr.isinstance(expression):
        return _variable(text, dimensions + ir.AffineSymbolExpr(expression).position)
    kind = next(kind for kind in OPERATORS if kind.isinstance(expression))
    binary = ir.AffineBinaryExpr(expression)
    left, right = expression_of(binary.lhs, dimensions), expression_of(binary.rhs, dimensions)

    def at(variables: Sequence[Any]) -> Any:
        second = right.at(variables)
        if kind in DIVISIONS and (second if isinstance(second, int) else second.min()) <= 0:
            raise ZeroDivisionError(f"`{text}` divides by a number that is not positive")
        return OPERATORS[kind](left.at(variables), second)

    return Expression(text, at, left.loops | right.loops, _factors(kind, left, right))


def _variable(text: str, position: int) -> Expression:
    return Expression(
        text, operator.itemgetter(position), frozenset({position}), {position: 1}, position
    )


def _factors(kind: object, left: Expression, right: Expression) -> dict[int, int] | None:
    if left.factors is None or right.factors is None:
        return None
    if kind is ir.AffineAddExpr:
        total = Counter(left.factors)
        total.update(right.factors)
        return dict(total)
    if kind is ir.AffineMulExpr and not right.loops:
        return {loop: factor * right.at(()) for loop, factor in left.factors.items()}
    return None
