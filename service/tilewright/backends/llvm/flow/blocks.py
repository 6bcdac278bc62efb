"""Emits ops, blocks and regions."""

from collections.abc import Callable, Sequence
from functools import partial

from iree.compiler import ir

from tilewright.backends.llvm import folding, vector
from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.emitter import ELEMENTWISE, Emitted, Emitter
from tilewright.backends.llvm.flattening import assemble, flatten
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.captures import Closure
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.instructions import I32
from tilewright.backends.llvm.memory import heap
from tilewright.ir.edit import ancestors, operations, walk
from tilewright.ir.traits import LOOPS

Finish = Callable[[ir.Operation], Values]
# LLVM's time grows faster than a function's size, so the loops of a longer block become functions.
MAX_LOOPS_IN_LINE = 8


def emit_op(emitter: Emitter, op: ir.Operation) -> None:
    with emitter.blaming(op):
        emitter.record(op, _results(emitter, op))


def _results(emitter: Emitter, op: ir.Operation) -> Emitted:
    name = op.name
    if name in emitter.handlers:
        return emitter.handlers[name](emitter, op)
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
        hint = "apply it to each element, in a `linalg.generic`"
        raise Unsupported(f"it works on the whole of a {op.results[0].type}\n{hint}")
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
    outer_minima = len(emitter.minima)
    is_crowded = not emitter.target.gpu and sum(op.name in LOOPS for op in ops) > MAX_LOOPS_IN_LINE
    for position, op in enumerate(ops[:-1]):
        if is_crowded and _is_worth_a_call(op):
            _emit_apart(emitter, op)
        else:
            emit_op(emitter, op)
        if op.name == "affine.min":
            emitter.minima.append(op.result)
            sizes = emitter.tile_sizes.get(op.result)
            if sizes and not isinstance(emitter.index(op.result), int):
                rest = partial(_emit_rest, emitter, ops[position + 1 :], finish)
                values = _for_each_size(emitter, op.result, sizes, rest)
                break
    else:
        with emitter.blaming(ops[-1]):
            values = finish(ops[-1])
    del emitter.minima[outer_minima:]
    for buffer in emitter.scopes.pop():
        heap.release(emitter, buffer)
    return values


def _is_worth_a_call(op: ir.Operation) -> bool:
    if op.name not in LOOPS or len(op.results):
        return False
    is_outermost = not any(around.name in LOOPS for around in ancestors(op))
    return is_outermost or any(nested.name in LOOPS for nested in walk(op)[1:])


def _emit_apart(outer: Emitter, op: ir.Operation) -> None:
    """Emits the op as a function of its own, and a call of that."""
    closure = Closure(outer, op)
    function = outer.module_builder.add_function("nest", [part.type for part in closure.parts])
    function.attributes.add("noinline")
    if not any(nested.name in ("func.call", "memref.get_global") for nested in walk(op)):
        for position in closure.sole_pointers():
            function.args[1 + position].add_attribute("noalias")
    inner = Emitter(outer.module_builder, function)
    inner.threads = outer.threads
    with inner.blaming(op):
        closure.open(inner, function.args[1:])
    emit_op(inner, op)
    inner.builder.ret(I32(0))
    outer.pass_on(outer.builder.call(function, [outer.state, *closure.parts]))


def _for_each_size(
    emitter: Emitter, size: ir.Value, choices: Sequence[int | None], rest: Callable[[], Values]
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
