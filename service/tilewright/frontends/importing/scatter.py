"""StableHLO's scatter, of which the passes know few layouts."""

import functools

from iree.compiler import ir

from tilewright.frontends.expansion import moving
from tilewright.frontends.expansion.scalars import Values, extract, resize
from tilewright.frontends.importing import combiners, hlo
from tilewright.ir import build, storage
from tilewright.ir.edit import before, replace, walk
from tilewright.ir.types import element_type, shape_of


def lower_all(module: ir.Module) -> None:
    with module.context:
        for op in [op for op in walk(module.operation) if op.name == "stablehlo.scatter"]:
            _scatter(op)


def _scatter(op: ir.Operation) -> None:
    """The passes still get the rarer types and bodies."""
    if (combine := combiners.of(op)) is None:
        return
    whole, indices, updates = op.operands
    field = functools.partial(hlo.field, op.attributes["scatter_dimension_numbers"])
    rank, (listing,) = len(shape_of(whole.type)), field("index_vector_dim") or [0]
    batches = dict(
        zip(field("input_batching_dims"), field("scatter_indices_batching_dims"), strict=True)
    )
    window = [n for n in range(rank) if n not in (*field("inserted_window_dims"), *batches)]

    def start_of(point: Values) -> Values:
        start = {axis: point[other - (other > listing)] for axis, other in batches.items()}
        for column, axis in enumerate(field("scatter_dims_to_operand_dims")):
            at = [*point[:listing], build.index(column), *point[listing:]]
            number = extract(indices, at if len(at) == len(shape_of(indices.type)) else point)
            start[axis] = resize(number, ir.IndexType.get())
        return [start[axis] if axis in start else build.index(0) for axis in range(rank)]

    with before(op):
        slices = _with_last(hlo.signless(updates), field("update_window_dims"))
        original = hlo.signless(whole)
        result = moving.scatter(slices, original, window, start_of, combine, drops_outside=True)
        replace(op, [hlo.bits_as(storage.cast(result, original.type), element_type(whole.type))])


def _with_last(tensor: ir.Value, axes: list[int]) -> ir.Value:
    """Transposed, so that these axes come last."""
    others = [axis for axis in range(len(shape_of(tensor.type))) if axis not in axes]
    return hlo.transpose(tensor, others + axes)
