"""The ops next to an op that touch memory, and which of them work on its output."""

import functools
import itertools
from collections.abc import Iterable, Iterator

from iree.compiler import ir

from tilewright.ir.analysis.alias import accesses, may_share_root, same_view
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured
from tilewright.ir.types import is_memref

# How many ops away the fill or the epilogue of an op may stand.
REACH = 8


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


def partner(
    view: Structured, nearby: Iterable[ir.Operation], free: dict[ir.Operation, Structured]
) -> Structured | None:
    """The nearest op that touches the output, if it is free and goes over all of it once."""
    output = view.outputs[0]
    touching = (
        op
        for op in itertools.islice(nearby, REACH)
        if any(it.buffer is None or may_share_root(it.buffer, output) for it in accesses(op))
    )
    other = next((free.get(op) for op in touching), None)
    return other if other is not None and loops_along(other, view) else None


def loops_along(other: Structured, view: Structured) -> list[int] | None:
    """For each loop of an elementwise op on the output of `view`, the loop of `view` that it is."""
    uses = output_uses(other, view)
    maps = {other.maps[number] for number in uses}
    is_whole = all(same_view(other.operands[n], view.outputs[0], Bounds()) for n in uses)
    if other.carried_loops or len(other.outputs) != 1 or len(maps) != 1 or not is_whole:
        return None
    pairs = zip(maps.pop(), view.output_maps[0], strict=True)
    along = {own.loop: theirs.loop for own, theirs in pairs}
    found = [along.get(loop) for loop in other.loops]
    is_plain = None not in found and len(found) == len(view.output_maps[0])
    return [loop or 0 for loop in found] if is_plain else None


def output_uses(other: Structured, view: Structured) -> list[int]:
    """The operands of `other` that may share memory with the output of `view`."""
    buffers = ((n, it) for n, it in enumerate(other.operands) if is_memref(it))
    return [n for n, it in buffers if may_share_root(it, view.outputs[0])]
