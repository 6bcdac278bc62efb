"""Evaluates affine maps as they are written, semi-affine ones included."""

from collections.abc import Iterable, Sequence

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.indices import Index


def evaluate_map(
    emitter: Emitter, attribute: ir.Attribute, operands: Iterable[ir.Value]
) -> list[Index]:
    affine_map = ir.AffineMapAttr(attribute).value
    inputs = emitter.indices(operands)
    dimensions, symbols = inputs[: affine_map.n_dims], inputs[affine_map.n_dims :]
    return [_evaluate(emitter, result, dimensions, symbols) for result in affine_map.results]


def positive(emitter: Emitter, number: Index, role: str = "divides by") -> Index:
    """The number, or 1 in the code after a fault that is certain."""
    holds = emitter.math.compare(number, ">", 0)
    emitter.check(holds, f"{role} {{}}, which is not positive", number)
    return 1 if holds is False else number


def _evaluate(
    emitter: Emitter, node: ir.AffineExpr, dimensions: Sequence[Index], symbols: Sequence[Index]
) -> Index:
    math = emitter.math
    if ir.AffineDimExpr.isinstance(node):
        return dimensions[ir.AffineDimExpr(node).position]
    if ir.AffineSymbolExpr.isinstance(node):
        return symbols[ir.AffineSymbolExpr(node).position]
    if ir.AffineConstantExpr.isinstance(node):
        return ir.AffineConstantExpr(node).value
    binary = ir.AffineBinaryExpr(node)
    left, right = (
        _evaluate(emitter, side, dimensions, symbols) for side in (binary.lhs, binary.rhs)
    )
    if ir.AffineAddExpr.isinstance(node):
        return math.add(left, right)
    if ir.AffineMulExpr.isinstance(node):
        return math.mul(left, right)
    if ir.AffineModExpr.isinstance(node):
        return math.mod(left, positive(emitter, right))
    divide = math.floordiv if ir.AffineFloorDivExpr.isinstance(node) else math.ceildiv
    return divide(left, positive(emitter, right))
