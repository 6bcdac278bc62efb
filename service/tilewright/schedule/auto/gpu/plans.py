"""What the rounds share: the ops of a level, and steps as a recipe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir

from tilewright.ir import gpu
from tilewright.ir.structured import Structured
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.auto.single import chain
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse, Tile

Marker = Callable[[str], str]


@dataclass(frozen=True, eq=False)
class Steps:
    """A recipe for one op. The first step takes that op."""

    make: Callable[[Marker], Sequence[Step]]

    def steps(self, anchor: Match, marker: Marker) -> Iterator[Step]:
        return chain(anchor, self.make(marker))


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
