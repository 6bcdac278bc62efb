"""Vector ops that touch no memref."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.native import numbers
from tilewright.verify.reference.native.indexing import apply_map, filled_in, loops_alone
from tilewright.verify.reference.native.memory import part_at
from tilewright.verify.reference.native.numbers import I64, Value
from tilewright.verify.reference.native.scalars import combine
from tilewright.verify.reference.native.writer import Grid, Writer, writes
from tilewright.verify.reference.reading import DTYPES, Array, element_name, integers


def _strided_slice(op: ir.Operation, sizes: list[int]) -> tuple[slice, ...]:
    return tuple(
        slice(start, start + size)
        for start, size in zip(integers(op, "offsets"), sizes, strict=False)
    )


def _insert_slice(op: ir.Operation, part: Array, whole: Array) -> Array:
    sizes = [1] * (whole.ndim - part.ndim) + list(part.shape)
    whole[_strided_slice(op, sizes)] = part
    return whole


def _matrix_transpose(op: ir.Operation, flat: Array) -> Array:
    return flat.reshape(ir.IntegerAttr(op.attributes["columns"]).value, -1).T


# Each is NumPy's way of doing the same to arrays. Done to the lanes' numbers, it tells their order.
REARRANGEMENTS: dict[str, Callable[..., Any]] = {
    "vector.broadcast": lambda op, it: np.broadcast_to(it, ir.ShapedType(op.results[0].type).shape),
    "vector.shape_cast": lambda _, it: it,
    "vector.transpose": lambda op, it: it.transpose(integers(op, "permutation")),
    "vector.extract_strided_slice": lambda op, it: it[_strided_slice(op, integers(op, "sizes"))],
    "vector.insert_strided_slice": _insert_slice,
    "vector.shuffle": lambda op, *both: np.concatenate(np.atleast_1d(*both))[integers(op, "mask")],
    "vector.interleave": lambda _, *both: np.stack(both, -1),
    "vector.deinterleave": lambda _, it: [it[..., ::2], it[..., 1::2]],
    "vector.from_elements": lambda _, *each: np.array(each),
    "vector.to_elements": lambda _, it: list(it.ravel()),
    "llvm.intr.matrix.transpose": _matrix_transpose,
}


def flat(grid: Grid) -> Grid:
    return replace(
        grid, sizes=[I64(math.prod(grid.shape))], strides=[I64(DTYPES[grid.element].itemsize)]
    )


def as_vector(writer: Writer, value: Any, element: str) -> Grid:
    if isinstance(value, Grid):
        return value
    writer.put(grid := writer.vector(element, []), [], value)
    return grid


def as_result(writer: Writer, grid: Grid, type_: ir.Type) -> Any:
    return grid if isinstance(type_, ir.VectorType) else writer.get(grid, [])


@writes(*REARRANGEMENTS)
def _rearrange(writer: Writer, op: ir.Operation, *operands: Any) -> list[Any]:
    element = element_name(op.operands[0].type)
    sources = [as_vector(writer, operand, element) for operand in operands]
    lanes = writer.vector(element, [sum(math.prod(source.shape) for source in sources)])
    numbered, first = [], 0
    for source in sources:
        count = math.prod(source.shape)
        writer.copy(flat(source), replace(flat(source), address=writer.place(lanes, [I64(first)])))
        numbered.append(np.arange(first, first + count).reshape(source.shape))
        first += count
    orders, results = REARRANGEMENTS[op.name](op, *numbered), []
    for order, type_ in zip(
        orders if isinstance(orders, list) else [orders], op.results.types, strict=True
    ):
        result = writer.vector(element, type_.shape if isinstance(type_, ir.VectorType) else [])
        table = writer.table(np.ravel(order), "i64")
        with writer.points(table.sizes) as lane:
            writer.put(flat(result), lane, writer.get(lanes, [writer.get(table, lane)]))
        results.append(as_result(writer, result, type_))
    return results


@writes("vector.bitcast")
def _bitcast(writer: Writer, op: ir.Operation, grid: Grid) -> Grid:
    type_ = ir.ShapedType(op.results[0].type)
    if "i1" in (grid.element, element_name(type_)):
        raise UnsupportedError("it packs booleans into bits")
    return writer.dense(element_name(type_), grid.address, list(map(I64, type_.shape)))


def _position(writer: Writer, op: ir.Operation, grid: Grid, dynamic: tuple[Value, ...]) -> Grid:
    indices = filled_in(integers(op, "static_position"), iter(dynamic))
    for index, size in zip(indices, grid.sizes, strict=False):
        writer.require(writer.builder.icmp_unsigned("<", index, size))
    return part_at(writer, grid, indices)


@writes("vector.extract")
def _extract(writer: Writer, op: ir.Operation, grid: Grid, *dynamic: Value) -> Any:
    return as_result(writer, _position(writer, op, grid, dynamic), op.results[0].type)


@writes("vector.insert")
def _insert(writer: Writer, op: ir.Operation, value: Any, grid: Grid, *dynamic: Value) -> Grid:
    result = writer.duplicate(grid)
    writer.copy(as_vector(writer, value, grid.element), _position(writer, op, result, dynamic))
    return result


@writes("vector.step")
def _step(writer: Writer, op: ir.Operation) -> Grid:
    return writer.table(np.arange(ir.ShapedType(op.results[0].type).shape[0]), "index")


@writes("vector.create_mask", "vector.constant_mask")
def _mask(writer: Writer, op: ir.Operation, *ends: Value) -> Grid:
    result, builder = writer.vector_like(op.results[0].type), writer.builder
    with writer.points(result.sizes) as point:
        holds = numbers.I1(1)
        for index, end in zip(
            point or [I64(0)], ends or map(I64, integers(op, "mask_dim_sizes")), strict=True
        ):
            holds = builder.and_(holds, builder.icmp_signed("<", index, end))
        writer.put(result, point, holds)
    return result


@writes("vector.mask")
def _masked(writer: Writer, op: ir.Operation, mask: Grid, *others: Grid) -> list[Any]:
    """The op inside skips what is masked off; such lanes of its result may come from `others`."""
    writer.mask = mask
    results = writer.region(op.regions[0], [])
    writer.mask = None
    for other in others:
        results = [writer.duplicate(results[0])]
        with (
            writer.points(mask.sizes) as point,
            writer.builder.if_then(writer.builder.not_(writer.get(mask, point))),
        ):
            writer.put(results[0], point, writer.get(other, point))
    return results


def _reduce(
    writer: Writer,
    op: ir.Operation,
    total: Grid,
    sizes: list[Value],
    term: Callable[[list[Value]], tuple[list[Value], Value]],
) -> Any:
    """`term` gives for a point the place in `total` and the value that goes into it."""
    kind = str(op.attributes["kind"]).partition("<")[2][:-1] if "kind" in op.attributes else "add"
    total = writer.duplicate(total)
    with writer.points(sizes) as point:
        is_on = writer.get(writer.mask, point) if writer.mask else numbers.I1(1)
        with writer.builder.if_then(is_on):
            place, value = term(point)
            writer.put(
                total, place, combine(writer, kind, total.element, writer.get(total, place), value)
            )
    return as_result(writer, total, op.results[0].type)


def _product(writer: Writer, element: str, *factors: tuple[Grid, list[Value]]) -> Value:
    """Its factors are widened to the type of the sum."""
    builder, type_ = writer.builder, numbers.register_type(element)
    wide = (numbers.resized(builder, writer.get(*it), type_, signed=True) for it in factors)
    return combine(writer, "mul", element, *wide)


@writes("vector.contract")
def _contract(writer: Writer, op: ir.Operation, left: Grid, right: Grid, start: Any) -> Any:
    maps = list(ir.ArrayAttr(op.attributes["indexing_maps"]))
    total = as_vector(writer, start, element_name(op.results[0].type))
    sizes = dict(
        zip(
            [*loops_alone(maps[0]), *loops_alone(maps[1])], [*left.sizes, *right.sizes], strict=True
        )
    )

    def term(point: list[Value]) -> tuple[list[Value], Value]:
        first, second, place = (apply_map(writer, each, point) for each in maps)
        return place, _product(writer, total.element, (left, first), (right, second))

    return _reduce(writer, op, total, [sizes[loop] for loop in range(len(sizes))], term)


@writes("vector.outerproduct")
def _outer(writer: Writer, op: ir.Operation, left: Grid, right: Any, *start: Grid) -> Any:
    right, result = as_vector(writer, right, left.element), writer.vector_like(op.results[0].type)

    def term(point: list[Value]) -> tuple[list[Value], Value]:
        return point, _product(writer, left.element, (left, point[:1]), (right, point[1:]))

    if start:
        return _reduce(writer, op, start[0], list(result.sizes), term)
    return writer.fill(result, lambda point: term(point)[1])


@writes("llvm.intr.matrix.multiply")
def _matrix_multiply(writer: Writer, op: ir.Operation, left: Grid, right: Grid) -> Grid:
    """Its matrices are flat, and column-major."""
    m, k, n = (
        I64(ir.IntegerAttr(op.attributes[it]).value)
        for it in ("lhs_rows", "lhs_columns", "rhs_columns")
    )
    a = writer.dense(left.element, left.address, [k, m])
    b = writer.dense(right.element, right.address, [n, k])
    zeros = writer.table(np.zeros((n.constant, m.constant), DTYPES[left.element]), left.element)

    def term(at: list[Value]) -> tuple[list[Value], Value]:
        return [at[0], at[2]], _product(writer, left.element, (a, at[1:]), (b, at[:2]))

    return flat(_reduce(writer, op, zeros, [n, k, m], term))


@writes("vector.multi_reduction", "vector.reduction")
def _reduction(writer: Writer, op: ir.Operation, source: Grid, *start: Any) -> Any:
    reduced = integers(op, "reduction_dims") if "reduction_dims" in op.attributes else [0]
    if not start:
        if writer.mask:
            raise UnsupportedError("it reduces under a mask with no first value")
        source = flat(source)
        start = (writer.get(source, [I64(0)]),)
        source = replace(
            source, address=writer.place(source, [I64(1)]), sizes=[I64(source.shape[0] - 1)]
        )

    def term(point: list[Value]) -> tuple[list[Value], Value]:
        return [index for n, index in enumerate(point) if n not in reduced], writer.get(
            source, point
        )

    return _reduce(
        writer, op, as_vector(writer, start[0], source.element), list(source.sizes), term
    )
