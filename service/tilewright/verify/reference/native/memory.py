"""Memrefs, and the tensors at a function's boundary."""

from dataclasses import replace
from typing import Any

from iree.compiler import ir

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.native.host import Host
from tilewright.verify.reference.native.indexing import apply_map, extreme, filled_in, loops_alone
from tilewright.verify.reference.native.numbers import I64, Value, resized
from tilewright.verify.reference.native.scalars import accumulate
from tilewright.verify.reference.native.writer import Grid, Writer, writes
from tilewright.verify.reference.reading import (
    DTYPES,
    constant,
    dtype_of,
    element_name,
    integers,
    is_dynamic,
)

# When one of these is entered again, what it last had on the stack is gone.
STACK_SCOPES = ("func.func", "memref.alloca_scope", "scf.parallel", "scf.forall")
SLICE = ("static_offsets", "static_sizes", "static_strides")
# In the order of `arith.atomic_rmw_kind`.
ATOMIC_KINDS = [
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxsi", "maxui"),
    *("minimumf", "minnumf", "minsi", "minui", "mulf", "muli", "ori", "xori"),
]


def _shape(type_: ir.Type) -> tuple[str, list[int]]:
    """A memref of vectors has their dimensions too."""
    shaped = ir.ShapedType(type_)
    inner = shaped.element_type
    if isinstance(inner, ir.VectorType):
        return element_name(inner), [*shaped.shape, *inner.shape]
    dtype_of(type_)
    return str(inner), list(shaped.shape)


def allocate(writer: Writer, element: str, sizes: list[Value]) -> Grid:
    writer.has_garbage = True
    address = writer.ask(Host.allocate, writer.product([I64(DTYPES[element].itemsize), *sizes]))
    return writer.bounded(writer.dense(element, address, sizes))


@writes("memref.alloc", "memref.alloca")
def _alloc(writer: Writer, op: ir.Operation, *dynamic: Value) -> Grid:
    type_ = ir.MemRefType(op.results[0].type)
    if type_.affine_map != ir.AffineMap.get_identity(type_.rank):
        raise UnsupportedError("it allocates a buffer with a layout")
    element, shape = _shape(type_)
    grid = allocate(writer, element, filled_in(shape, iter(dynamic)))
    if op.name == "memref.alloca" and op.parent and op.parent.name in STACK_SCOPES:
        last = writer.variable_from_start(I64(0))
        writer.ask(Host.free, writer.builder.load(last))
        writer.builder.store(grid.address, last)
    return grid


@writes("memref.dealloc")
def _dealloc(writer: Writer, _: ir.Operation, grid: Grid) -> None:
    writer.ask(Host.free, grid.address)


@writes("memref.realloc")
def _realloc(writer: Writer, op: ir.Operation, old: Grid, *dynamic: Value) -> Grid:
    new = allocate(writer, old.element, filled_in(_shape(op.results[0].type)[1], iter(dynamic)))
    writer.copy(old, replace(new, sizes=[extreme(writer, "min", [*old.sizes, *new.sizes])]))
    return new


@writes("bufferization.to_tensor", "bufferization.to_buffer")
def _snapshot(writer: Writer, op: ir.Operation, grid: Grid) -> Grid:
    if "read_only" in op.attributes:
        return grid
    return writer.copy(grid, allocate(writer, grid.element, list(grid.sizes)))


@writes("memref.get_global")
def _global(writer: Writer, op: ir.Operation) -> Grid:
    name = ir.FlatSymbolRefAttr(op.attributes["name"]).value
    attributes, (element, shape) = writer.symbols[name].attributes, _shape(op.results[0].type)
    is_set = not isinstance(attributes["initial_value"], ir.UnitAttr)
    initial = constant(attributes["initial_value"], writer.weights) if is_set else None
    if initial is not None and "constant" in attributes:
        return writer.bounded(writer.table(initial, element))
    writer.has_garbage |= initial is None
    sizes = [I64(size) for size in shape]
    byte_count = writer.product([I64(DTYPES[element].itemsize), *sizes])
    address = writer.ask(lambda host, words: host.variable(name, initial, words[0]), byte_count)
    return writer.bounded(writer.dense(element, address, sizes))


