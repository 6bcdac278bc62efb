"""What the rounds share: the ops of a level, their neighbours, and steps as a recipe."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir

from tilewright.ir import gpu
from tilewright.ir.analysis.alias import accesses, may_share_root, same_view
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.ir.types import is_memref
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse, Tile

Marker = Callable[[str], str]
# How many ops away a fill or an epilogue is looked for.
REACH = 8


@dataclass(frozen=True, eq=False)
class Steps:
    """A recipe for one op. The first step takes that op."""

    make: Callable[[Marker], Sequence[Step]]

    def steps(self, anchor: Match, marker: Marker) -> Iterator[Step]:
        first, *others = self.make(marker)
        yield first.model_copy(update={"match": anchor})
        yield from others


def views_in(scope: Scope, level: gpu.Level | None) -> list[Structured]:
    """Outside the blocks, only the ops that can be given to some."""
    return [
        view
        for view in scope.views()
        if gpu.scope_of(view.op) == level
        and view.outputs
        and not view.is_empty
        and (level or (view.op.parent is not None and view.op.parent.name == "func.func"))
    ]


def in_blocks(anchor: ir.Operation, producers: list[ir.Operation], **keys: Any) -> Choice:
    """Gives the anchor's tiles to blocks, and computes the producers in the same ones."""
    if not producers:
        return Choice(Steps(lambda _: [Tile(loop="blocks", **keys)]), anchor)
    recipe = Steps(lambda marker: [Fuse(loop="blocks", producers=marked(marker("fused")), **keys)])
    return Choice(recipe, anchor, {"fused": producers})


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
    output = view.outputs[0]
    uses = [
        n for n, it in enumerate(other.operands) if is_memref(it) and may_share_root(it, output)
    ]
    maps = {other.maps[number] for number in uses}
    is_whole = all(same_view(other.operands[number], output, Bounds()) for number in uses)
    if other.carried_loops or len(other.outputs) != 1 or len(maps) != 1 or not is_whole:
        return None
    pairs = zip(maps.pop(), view.output_maps[0], strict=True)
    along = {own.loop: theirs.loop for own, theirs in pairs}
    found = [along.get(loop) for loop in other.loops]
    is_plain = None not in found and len(found) == len(view.output_maps[0])
    return [loop or 0 for loop in found] if is_plain else None
