"""Loops and branches on LLVM values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import I64, LLValue, add_incoming, merge
from tilewright.backends.llvm.memory.access import Preheader

Values: TypeAlias = list[LLValue]
Body: TypeAlias = Callable[[Index, Values], Values]
# None stands for no values.
Branch: TypeAlias = Callable[[], Values | None]


@contextmanager
def within(emitter: Emitter, loop: Preheader | None) -> Iterator[None]:
    """Sets the loop that checks may move out of: none for code that may not run."""
    outer, emitter.loop = emitter.loop, loop
    yield
    emitter.loop = outer


def choose(
    emitter: Emitter, condition: Condition, if_true: Branch, if_false: Branch = list
) -> Values:
    if isinstance(condition, bool):
        return (if_true if condition else if_false)() or []
    builder = emitter.builder
    arms = []
    with within(emitter, None), builder.if_else(condition) as contexts:
        for context, branch in zip(contexts, (if_true, if_false), strict=True):
            with context:
                arms.append((branch() or [], builder.block))
    return merge(builder, arms)


def counted_loop(
    emitter: Emitter, count: Index, body: Body, initial: Sequence[LLValue] = ()
) -> Values:
    """Runs `body(index, carried) -> carried` for each index from 0 to `count`."""
    return stepping_loop(emitter, 0, 1, emitter.math.max(count, 0), body, list(initial))


def stepping_loop(
    emitter: Emitter,
    start: Index,
    step: Index,
    trips: Index,
    body: Body,
    initial: Values,
    source: tuple[ir.Operation, ir.Value] | None = None,
) -> Values:
    """`trips` is unsigned. With `source`, an op and its index, checks may move before the loop."""
    builder, math = emitter.builder, emitter.math
    if isinstance(trips, int) and trips == 1:
        with within(emitter, None):
            return body(start, initial)

    def run() -> Values:
        end = math.add(start, math.mul(trips, step))
        preheader = (
            Preheader(*source, start, math.sub(end, step), builder.block) if source else None
        )
        before, header = builder.block, builder.append_basic_block("loop")
        builder.position_at_end(header)
        phis = [builder.phi(type_) for type_ in (I64, *(value.type for value in initial))]
        with within(emitter, preheader):
            carried = body(phis[0], phis[1:])
        following = math.add(phis[0], step)
        add_incoming(phis, [following, *carried], builder.block)
        after = builder.append_basic_block("done")
        builder.cbranch(math.compare(following, "!=", end), header, after)
        builder.position_at_end(preheader.block if preheader else before)
        add_incoming(phis, [emitted(start), *initial], builder.block)
        builder.branch(header)
        builder.position_at_end(after)
        return carried

    return choose(emitter, math.compare(trips, "!=", 0), run, lambda: initial)


def trip_count(emitter: Emitter, start: Index, stop: Index, step: Index) -> Index:
    """For a positive step. Unsigned, so that it is right for any distance."""
    math = emitter.math
    trips = math.sub(stop, start)
    if not (isinstance(step, int) and step == 1):
        trips = math.add(math.unsigned_quotient(math.sub(trips, 1), step), 1)
    return math.select(math.compare(start, "<", stop), trips, 0)


def each_index(
    emitter: Emitter, sizes: Sequence[Index], visit: Callable[[list[Index]], None]
) -> None:
    """A nest of loops over all the indices of a shape."""

    def nest(indices: list[Index]) -> Values:
        if len(indices) == len(sizes):
            visit(indices)
            return []
        return counted_loop(emitter, sizes[len(indices)], lambda index, _: nest([*indices, index]))

    nest([])
