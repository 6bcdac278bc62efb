"""The ops that `auto` works on, and how its steps address them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from iree.compiler import ir

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ancestors, walk
from tilewright.ir.structured import Structured, structured
from tilewright.ir.tags import markers_of, retag, tag_of
from tilewright.ir.traits import PARALLEL_LOOPS
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Mark, Tile
from tilewright.targets import Target

OUT_OF_SCOPE = "out of scope"
ANCHOR = "anchor"


class Recipe(Protocol):
    """Hashable. All the ops with equal recipes share one run of its steps."""

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        """`marker` gives the marker of the ops that play a role."""


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    anchor: ir.Operation
    # Other ops that the recipe works on, by role.
    roles: Mapping[str, list[ir.Operation]] = field(default_factory=dict)


@dataclass
class Scope:
    module: ir.Module
    target: Target
    threads: int
    # A filter that accepts exactly these ops, as the module is now.
    address: Callable[[list[ir.Operation]], Match]
    _groups: int = 0

    def ops(self) -> list[ir.Operation]:
        return [
            op
            for op in walk(self.module.operation)
            if op.name.startswith("linalg.") and tag_of(op).plan != OUT_OF_SCOPE
        ]

    def views(self) -> list[Structured]:
        """Helpers are left out: the back end vectorizes them."""
        return [view for op in self.ops() if not tag_of(op).helper and (view := structured(op))]

    def helpers(self) -> list[Structured]:
        """But for those of `promote`, which belong to their op."""
        tagged = (op for op in self.ops() if tag_of(op).helper and not tag_of(op).promotes)
        return [view for op in tagged if (view := structured(op))]

    def threads_for(self, op: ir.Operation) -> int:
        is_nested = any(around.name in PARALLEL_LOOPS for around in ancestors(op))
        return 1 if is_nested else self.threads

    def carry_out(self, choices: Iterable[Choice]) -> Iterator[Step]:
        """Steps kill handles, so ops are first labelled, and later found by their labels."""
        groups: dict[Recipe, list[Choice]] = defaultdict(list)
        for choice in choices:
            groups[choice.recipe].append(choice)
        taken = markers_of(walk(self.module.operation))
        numbered = [(self._next_group(taken), recipe) for recipe in groups]
        for number, recipe in numbered:
            for choice in groups[recipe]:
                for role, ops in {ANCHOR: [choice.anchor], **choice.roles}.items():
                    for op in ops:
                        retag(op, plan=f"{role}{number}")
        roles = {recipe: list(members[0].roles) for recipe, members in groups.items()}
        for number, recipe in numbered:
            yield from self._group_steps(recipe, number, roles[recipe])

    def _next_group(self, taken: set[str]) -> int:
        """A group's markers end in its number, and must be none that ops have already."""
        self._groups += 1
        while any(marker.endswith(str(self._groups)) for marker in taken):
            self._groups += 1
        return self._groups

    def _group_steps(self, recipe: Recipe, number: int, roles: list[str]) -> Iterator[Step]:
        def marker(role: str) -> str:
            return f"{role}{number}"

        for role in roles:
            if ops := self._labelled(marker(role)):
                yield Mark(match=self.address(ops), mark=marker(role))
        if ops := self._labelled(marker(ANCHOR)):
            steps = recipe.steps(self.address(ops), marker)
            yield from (step for step in steps if not self._is_needless(step))

    def _is_needless(self, step: Step) -> bool:
        """Whether it is a `fitting` tile whose ops fit already."""
        if not isinstance(step, Tile) or step.mark is None or callable(step.sizes):
            return False
        bounds = Bounds()
        return all(
            not tile or bounds.proves(size <= tile)
            for view in self.views()
            if tag_of(view.op).marker == step.mark
            for size, tile in zip(view.sizes(bounds), step.sizes, strict=False)
        )

    def _labelled(self, label: str) -> list[ir.Operation]:
        return [op for op in self.ops() if tag_of(op).plan == label]


def fitting(marker: str, **keys: Any) -> Tile:
    """Tiles the marked ops and keeps their marker. It is left out if they are that small."""
    return Tile(match=marked(marker), mark=marker, **keys)


def marked(*markers: str) -> Match:
    return Match(marker=list(markers))
