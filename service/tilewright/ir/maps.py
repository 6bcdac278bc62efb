"""Conversion between MLIR's affine maps and our expressions."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir.affine import (
    Affine,
    Atom,
    Loop,
    Map,
    NotAffineError,
    Quotient,
    Remainder,
    Variable,
    projection,
)

# By text, since an attribute would keep its context alive. Programs share a few maps.
_loop_maps: dict[str, Map] = {}


def read_map(attribute: ir.Attribute, operands: Sequence[Affine] | None = None) -> Map:
    """A map's results over its operands (dimensions, then symbols), by default over loops."""
    return _over_loops(attribute) if operands is None else read_as_written(attribute, operands)[0]


def read_as_written(attribute: ir.Attribute, operands: Sequence[Affine]) -> tuple[Map, Map]:
    """The results, and all that the map divides: the results simplify some divisions away."""
    affine_map = ir.AffineMapAttr(attribute).value
    dividends: list[Affine] = []
    results = [_read(it, operands, affine_map.n_dims, dividends) for it in affine_map.results]
    return tuple(results), tuple(dividends)


def _read(
    node: ir.AffineExpr, operands: Sequence[Affine], first_symbol: int, dividends: list[Affine]
) -> Affine:
    if ir.AffineDimExpr.isinstance(node):
        return operands[ir.AffineDimExpr(node).position]
    if ir.AffineSymbolExpr.isinstance(node):
        return operands[first_symbol + ir.AffineSymbolExpr(node).position]
    if ir.AffineConstantExpr.isinstance(node):
        return Affine.of(ir.AffineConstantExpr(node).value)
    binary = ir.AffineBinaryExpr(node)
    left, right = (_read(it, operands, first_symbol, dividends) for it in (binary.lhs, binary.rhs))
    if ir.AffineAddExpr.isinstance(node):
        return left + right
    if ir.AffineMulExpr.isinstance(node):
        return product(left, right)
    if right.constant is None or right.constant <= 0:
        raise NotAffineError(f"`{node}` does not divide by a positive constant")
    dividends.append(left)
    if ir.AffineModExpr.isinstance(node):
        return left % right.constant
    if ir.AffineFloorDivExpr.isinstance(node):
        return left // right.constant
    return left.ceildiv(right.constant)


def is_affine(attribute: ir.Attribute) -> bool:
    """MLIR's maps may also multiply and divide by symbols, which `read_map` does not take."""
    try:
        read_map(attribute)
    except NotAffineError:
        return False
    return True


def _over_loops(attribute: ir.Attribute) -> Map:
    text = str(attribute)
    if text not in _loop_maps:
        loops = projection(range(ir.AffineMapAttr(attribute).value.n_inputs))
        _loop_maps[text] = read_map(attribute, loops)
    return _loop_maps[text]


def write_map(results: Sequence[Affine], variables: Sequence[Variable] | int) -> ir.Attribute:
    """A map with one dimension for each variable, or for each of that many loops."""
    if isinstance(variables, int):
        variables = [Loop(number) for number in range(variables)]
    dimensions = {variable: index for index, variable in enumerate(variables)}
    expressions = [_write(result, dimensions) for result in results]
    return ir.AffineMapAttr.get(ir.AffineMap.get(len(variables), 0, expressions))


def product(left: Affine, right: Affine) -> Affine:
    if right.constant is not None:
        return left * right.constant
    if left.constant is not None:
        return right * left.constant
    raise NotAffineError("a product of two variables is not affine")


def _write(expression: Affine, dimensions: dict[Variable, int]) -> ir.AffineExpr:
    total: ir.AffineExpr = ir.AffineConstantExpr.get(0)
    for atom, factor in expression.terms.items():
        total = total + _write_atom(atom, dimensions) * factor
    return total + expression.offset


def _write_atom(atom: Atom, dimensions: dict[Variable, int]) -> ir.AffineExpr:
    if isinstance(atom, Quotient):
        return ir.AffineExpr.get_floor_div(_write(atom.dividend, dimensions), atom.divisor)
    if isinstance(atom, Remainder):
        return _write(atom.dividend, dimensions) % atom.divisor
    return ir.AffineDimExpr.get(dimensions[atom])
