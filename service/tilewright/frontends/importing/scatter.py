"""StableHLO's scatter, of which the passes know few layouts."""

import re

from iree.compiler import ir

from tilewright.frontends.expansion import moving, scalars
from tilewright.frontends.expansion.scalars import Values, extract, resize
from tilewright.ir import build, storage
from tilewright.ir.edit import before, body, create, operations, replace, walk
from tilewright.ir.types import DTYPES, element_type, is_float, shape_of

# The op of `arith` for floats and for integers.
COMBINERS = {
    "stablehlo.add": ("addf", "addi"),
    "stablehlo.subtract": ("subf", "subi"),
    "stablehlo.multiply": ("mulf", "muli"),
    "stablehlo.maximum": ("maximumf", "maxsi"),
    "stablehlo.minimum": ("minimumf", "minsi"),
}


def lower_all(module: ir.Module) -> None:
    with module.context:
        for op in [op for op in walk(module.operation) if op.name == "stablehlo.scatter"]:
            _scatter(op)


def _scatter(op: ir.Operation) -> None:
    """The passes still get the rarer types and bodies."""
    combine = _combiner(op)
    is_plain = all(str(element_type(it.type)) in DTYPES.keys() - {"i1"} for it in op.operands)
    if len(op.results) != 1 or combine is None or not is_plain:
        return
    whole, indices, updates = op.operands
    numbers = str(op.attributes["scatter_dimension_numbers"])

    def field(name: str) -> list[int]:
        found = re.search(rf"\b{name} = (\[[^\]]*\]|\d+)", numbers)
        return list(map(int, re.findall(r"\d+", found[1]))) if found else []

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
        slices = _with_last(updates, field("update_window_dims"))
        result = moving.scatter(slices, whole, window, start_of, combine, drops_outside=True)
        replace(op, [storage.cast(result, op.result.type)])


def _combiner(op: ir.Operation) -> moving.Combiner | None:
    block = body(op)
    *ops, last = operations(block)
    if len(block.arguments) != 2 or len(ops) > 1:
        return None
    if not ops:
        return (lambda new, _: new) if last.operands[0] == block.arguments[1] else None
    has_type = element_type(block.arguments[0].type) == element_type(op.operands[0].type)
    is_plain = list(ops[0].operands) == list(block.arguments) and last.operands[0] in ops[0].results
    if ops[0].name not in COMBINERS or not is_plain or not has_type:
        return None
    name = COMBINERS[ops[0].name][not is_float(op.operands[0].type)]
    return lambda new, old: scalars.apply(name, old, new)


def _with_last(tensor: ir.Value, axes: list[int]) -> ir.Value:
    """Transposed, so that these axes come last."""
    type_ = ir.RankedTensorType(tensor.type)
    order = [axis for axis in range(type_.rank) if axis not in axes] + axes
    moved = ir.RankedTensorType.get([type_.shape[axis] for axis in order], type_.element_type)
    permutation = ir.DenseI64ArrayAttr.get(order)
    return create("stablehlo.transpose", [tensor], [moved], permutation=permutation).result
