"""The ops next to an op that touch memory."""

import functools
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.ir.analysis.alias import accesses
from tilewright.ir.edit import operations


class Neighbours:
    """Valid until the IR changes."""

    def __init__(self) -> None:
        self._places = functools.cache(_places)

    def before(self, op: ir.Operation) -> Iterator[ir.Operation]:
        ops, places = self._places(op.block)
        return (ops[n] for n in reversed(range(places[op])))

    def after(self, op: ir.Operation) -> Iterator[ir.Operation]:
        ops, places = self._places(op.block)
        return (ops[n] for n in range(places[op] + 1, len(ops)))


def _places(block: ir.Block) -> tuple[list[ir.Operation], dict[ir.Operation, int]]:
    ops = [op for op in operations(block) if op.name != "memref.dealloc" and accesses(op)]
    return ops, {op: place for place, op in enumerate(ops)}
