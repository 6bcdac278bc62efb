"""The ops that read and write a memref's elements."""

from collections.abc import Callable, Sequence

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm import elements, vector
from tilewright.backends.llvm.dialects import reductions
from tilewright.backends.llvm.emitter import Emitted, Emitter, emits
from tilewright.backends.llvm.flattening import Unranked
from tilewright.backends.llvm.flow.blocks import emit_block
from tilewright.backends.llvm.instructions import I32, VOID, LLValue, call, merge
from tilewright.backends.llvm.memory import heap
from tilewright.backends.llvm.memory.access import Range, check_range
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.ir.edit import body


def _element(
    emitter: Emitter, memref: ir.Value, indices: Sequence[ir.Value], *, writes: bool
) -> Buffer:
    """The buffer, once the indices are known to name one of its elements."""
    buffer = emitter.accessed(memref, writes=writes)
    for dimension, index in enumerate(indices):
        check_range(emitter, Range(memref, dimension, index))
    return buffer


@emits("memref.load", "tensor.extract")
def _load(emitter: Emitter, op: ir.Operation) -> Emitted:
    memref, *indices = op.operands
    buffer, at = _element(emitter, memref, indices, writes=False), emitter.indices(indices)
    if isinstance(buffer.element, ir.VectorType):
        return vector.load(emitter, buffer.element, buffer.address(emitter.builder, at))
    return buffer.load(emitter.builder, at)


@emits("memref.store")
def _store(emitter: Emitter, op: ir.Operation) -> None:
    stored, memref, *indices = op.operands
    buffer, at = _element(emitter, memref, indices, writes=True), emitter.indices(indices)
    value = emitter.value(stored)
    if isinstance(buffer.element, ir.VectorType):
        vector.store(emitter, value, buffer.address(emitter.builder, at))
    else:
        buffer.store(emitter.builder, value, at)


@emits("memref.copy")
def _copy(emitter: Emitter, op: ir.Operation) -> None:
    if any(isinstance(emitter.value(operand), Unranked) for operand in op.operands):
        raise elements.Unsupported("an operand is unranked\ncast it to a ranked memref first")
    source = emitter.accessed(op.operands[0])
    target = emitter.accessed(op.operands[1], writes=True)
    for dimension, sizes in enumerate(zip(source.sizes, target.sizes, strict=True)):
        message = f"has the sizes {{}} and {{}} in dimension {dimension}, which must be equal"
        emitter.check(emitter.math.compare(sizes[0], "==", sizes[1]), message, *sizes)
    heap.copy(emitter, source, target)


@emits("memref.prefetch")
def _prefetch(emitter: Emitter, op: ir.Operation) -> None:
    """Unchecked: a prefetch never faults, and loops prefetch past their buffer's end."""
    memref, *indices = op.operands
    address = emitter.buffer(memref).address(emitter.builder, emitter.indices(indices))
    writes, is_data = (ir.BoolAttr(op.attributes[key]).value for key in ("isWrite", "isDataCache"))
    locality = ir.IntegerAttr(op.attributes["localityHint"]).value
    if is_data:
        hints = I32(int(writes)), I32(locality), I32(1)
        call(emitter.builder, "llvm.prefetch.p0", VOID, address, *hints)


@emits("memref.atomic_rmw")
def _atomic(emitter: Emitter, op: ir.Operation) -> LLValue:
    operand, memref, *indices = op.operands
    kind = ir.IntegerAttr(op.attributes["kind"]).value

    def update(old: LLValue) -> LLValue:
        return reductions.combine(emitter, kind, operand.type, old, emitter.value(operand))

    return _update_atomically(emitter, memref, indices, update)


@emits("memref.generic_atomic_rmw")
def _generic_atomic(emitter: Emitter, op: ir.Operation) -> LLValue:
    memref, *indices = op.operands

    def update(old: LLValue) -> LLValue:
        emitter.bind(body(op).arguments, [old])
        return emit_block(emitter, body(op))[0]

    return _update_atomically(emitter, memref, indices, update)


def _update_atomically(
    emitter: Emitter,
    memref: ir.Value,
    indices: Sequence[ir.Value],
    update: Callable[[LLValue], LLValue],
) -> LLValue:
    """Returns the old value."""
    builder, buffer = emitter.builder, _element(emitter, memref, indices, writes=True)
    element, address = buffer.element, buffer.address(builder, emitter.indices(indices))
    bits = ll.IntType(8 * buffer.element_bytes)
    first = [builder.load_atomic(address, "monotonic", buffer.alignment, typ=bits)], builder.block
    attempt, after = builder.append_basic_block("attempt"), builder.append_basic_block("updated")
    builder.branch(attempt)
    builder.position_at_end(attempt)
    (seen,) = merge(builder, [first])
    stored = builder.bitcast(seen, elements.storage_type(element))
    old = elements.from_storage(builder, stored, element)
    new = builder.bitcast(elements.to_storage(builder, update(old), element), bits)
    outcome = builder.cmpxchg(address, seen, new, "acq_rel", "monotonic")
    seen.add_incoming(builder.extract_value(outcome, 0), builder.block)
    builder.cbranch(builder.extract_value(outcome, 1), after, attempt)
    builder.position_at_end(after)
    return old
