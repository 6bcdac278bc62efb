"""Winograd's three transforms, each as two products with a small constant matrix."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir
from numpy.polynomial import polynomial

from tilewright.frontends.expansion.scalars import Values, apply, resize
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, Map, loop_index, projection
from tilewright.ir.constants import from_numpy
from tilewright.ir.edit import create
from tilewright.ir.storage import sizes_of
from tilewright.ir.structured import make_fill, make_generic
from tilewright.ir.tags import error_at
from tilewright.ir.types import dtype_of, element_type, is_float, shape_of


@dataclass(frozen=True)
class Scheme:
    """F(m, r) by interpolation at the points and at infinity, with MLIR's scale for each."""

    m: int
    points: tuple[float, ...]
    filter_scales: tuple[float, ...]
    input_scales: tuple[float, ...]

    def matrix(self, role: str) -> np.ndarray:
        """It multiplies from the left."""
        points, count = np.array(self.points), len(self.points) + 1
        vanishing = [polynomial.polyfromroots(np.delete(points, n)) for n in range(count - 1)]
        if role == "input":
            rows = [*(np.append(it, 0) for it in vanishing), polynomial.polyfromroots(points)]
            return np.asarray(rows * np.array(self.input_scales)[:, np.newaxis])
        width = self.m if role == "output" else count + 1 - self.m
        powers = np.vstack([np.vander(points, width, increasing=True), np.eye(width)[-1]])
        if role == "filter":
            return np.asarray(powers * np.array(self.filter_scales)[:, np.newaxis])
        values = [*map(polynomial.polyval, points, vanishing), 1]
        return np.asarray(powers.T / (np.array(values) * self.filter_scales * self.input_scales))


# In the order of MLIR's F_2_3, F_4_3 and F_2_5.
SCHEMES = (
    Scheme(2, (0, -1, 1), (-1, 1 / 2, 1 / 2, 1), (1, 1, 1, 1)),
    Scheme(
        4,
        (0, -1, 1, -2, 2),
        (1, -1 / 3, -1 / 3, 1 / 12, 1 / 12, 1),
        (1 / 16, 1 / 16, 1 / 16, 1 / 8, 1 / 8, 1 / 16),
    ),
    Scheme(
        2,
        (0, -1, 1, -1 / 2, 2),
        (1, 1 / 6, -1 / 6, -4 / 15, 1 / 60, 1),
        (1 / 8, 1 / 8, 1 / 8, 1 / 8, 1 / 4, 1 / 8),
    ),
)


def transform(op: ir.Operation) -> ir.Value:
    source, output = op.operands
    role = op.name.removeprefix("linalg.winograd_").removesuffix("_transform")
    scheme = SCHEMES[ir.IntegerAttr(op.attributes["fmr"]).value]
    if not is_float(source.type) or not is_float(output.type):
        raise error_at(op, f"`{op.name}` cannot take integers\ncast them to floats first")
    tiles = shape_of((source if role == "output" else output).type)[:2]
    if None in tiles:
        raise error_at(op, f"`{op.name}` has tiles of a dynamic size\nmake that size static")
    # A dimension of size 1 is left as it is.
    rows, columns = (np.eye(1) if size == 1 else scheme.matrix(role) for size in tiles)
    product = functools.partial(_product, element_type(output.type))
    a, b, *loops = projection(range(7))
    k, sizes = loop_index(len(shape_of(output.type)) if role != "output" else 6), sizes_of(output)
    if role == "filter":
        c, f = loops[:2]
        half = product(rows, (a, k), source, (f, k, b, c), [sizes[0], columns.shape[1], *sizes[2:]])
        return product(columns, (b, k), half, (a, k, c, f), sizes)
    y, x, n, c = loops[:4]
    m = [1 if size == 1 else scheme.m for size in tiles]
    if role == "input":
        place = n, y * m[0] + k, x * m[1] + b, c
        half = product(rows, (a, k), source, place, sizes)
        return product(columns, (b, k), half, (a, k, y, x, n, c), sizes)
    rest = sizes_of(source)[2:]
    half = product(rows, (a, k), source, (k, b, y, x, n, c), [m[0], columns.shape[1], *rest])
    full = product(columns, (b, k), half, (a, k, y, x, n, c), [*m, *rest])
    n, y, x, c = projection(range(4))
    maps = [(y % m[0], x % m[1], y // m[0], x // m[1], n, c), (n, y, x, c)]
    return make_generic([full], [output], maps, 4, [], lambda it: [apply("addf", *it)]).result


def _product(
    element: ir.Type,
    matrix: np.ndarray,
    in_matrix: Map,
    tensor: ir.Value,
    in_tensor: Map,
    sizes: Sequence[Affine | int],
) -> ir.Value:
    """The loops are the result's dimensions, and then the one that is summed."""
    type_, rank = ir.RankedTensorType.get(matrix.shape, element), len(sizes)
    value = from_numpy(matrix.astype(dtype_of(element)), type_)
    constant = create("arith.constant", [], [type_], value=value).result
    zeros = make_fill(build.constant(0, element), storage.empty(sizes, element)).result

    def add_term(elements: Values) -> Values:
        factor, term, total = elements
        return [apply("addf", total, apply("mulf", factor, resize(term, element)))]

    maps = [in_matrix, in_tensor, projection(range(rank))]
    return make_generic([constant, tensor], [zeros], maps, rank + 1, [rank], add_term).result