def part_at(writer: Writer, grid: Grid, indices: list[Value]) -> Grid:
    """What is left of a grid when its first indices are given."""
    given = len(indices)
    address = writer.place(replace(grid, strides=grid.strides[:given]), indices)
    return replace(grid, address=address, sizes=grid.sizes[given:], strides=grid.strides[given:])


def indices_of(writer: Writer, op: ir.Operation, operands: tuple[Value, ...]) -> list[Value]:
    return (
        apply_map(writer, op.attributes["map"], operands)
        if "map" in op.attributes
        else list(operands)
    )


@writes("memref.load", "affine.load", "tensor.extract")
def _load(writer: Writer, op: ir.Operation, grid: Grid, *operands: Value) -> Any:
    part = part_at(writer, grid, indices_of(writer, op, operands))
    is_vector = isinstance(op.results[0].type, ir.VectorType)
    return (
        writer.copy(part, writer.vector_like(op.results[0].type))
        if is_vector
        else writer.get(part, [])
    )


@writes("memref.store", "affine.store")
def _store(writer: Writer, op: ir.Operation, value: Any, grid: Grid, *operands: Value) -> None:
    part = part_at(writer, grid, indices_of(writer, op, operands))
    if isinstance(value, Grid):
        writer.copy(value, part)
    else:
        writer.put(part, [], value)


@writes("memref.atomic_rmw")
def _atomic(writer: Writer, op: ir.Operation, value: Value, grid: Grid, *indices: Value) -> Value:
    old, kind = writer.get(grid, indices), ATOMIC_KINDS[ir.IntegerAttr(op.attributes["kind"]).value]
    new = value if kind == "assign" else accumulate(writer, kind, grid.element, old, value)
    writer.put(grid, indices, new)
    return old


@writes("memref.generic_atomic_rmw")
def _generic_atomic(writer: Writer, op: ir.Operation, grid: Grid, *indices: Value) -> Value:
    old = writer.get(grid, indices)
    writer.put(grid, indices, writer.region(op.regions[0], [old])[0])
    return old


@writes("memref.copy")
def _copy(writer: Writer, _: ir.Operation, source: Grid, target: Grid) -> None:
    writer.copy(source, target)


@writes("memref.dim", "tensor.dim")
def _dimension(writer: Writer, _: ir.Operation, grid: Grid, number: Value) -> Value:
    size = I64(0)
    for position, each in enumerate(grid.sizes):
        size = writer.builder.select(
            writer.builder.icmp_signed("==", number, I64(position)), each, size
        )
    return size


@writes(
    "memref.cast",
    "tensor.cast",
    "memref.memory_space_cast",
    "memref.assume_alignment",
    "vector.type_cast",
)
def _same(_: Writer, __: ir.Operation, grid: Grid) -> Grid:
    return grid


@writes("memref.rank")
def _rank(_: Writer, __: ir.Operation, grid: Grid) -> Value:
    return I64(len(grid.sizes))


@writes("memref.prefetch", "affine.prefetch")
def _nothing(*_: object) -> None:
    pass


@writes("memref.subview")
def _subview(writer: Writer, op: ir.Operation, grid: Grid, *dynamic: Value) -> Grid:
    remaining = iter(dynamic)
    offsets, sizes, steps = (filled_in(integers(op, name), remaining) for name in SLICE)
    strides = [writer.builder.mul(*pair) for pair in zip(steps, grid.strides, strict=True)]
    type_, kept = ir.MemRefType(op.results[0].type), list(range(len(sizes)))
    static = integers(op, "static_sizes")
    # Which of several dimensions of size 1 is dropped shows only in the result's static strides.
    for position in range(len(sizes)):
        is_extra = len(kept) > type_.rank and static[position] == 1
        place = kept.index(position)
        if is_extra and (place >= type_.rank or type_.shape[place] != 1):
            kept.remove(position)
    written, width = type_.get_strides_and_offset()[0], DTYPES[grid.element].itemsize
    own = [
        strides[n] if is_dynamic(it) else I64(it * width)
        for n, it in zip(kept, written, strict=True)
    ]
    return replace(
        grid, address=writer.place(grid, offsets), sizes=[sizes[n] for n in kept], strides=own
    )


