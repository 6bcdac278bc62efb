"""Builders for the vector ops that rearrange or reduce lanes."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.edit import create
from tilewright.ir.types import element_type


def sizes_of(vector: ir.Value) -> list[int]:
    """A scalar has none."""
    return list(vector.type.shape) if isinstance(vector.type, ir.VectorType) else []


def like(vector: ir.Value, sizes: Sequence[int]) -> ir.Type:
    """A vector type of the same elements; without sizes, their scalar type."""
    scalar = element_type(vector.type)
    return ir.VectorType.get(list(sizes), scalar) if sizes else scalar


def extract(vector: ir.Value, position: Sequence[int]) -> ir.Value:
    if not position and sizes_of(vector):
        return vector
    type_ = like(vector, sizes_of(vector)[len(position) :])
    static = build.static_array(position)
    return create("vector.extract", [vector], [type_], static_position=static).result


def insert(part: ir.Value, whole: ir.Value, position: Sequence[int]) -> ir.Value:
    if not position:
        return part
    static = build.static_array(position)
    return create("vector.insert", [part, whole], [whole.type], static_position=static).result


def broadcast(value: ir.Value, sizes: Sequence[int]) -> ir.Value:
    return create("vector.broadcast", [value], [like(value, sizes)]).result


def transpose(vector: ir.Value, order: Sequence[int]) -> ir.Value:
    if list(order) == sorted(order):
        return vector
    type_ = like(vector, [sizes_of(vector)[dimension] for dimension in order])
    permutation = build.static_array(order)
    return create("vector.transpose", [vector], [type_], permutation=permutation).result


def reshape(value: ir.Value, sizes: Sequence[int]) -> ir.Value:
    """The same elements in the same order. Either side may be a scalar."""
    if sizes_of(value) == list(sizes):
        return value
    if not sizes_of(value):
        return broadcast(value, sizes)
    if not sizes:
        return extract(value, [0] * len(sizes_of(value)))
    return create("vector.shape_cast", [value], [like(value, sizes)]).result


def reduce(kind: str, terms: ir.Value, start: ir.Value, dimensions: Sequence[int]) -> ir.Value:
    return create(
        "vector.multi_reduction",
        [terms, start],
        [start.type],
        kind=ir.Attribute.parse(f"#vector.kind<{kind}>"),
        reduction_dims=build.static_array(dimensions),
    ).result
