"""Decides how long a read or an elementwise op may wait to be emitted beside its consumer.

A block is cut into stretches in which memory does not change and control does not branch. A value
stays lazy only if all its users are in its own stretch.
"""

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary

from iree.compiler import ir

from tilewright.backends.llvm.emitter import HANDLERS, Emitted, Emitter, Function, Handler
from tilewright.backends.llvm.vector.values import Vector
from tilewright.ir.edit import operations, users
from tilewright.ir.traits import DESCRIBING, READERS, VIEWS, WRITERS
from tilewright.ir.types import element_type

# Longer chains are emitted at once, which bounds the recursion.
MAX_DEPTH = 24
PURE_DIALECTS = ("arith.", "math.", "ub.", "vector.", "llvm.intr.matrix.")
HARMLESS = READERS | VIEWS | DESCRIBING | {"affine.apply"}

_stretches: WeakKeyDictionary[Emitter, dict[ir.Operation, int]] = WeakKeyDictionary()


def vector_op(*names: str) -> Callable[[Function], Function]:
    """Registers a handler that returns a Vector, lazy or not, even where the result is a scalar."""

    def register(handler: Function) -> Function:
        HANDLERS.update(dict.fromkeys(names, functools.partial(_handle, handler)))
        return handler

    return register


def _handle(handler: Handler, emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    results = handler(emitter, op)
    results = [results] if isinstance(results, Vector) else results or []
    return [
        finished(emitter, op, result, vector)
        for result, vector in zip(op.results, results, strict=True)
    ]


def finished(emitter: Emitter, op: ir.Operation, result: ir.Value, vector: Vector) -> Emitted:
    if not isinstance(result.type, ir.VectorType):
        return vector.scalars()[0]
    if vector.depth > MAX_DEPTH or (vector.depth and is_used_late(emitter, op, result)):
        return vector.settled()
    return vector


def operand(emitter: Emitter, value: ir.Value) -> Vector:
    """A scalar is a vector without dimensions."""
    emitted = emitter.value(value)
    if isinstance(emitted, Vector):
        return emitted
    return Vector.of_scalar(emitter.builder, element_type(value.type), emitted)


def is_used_late(emitter: Emitter, op: ir.Operation, result: ir.Value) -> bool:
    stretches = _stretches.setdefault(emitter, {})
    if op not in stretches:
        _cut(op.block, stretches)
    return any(stretches.get(user) != stretches[op] for user in users(result))


def _cut(block: ir.Block, stretches: dict[ir.Operation, int]) -> None:
    stretch = len(stretches)
    for op in operations(block):
        name = op.name
        # Ops with regions, and terminators, may use their operands on several paths.
        alone = len(op.regions) > 0 or len(op.successors) > 0
        stretches[op] = -len(stretches) - 1 if alone else stretch
        harmless = name in HARMLESS or name.startswith(PURE_DIALECTS)
        if alone or name in WRITERS or not harmless:
            stretch = len(stretches)
