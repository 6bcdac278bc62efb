"""Proves or checks that an access stays inside live memory, before its loop where possible."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from iree.compiler import ir

from tilewright.backends.llvm.indices import Condition, Index, IndexMath, emitted
from tilewright.backends.llvm.instructions import I64
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.ir.affine import Affine, Atom, Extent, Quotient, Remainder
from tilewright.ir.edit import is_defined_inside
from tilewright.ir.views import Mixed

if TYPE_CHECKING:
    from tilewright.backends.llvm.emitter import Emitter

BLOCK_HEADER_BYTES = 64  # as in runtime/native/memory.ll; the generation comes first


@dataclass
class Preheader:
    """The LLVM block, still open, that runs before a loop of at least one iteration."""

    op: ir.Operation
    index: ir.Value
    first: Index
    last: Index
    block: Any


@dataclass(frozen=True)
class Range:
    """`min(count, limit)` indices from `start` on."""

    memref: ir.Value
    dimension: int
    start: Mixed
    count: Mixed = 1
    limit: int | None = None


def usable(emitter: "Emitter", memref: ir.Value, writes: bool) -> Buffer:
    buffer = emitter.buffer(memref)
    emitter.check(not (writes and buffer.allocation.constant), "writes to a constant")
    lifetimes = emitter.module_builder.lifetimes
    if lifetimes.may_dangle and not isinstance(buffer.allocation.generation, int):
        loop = emitter.loop
        if loop and not is_defined_inside(memref, loop.op) and not lifetimes.may_free(loop.op):
            with _before(emitter, loop):
                check_alive(emitter, buffer)
        else:
            check_alive(emitter, buffer)
    return buffer


def check_alive(emitter: "Emitter", buffer: Buffer) -> None:
    builder, math, allocation = emitter.builder, emitter.math, buffer.allocation
    with builder.if_then(emitted(math.compare(allocation.generation, "!=", 0))):
        header = builder.gep(allocation.base, [I64(-BLOCK_HEADER_BYTES // 8)], source_etype=I64)
        alive = math.compare(builder.load(header, typ=I64), "==", allocation.generation)
        emitter.check(alive, "uses memory that was freed")


def check_range(emitter: "Emitter", span: Range, when: Condition = True) -> None:
    """Faults unless it lies in its dimension."""
    if not emitter.checked or when is False:
        return
    start, count = emitter.indices([span.start, span.count])
    size = emitter.buffer(span.memref).sizes[span.dimension]
    all_known = all(isinstance(number, int) for number in (start, count, size))
    if not all_known and (_is_proved(emitter, span) or (when is True and _hoist(emitter, span))):
        return
    _check(emitter, span, start, count, size, when)


def _check(
    emitter: "Emitter", span: Range, start: Index, count: Index, size: Index, when: Condition = True
) -> None:
    math = emitter.math
    if span.limit is not None:
        count = math.min(count, span.limit)
    fits = math.all(math.compare(start, ">=", 0), math.compare(start, "<=", math.sub(size, count)))
    holds = math.any(math.negate(when), math.compare(count, "<=", 0), fits)
    outside = f"outside dimension {span.dimension}, of size {{}}"
    if isinstance(count, int) and count == 1:
        emitter.check(holds, f"is out of bounds: index {{}} is {outside}", start, size)
    else:
        message = f"is out of bounds: {{}} elements from index {{}} reach {outside}"
        emitter.check(holds, message, count, start, size)


def _is_proved(emitter: "Emitter", span: Range) -> bool:
    bounds = emitter.bounds
    start = bounds.of(span.start)
    if not bounds.proves(start >= 0):
        return False
    # A peeled loop knows sizes that the IR does not show.
    known = emitter.index(span.count)
    counts = [bounds.of(span.count), known, span.limit]
    counts += [Affine.of(size) for size in emitter.minima if emitter.index(size) == known]
    sizes = [
        bounds.size(span.memref, span.dimension),
        emitter.buffer(span.memref).sizes[span.dimension],
    ]
    return any(
        bounds.proves(start + count <= size)
        for count in counts
        for size in sizes
        if isinstance(count, Affine | int) and isinstance(size, Affine | int)
    )


def _hoist(emitter: "Emitter", span: Range) -> bool:
    """Checks the first and the last iteration instead, if the start moves in a straight line."""
    loop, bounds = emitter.loop, emitter.bounds
    if loop is None:
        return False
    start, count = (
        Affine.of(n) if isinstance(n, int) or _is_ready(emitter, loop, n) else bounds.of(n)
        for n in (span.start, span.count)
    )
    extent = Extent(span.memref, span.dimension)
    is_outside = _is_ready(emitter, loop, extent)
    size = Affine.of(extent) if is_outside else bounds.size(span.memref, span.dimension)
    slope = start.factor(loop.index)
    fixed = [start - Affine.of(loop.index) * slope, count, size]
    if not all(_is_ready(emitter, loop, atom) for part in fixed for atom in part.variables()):
        return False
    with _before(emitter, loop):
        math = emitter.math
        origin, *lengths = (_evaluate(emitter, math, part) for part in fixed)
        for index in (loop.first, loop.last) if slope else (0,):
            _check(emitter, span, math.add(origin, math.mul(index, slope)), *lengths)
    return True


def _is_ready(emitter: "Emitter", loop: Preheader, atom: Atom) -> bool:
    """Whether the atom's value is at hand before the loop."""
    value = atom.shaped if isinstance(atom, Extent) else atom
    if not isinstance(value, ir.Value) or value not in emitter.values:
        return False
    is_known = not isinstance(atom, Extent) and isinstance(emitter.index(value), int)
    return is_known or not is_defined_inside(value, loop.op)


def _evaluate(emitter: "Emitter", math: IndexMath, expression: Affine) -> Index:
    def value_of(atom: Atom) -> Index:
        if isinstance(atom, Quotient | Remainder):
            divide = math.floordiv if isinstance(atom, Quotient) else math.mod
            return divide(_evaluate(emitter, math, atom.dividend), atom.divisor)
        if isinstance(atom, Extent):
            return emitter.buffer(atom.shaped).sizes[atom.dimension]
        assert isinstance(atom, ir.Value)
        return emitter.index(atom)

    terms = expression.terms
    return math.add(math.dot(map(value_of, terms), terms.values()), expression.offset)


@contextmanager
def _before(emitter: "Emitter", loop: Preheader) -> Iterator[None]:
    builder = emitter.builder
    current = builder.block
    builder.position_at_end(loop.block)
    yield
    loop.block = builder.block
    builder.position_at_end(current)
