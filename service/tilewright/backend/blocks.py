"""Emits ops, blocks and regions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from iree.compiler import ir

from tilewright.backend import control, folding, heap, vector
from tilewright.backend.control import Values
from tilewright.backend.elements import Unsupported
from tilewright.backend.emitter import ELEMENTWISE, HANDLERS, Emitted, Emitter
from tilewright.backend.flattening import assemble, flatten
from tilewright.ir.edit import operations
from tilewright.ir.tags import error_at

Finish = Callable[[ir.Operation], Values]


@contextmanager
def blaming(emitter: Emitter, op: ir.Operation) -> Iterator[None]:
    """Faults and refusals name this op and its line."""
    outer, emitter.op = getattr(emitter, "op", op), op
    try:
        yield
    except Unsupported as reason:
        raise error_at(op, f"{op.name} cannot be compiled: {reason}") from None
    emitter.op = outer


def emit_op(emitter: Emitter, op: ir.Operation) -> None:
    with blaming(emitter, op):
        results = _results(emitter, op)
        if results is not None:
            emitter.bind(op.results, results if isinstance(results, list) else [results])


def _results(emitter: Emitter, op: ir.Operation) -> Emitted:
    name = op.name
    if name in HANDLERS:
        return HANDLERS[name](emitter, op)
    if name not in ELEMENTWISE:
        raise Unsupported(
            "the back end does not know this op\n"
            "rewrite it with ops of linalg, memref, vector, arith, math, scf or affine"
        )
    if isinstance(op.results[0].type, ir.VectorType):
        return vector.apply(emitter, op)
    if isinstance(op.results[0].type, ir.ShapedType):
        return _select_buffer(emitter, op)
    if (folded := folding.fold(emitter, op)) is not None:
        return folded
    return emitter.apply(op, [emitter.value(operand) for operand in op.operands])


def _select_buffer(emitter: Emitter, op: ir.Operation) -> Emitted:
    if op.name != "arith.select" or isinstance(op.operands[0].type, ir.ShapedType):
        raise Unsupported("it still works on tensors\nwrite it as a `linalg.generic`")
    branches = (partial(flatten, emitter, [op.operands[n]]) for n in (1, 2))
    chosen = control.choose(emitter, emitter.index(op.operands[0]), *branches)
    return assemble(emitter, [op.result.type], chosen)


def emit_block(emitter: Emitter, block: ir.Block, finish: Finish | None = None) -> Values:
    """Emits the ops; returns what `finish` makes of the terminator, by default its operands."""

    def yielded(terminator: ir.Operation) -> Values:
        return flatten(emitter, terminator.operands)

    return _emit_rest(emitter, operations(block), finish or yielded)


def _emit_rest(emitter: Emitter, ops: list[ir.Operation], finish: Finish) -> Values:
    emitter.scopes.append([])
    for position, op in enumerate(ops[:-1]):
        emit_op(emitter, op)
        if op.name == "affine.min" and (sizes := emitter.tile_sizes.get(op.result)):
            rest = partial(_emit_rest, emitter, ops[position + 1 :], finish)
            if not isinstance(emitter.index(op.result), int):
                values = _for_each_size(emitter, op.result, sizes, rest)
                break
    else:
        with blaming(emitter, ops[-1]):
            values = finish(ops[-1])
    for buffer in emitter.scopes.pop():
        heap.release(emitter, buffer)
    return values


def _for_each_size(
    emitter: Emitter, size: ir.Value, choices: Sequence[int | None], rest: control.Branch
) -> Values:
    """Emits the rest once for each value of a tile's size. None stands for all other values."""
    actual = emitter.value(size)

    def assuming(choice: int | None) -> Values:
        emitter.bind([size], [actual if choice is None else choice])
        return rest()

    def among(remaining: Sequence[int | None]) -> Values:
        if len(remaining) == 1:
            return assuming(remaining[0])
        matches = emitter.math.compare(actual, "==", remaining[0])
        return control.choose(
            emitter, matches, partial(assuming, remaining[0]), partial(among, remaining[1:])
        )

    return among(choices)


def bind_flat(emitter: Emitter, values: Sequence[ir.Value], parts: Values) -> None:
    emitter.bind(values, assemble(emitter, [value.type for value in values], parts))
