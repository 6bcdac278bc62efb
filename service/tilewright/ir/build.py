"""Builders for the ops that steps need most. All insert at the current insertion point."""

from collections.abc import Callable, Sequence

from iree.compiler import ir

from tilewright.ir.affine import Affine, Extent, Variable
from tilewright.ir.edit import add_block, body, create, inside, segments
from tilewright.ir.maps import write_map
from tilewright.ir.types import element_type, encoded, is_float, is_tensor, layout_of, times

Index = Affine | ir.Value | int


def constant(number: float, type_: ir.Type) -> ir.Value:
    """A scalar, or a vector that holds the number in every lane."""
    value = scalar_attribute(number, element_type(type_))
    if isinstance(type_, ir.VectorType):
        value = ir.DenseElementsAttr.get_splat(type_, value)
    return create("arith.constant", [], [type_], value=value).result


def scalar_attribute(number: float, type_: ir.Type) -> ir.Attribute:
    if is_float(type_):
        return ir.FloatAttr.get(type_, number)
    return ir.IntegerAttr.get(type_, int(number))


def index(expression: Index) -> ir.Value:
    expression = Affine.of(expression)
    if expression.constant is not None:
        return constant(expression.constant, ir.IndexType.get())
    if isinstance(expression.atom, ir.Value | Extent):
        return _variable(expression.atom)
    return _affine_op("affine.apply", [expression])


def linalg_index(loop: int) -> ir.Value:
    return create("linalg.index", [], [ir.IndexType.get()], dim=integer_attribute(loop)).result


def minimum(*expressions: Index) -> ir.Value:
    return _affine_op("affine.min", [Affine.of(expression) for expression in expressions])


def maximum(*expressions: Index) -> ir.Value:
    return _affine_op("affine.max", [Affine.of(expression) for expression in expressions])


def map_and_operands(expressions: Sequence[Affine]) -> tuple[ir.Attribute, list[ir.Value]]:
    variables = list(dict.fromkeys(v for result in expressions for v in result.variables()))
    return write_map(expressions, variables), [_variable(variable) for variable in variables]


def _affine_op(name: str, expressions: Sequence[Affine]) -> ir.Value:
    affine_map, operands = map_and_operands(expressions)
    return create(name, operands, [ir.IndexType.get()], map=affine_map).result


def _variable(variable: Variable) -> ir.Value:
    if isinstance(variable, Extent):
        name = "tensor.dim" if is_tensor(variable.shaped) else "memref.dim"
        operands = [variable.shaped, index(variable.dimension)]
        return create(name, operands, [ir.IndexType.get()]).result
    assert isinstance(variable, ir.Value), "a loop's index has no value outside its op"
    return variable


# In the order of MLIR's enumerations.
COMPARISONS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_COMPARISONS = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


def compare(predicate: str, left: Index, right: Index) -> ir.Value:
    return compare_integers(predicate, index(left), index(right))