def _groups(op: ir.Operation) -> list[list[int]]:
    groups = map(ir.ArrayAttr, ir.ArrayAttr(op.attributes["reassociation"]))
    return [[ir.IntegerAttr(number).value for number in group] for group in groups]


@writes("memref.expand_shape")
def _expand(writer: Writer, op: ir.Operation, grid: Grid, *dynamic: Value) -> Grid:
    sizes = filled_in(integers(op, "static_output_shape"), iter(dynamic))
    strides = [
        writer.product([stride, *(sizes[later] for later in group if later > number)])
        for group, stride in zip(_groups(op), grid.strides, strict=True)
        for number in group
    ]
    return replace(grid, sizes=sizes, strides=strides or [I64(0)] * len(sizes))


@writes("memref.collapse_shape")
def _collapse(writer: Writer, op: ir.Operation, grid: Grid) -> Grid:
    builder, strides = writer.builder, []
    for group in _groups(op):
        stride = grid.strides[group[-1]]
        for number in group:  # That of the last dimension which has several elements.
            is_single = builder.icmp_signed("==", grid.sizes[number], I64(1))
            stride = builder.select(is_single, stride, grid.strides[number])
        strides.append(stride)
    sizes = [writer.product([grid.sizes[number] for number in group]) for group in _groups(op)]
    return replace(grid, sizes=sizes, strides=strides)


@writes("memref.transpose")
def _transpose(_: Writer, op: ir.Operation, grid: Grid) -> Grid:
    order = [number or 0 for number in loops_alone(op.attributes["permutation"])]
    return replace(
        grid, sizes=[grid.sizes[n] for n in order], strides=[grid.strides[n] for n in order]
    )


@writes("memref.view")
def _view(writer: Writer, op: ir.Operation, grid: Grid, shift: Value, *dynamic: Value) -> Grid:
    element, shape = _shape(op.results[0].type)
    view = writer.dense(element, writer.add(grid.address, shift), filled_in(shape, iter(dynamic)))
    assert grid.buffer
    last = writer.builder.sub(grid.buffer[2], I64(DTYPES[element].itemsize - 1))
    return replace(view, buffer=(view.address, grid.buffer[1], last))


@writes("memref.reshape")
def _reshape(writer: Writer, op: ir.Operation, grid: Grid, shape: Grid) -> Grid:
    type_ = ir.ShapedType(op.results[0].type)
    if not type_.has_rank:
        raise UnsupportedError("it makes a buffer of unknown rank")
    sizes = [resized(writer.builder, writer.get(shape, [I64(n)]), I64) for n in range(type_.rank)]
    return replace(writer.dense(grid.element, grid.address, sizes), buffer=grid.buffer)


@writes("memref.reinterpret_cast")
def _reinterpret(writer: Writer, op: ir.Operation, grid: Grid, *dynamic: Value) -> Grid:
    remaining, width = iter(dynamic), I64(DTYPES[grid.element].itemsize)
    (offset,), sizes, strides = (filled_in(integers(op, name), remaining) for name in SLICE)
    assert grid.buffer
    address = writer.add(grid.buffer[0], writer.builder.mul(offset, width))
    return replace(
        grid,
        address=address,
        sizes=sizes,
        strides=[writer.builder.mul(it, width) for it in strides],
    )


@writes("memref.extract_strided_metadata")
def _metadata(writer: Writer, _: ir.Operation, grid: Grid) -> list[Any]:
    assert grid.buffer
    builder, width, base = writer.builder, I64(DTYPES[grid.element].itemsize), grid.buffer[0]
    offset, *strides = (
        builder.sdiv(it, width) for it in (builder.sub(grid.address, base), *grid.strides)
    )
    return [replace(grid, address=base, sizes=[], strides=[]), offset, *grid.sizes, *strides]
