"""Short ways to write arithmetic. A Python number takes the type of the value beside it."""

from collections.abc import Callable, Sequence

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, loop_index, projection
from tilewright.ir.edit import add_block, create, inside
from tilewright.ir.storage import empty, sizes_of
from tilewright.ir.structured import make_generic
from tilewright.ir.types import element_type, is_float, shape_of

Number = ir.Value | float
Values = list[ir.Value]


def integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def apply(name: str, *operands: Number) -> ir.Value:
    """An op of `arith`, or the one named in full, whose result has its operands' type."""
    values = _alike(operands)
    return create(name if "." in name else f"arith.{name}", values, [values[0].type]).result


def compare(predicate: str, left: Number, right: Number) -> ir.Value:
    values = _alike([left, right])
    comparison = build.compare_floats if is_float(values[0].type) else build.compare_integers
    return comparison(predicate, *values)


def select(condition: ir.Value, chosen: Number, other: Number) -> ir.Value:
    return build.select(condition, *_alike([chosen, other]))


def convert(name: str, value: ir.Value, type_: ir.Type) -> ir.Value:
    return value if value.type == type_ else create(f"arith.{name}", [value], [type_]).result


def resize(value: ir.Value, type_: ir.Type, *, signed: bool = True) -> ir.Value:
    """An integer as another integer, or a float as another float."""
    if ir.IndexType.get() in (value.type, type_):
        return convert("index_cast" if signed else "index_castui", value, type_)
    widens = value.type.width < type_.width  # type: ignore[attr-defined]
    if is_float(type_):
        return convert("extf" if widens else "truncf", value, type_)
    return convert(("extsi" if signed else "extui") if widens else "trunci", value, type_)


def extract(tensor: ir.Value, indices: Sequence[ir.Value]) -> ir.Value:
    return create("tensor.extract", [tensor, *indices], [element_type(tensor.type)]).result


def indices(rank: int) -> Values:
    """Inside a structured op."""
    return [
        create("linalg.index", [], [ir.IndexType.get()], dim=build.integer_attribute(loop)).result
        for loop in range(rank)
    ]


def generated(
    sizes: Sequence[build.Index], elements: Sequence[ir.Type], compute: Callable[[Values], Values]
) -> Values:
    """Tensors of one shape, whose elements `compute` gives from their indices."""
    rank, outputs = len(sizes), [empty(sizes, element) for element in elements]
    maps = [projection(range(rank))] * len(outputs)
    return list(make_generic([], outputs, maps, rank, [], lambda _: compute(indices(rank))).results)


def elementwise(inputs: Values, element: ir.Type, compute: Callable[..., ir.Value]) -> ir.Value:
    """Tensors broadcast as in NumPy, but only where their types show that."""
    rank = max(len(shape_of(value.type)) for value in inputs)
    sizes: list[Affine] = [Affine.of(1)] * rank
    maps = []
    for value in inputs:
        own = list(enumerate(sizes_of(value), rank - len(shape_of(value.type))))
        maps.append(tuple(Affine.of(0) if size == 1 else loop_index(n) for n, size in own))
        for loop, size in own:
            is_better = sizes[loop] == 1 or (size.constant or 1) > 1
            sizes[loop] = size if is_better else sizes[loop]
    maps.append(projection(range(rank)))
    output = empty(sizes, element)
    return make_generic(inputs, [output], maps, rank, [], lambda it: [compute(*it[:-1])]).result


def loop(trips: ir.Value, initial: Values, step: Callable[[ir.Value, Values], Values]) -> Values:
    types = [value.type for value in initial]
    made = create("scf.for", [build.index(0), trips, build.index(1), *initial], types, regions=1)
    block = add_block(made, [trips.type, *types])
    with inside(block):
        index, *carried = block.arguments
        create("scf.yield", step(index, list(carried)))
    return list(made.results)


def bit_length(number: Affine) -> ir.Value:
    """0 for a number below 1."""
    if number.constant is not None:
        return build.index(max(number.constant, 0).bit_length())
    zeros = apply("math.ctlz", resize(build.maximum(number, 0), integer(64)))
    return build.index(64 - Affine.of(resize(zeros, ir.IndexType.get())))


def _alike(operands: Sequence[Number]) -> Values:
    type_ = next(it.type for it in operands if isinstance(it, ir.Value))
    return [it if isinstance(it, ir.Value) else build.constant(it, type_) for it in operands]