def compare_integers(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    return _comparison("arith.cmpi", COMPARISONS.index(predicate), left, right)


def compare_floats(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    return _comparison("arith.cmpf", FLOAT_COMPARISONS.index(predicate), left, right)


def _comparison(name: str, code: int, left: ir.Value, right: ir.Value) -> ir.Value:
    boolean = ir.IntegerType.get_signless(1)
    return create(name, [left, right], [boolean], predicate=integer_attribute(code)).result


def select(condition: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
    return create("arith.select", [condition, then, otherwise], [then.type]).result


def binary(name: str, left: ir.Value, right: ir.Value) -> ir.Value:
    return create(name, [left, right], [left.type]).result


def index_cast(value: ir.Value, type_: ir.Type) -> ir.Value:
    return value if value.type == type_ else create("arith.index_cast", [value], [type_]).result


def integer_attribute(number: int, bits: int = 64) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(bits), number)


def split_static(items: Sequence[Index]) -> tuple[list[int | None], list[ir.Value]]:
    """Each item's number where it is a constant, and the values of the others."""
    numbers = [Affine.of(item).constant for item in items]
    return numbers, [index(item) for item, n in zip(items, numbers, strict=True) if n is None]


def static_array(numbers: Sequence[int | None]) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get([encoded(number) for number in numbers])


def subview(
    source: ir.Value,
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[int] | None = None,
    dropped: Sequence[int] = (),
) -> ir.Value:
    """A slice of a memref, without the `dropped` dimensions, which must have size 1."""
    steps = list(strides or [1] * len(sizes))
    starts, shape = ([Affine.of(item).constant for item in items] for items in (offsets, sizes))
    type_ = _subview_type(ir.MemRefType(source.type), starts, shape, steps, dropped)
    return slicing("memref.subview", [source], [type_], offsets, sizes, steps).result


def slicing(
    name: str,
    operands: list[ir.Value],
    types: list[ir.Type],
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[int] = (),
) -> ir.Operation:
    """Any op whose operands are followed by offsets, sizes and strides."""
    static_offsets, dynamic_offsets = split_static(offsets)
    static_sizes, dynamic_sizes = split_static(sizes)
    counts = [1] * len(operands) + [len(dynamic_offsets), len(dynamic_sizes), 0]
    return create(
        name,
        [*operands, *dynamic_offsets, *dynamic_sizes],
        types,
        static_offsets=static_array(static_offsets),
        static_sizes=static_array(static_sizes),
        static_strides=static_array(strides or [1] * len(sizes)),
        operandSegmentSizes=segments(*counts),
    )


def _subview_type(
    source: ir.MemRefType,
    offsets: Sequence[int | None],
    sizes: Sequence[int | None],
    steps: Sequence[int],
    dropped: Sequence[int],
) -> ir.Type:
    strides, offset = layout_of(source)
    for start, stride in zip(offsets, strides, strict=True):
        shift = times(start, stride)
        offset = None if offset is None or shift is None else offset + shift
    kept = [dimension for dimension in range(len(sizes)) if dimension not in dropped]
    layout = ir.StridedLayoutAttr.get(
        encoded(offset), [encoded(times(strides[d], steps[d])) for d in kept]
    )
    shape = [encoded(sizes[d]) for d in kept]
    return ir.MemRefType.get(shape, source.element_type, layout, source.memory_space)


def alloc(
    sizes: Sequence[Index],
    element: ir.Type,
    *,
    stack: bool = False,
    alignment: int | None = 64,
    memory_space: ir.Attribute | None = None,
) -> ir.Value:
    shape, dynamic = split_static(sizes)
    type_ = ir.MemRefType.get([encoded(size) for size in shape], element, None, memory_space)
    name = "memref.alloca" if stack else "memref.alloc"
    op = create(name, dynamic, [type_], operandSegmentSizes=segments(len(dynamic), 0))
    if alignment:
        op.attributes["alignment"] = integer_attribute(alignment)
    return op.result


def dealloc(buffer: ir.Value) -> ir.Operation:
    return create("memref.dealloc", [buffer])


def load(buffer: ir.Value, indices: Sequence[Index]) -> ir.Value:
    operands = [buffer, *map(index, indices)]
    return create("memref.load", operands, [element_type(buffer.type)]).result


def store(value: ir.Value, buffer: ir.Value, indices: Sequence[Index]) -> ir.Operation:
    return create("memref.store", [value, buffer, *map(index, indices)])


def for_loop(start: Index, stop: Index, step: Index) -> ir.Operation:
    """An empty `scf.for` that carries no values. Fill it `with inside(body(loop))`."""
    loop = carrying_loop(start, stop, step, [])
    with inside(body(loop)):
        create("scf.yield")
    return loop


def carrying_loop(
    start: Index, stop: Index, step: Index, values: Sequence[ir.Value]
) -> ir.Operation:
    """An `scf.for` whose body has yet to get its `scf.yield`."""
    types = [value.type for value in values]
    loop = create("scf.for", [index(start), index(stop), index(step), *values], types, regions=1)
    add_block(loop, [ir.IndexType.get(), *types])
    return loop


def affine_loop(
    starts: Sequence[Affine], stops: Sequence[Affine], step: int, values: Sequence[ir.Value] = ()
) -> ir.Operation:
    """From the greatest of `starts` to the least of `stops`. It has yet to get its yield."""
    lower_map, lower = map_and_operands(starts)
    upper_map, upper = map_and_operands(stops)
    types = [value.type for value in values]
    loop = create(
        "affine.for",
        [*lower, *upper, *values],
        types,
        regions=1,
        lowerBoundMap=lower_map,
        upperBoundMap=upper_map,
        step=ir.IntegerAttr.get(ir.IndexType.get(), step),
        operandSegmentSizes=segments(len(lower), len(upper), len(values)),
    )
    add_block(loop, [ir.IndexType.get(), *types])
    return loop


def parallel_loop(stops: Sequence[Index], steps: Sequence[Index]) -> ir.Operation:
    """An empty `scf.parallel` whose indices start at 0."""
    rank = len(stops)
    operands = [index(item) for item in (*[0] * rank, *stops, *steps)]
    sizes = segments(rank, rank, rank, 0)
    loop = create("scf.parallel", operands, regions=1, operandSegmentSizes=sizes)
    with inside(add_block(loop, [ir.IndexType.get()] * rank)):
        create("scf.reduce")
    return loop


def forall(
    starts: Sequence[int], stops: Sequence[Index], steps: Sequence[int], *shared: ir.Value
) -> ir.Operation:
    """An empty `scf.forall`. If it shares a tensor, end it with `storage.insert_in_parallel`."""
    static, dynamic = split_static(stops)
    types = [tensor.type for tensor in shared]
    loop = create(
        "scf.forall",
        [*dynamic, *shared],
        types,
        regions=1,
        staticLowerBound=static_array(starts),
        staticUpperBound=static_array(static),
        staticStep=static_array(steps),
        operandSegmentSizes=segments(0, len(dynamic), 0, len(shared)),
    )
    with inside(add_block(loop, [*[ir.IndexType.get()] * len(stops), *types])):
        if not shared:
            add_block(create("scf.forall.in_parallel", regions=1), [])
    return loop


def if_then(condition: ir.Value) -> ir.Operation:
    """An empty `scf.if` without results or an else branch."""
    return if_else(condition, [], list)


def if_else(
    condition: ir.Value, types: Sequence[ir.Type], *branches: Callable[[], Sequence[ir.Value]]
) -> ir.Operation:
    """An `scf.if`. Each of the two functions builds a branch, and returns what that yields."""
    choice = create("scf.if", [condition], types, regions=2)
    for region, fill in enumerate(branches):
        with inside(add_block(choice, [], region)):
            create("scf.yield", fill())
    return choice


def function(name: str, type_: ir.Type, *, private: bool = True) -> ir.Operation:
    """A declaration, until it is given a block."""
    op = create("func.func", regions=1, sym_name=ir.StringAttr.get(name))
    op.attributes["function_type"] = ir.TypeAttr.get(type_)
    if private:
        op.attributes["sym_visibility"] = ir.StringAttr.get("private")
    return op
