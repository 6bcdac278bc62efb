"""Loops whose iterations may run at once: `scf.parallel`, `scf.forall` and `affine.parallel`."""

from functools import partial

from iree.compiler import ir

from tilewright.backends.cpu import threads
from tilewright.backends.llvm.dialects import affine, reductions
from tilewright.backends.llvm.dialects.scf import check_step, results_of
from tilewright.backends.llvm.emitter import Emitted, Emitter, emits
from tilewright.backends.llvm.flattening import flat_types, flatten
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.blocks import bind_flat, emit_block
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.flow.loops import allow_all_sizes, emit_loop
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.memory import sweeping
from tilewright.ir.edit import body, integers, operand_groups, terminator
from tilewright.ir.views import ranges_of

Span = tuple[Index, Index, Index]


@emits("scf.parallel", "scf.forall")
def _scf_loop(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    spans = [
        (emitter.index(r.start), emitter.index(r.stop), check_step(emitter, emitter.index(r.step)))
        for r in ranges_of(op)
    ]
    return _emit(emitter, op, spans, flatten(emitter, operand_groups(op)[3]))


@emits("affine.parallel")
def _affine_loop(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    starts, stops = affine.parallel_bounds(emitter, op)
    steps = [check_step(emitter, step) for step in integers(op, "steps")]
    initial = [
        reductions.identity(kind, result.type)
        for kind, result in zip(integers(op, "reductions"), op.results, strict=True)
    ]
    return _emit(emitter, op, list(zip(starts, stops, steps, strict=True)), initial)


def _emit(emitter: Emitter, op: ir.Operation, spans: list[Span], initial: Values) -> list[Emitted]:
    if emitter.threads == 1:
        return results_of(emitter, op, _nest(emitter, op, spans, [], initial))
    counts = [control.trip_count(emitter, *span) for span in spans]
    total, fits = emitter.math.exact_product(counts)
    countable = (emitter.math.compare(count, ">=", 0) for count in counts)
    emitter.check(emitter.math.all(fits, *countable), "has more iterations than 64 bits count")
    starts, steps = ([span[n] for span in spans] for n in (0, 2))
    work = threads.Work(
        total,
        [*starts, *steps, *counts],
        partial(_numbered_iteration, op),
        partial(_combine, op),
    )
    return results_of(emitter, op, threads.run(emitter, op, work, initial))


def _nest(
    emitter: Emitter, op: ir.Operation, spans: list[Span], indices: list[Index], carried: Values
) -> Values:
    if len(indices) == len(spans):
        return _combine(op, emitter, carried, _iteration(emitter, op, indices))
    # With several indices, the outer ones are not at hand before the loop.
    is_alone = len(spans) == 1
    index = body(op).arguments[0] if is_alone else None

    def inner(position: Index, values: Values) -> Values:
        return _nest(emitter, op, spans, [*indices, position], values)

    return emit_loop(emitter, op, index, spans[len(indices)], inner, carried)


def _numbered_iteration(
    op: ir.Operation, emitter: Emitter, numbers: list[Index], number: Index
) -> Values:
    math, rank = emitter.math, len(numbers) // 3
    starts, steps, counts = (numbers[n * rank : (n + 1) * rank] for n in range(3))
    positions = affine.delinearize(math, number, counts[1:]) if rank else []
    indices = [
        math.add(start, math.mul(position, step))
        for start, position, step in zip(starts, positions, steps, strict=True)
    ]
    return _iteration(emitter, op, indices)


def _iteration(emitter: Emitter, op: ir.Operation, indices: list[Index]) -> Values:
    """Returns what the iteration adds to the reductions."""
    allow_all_sizes(emitter, op)
    emitter.bind(body(op).arguments, indices)
    since = sweeping.mark(emitter, op)
    shares = emit_block(emitter, body(op))
    sweeping.sweep(emitter, since, op.results.types, shares)
    return shares


def _combine(op: ir.Operation, emitter: Emitter, left: Values, right: Values) -> Values:
    if op.name == "affine.parallel":
        parts = zip(integers(op, "reductions"), op.results, left, right, strict=True)
        return [reductions.combine(emitter, kind, r.type, a, b) for kind, r, a, b in parts]
    combined: Values = []
    for number, result in enumerate(op.results):
        block = body(terminator(body(op)), number)
        own = slice(len(combined), len(combined) + len(flat_types(emitter.target, [result.type])))
        bind_flat(emitter, list(block.arguments), left[own] + right[own])
        combined += emit_block(emitter, block)
    return combined
