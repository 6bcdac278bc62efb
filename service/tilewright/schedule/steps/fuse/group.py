"""Chooses the producers to fuse, and how deep in the nest each one stands.

The search goes backwards from the consumer. A producer computes, in each tile, what the later
members need of its outputs. That is right for a buffer if either
- tiles touch separate parts of it, and together all of it; or
- it is a temporary: the group overwrites it first and nothing reads it later, so that each tile
  can have its own, and parts of it may be computed twice or never. What is computed twice must
  also be overwritten twice, so the first writer stands as deep as such a later one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import ops_between
from tilewright.ir.structured import Structured, structured
from tilewright.schedule.steps.fuse.buffers import (
    Place,
    is_covering,
    is_unread_after,
    last_writer,
    overwrites,
    program_order,
)
from tilewright.schedule.steps.fuse.nest import Nest
from tilewright.schedule.steps.fuse.parts import Parts
from tilewright.schedule.steps.fuse.spans import Span, Spans, hull
from tilewright.schedule.steps.fuse.uses import (
    Ledger,
    Member,
    Use,
    all_uses,
    operand_uses,
    plain_uses,
)
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.tile import plan_tiling
from tilewright.strategy.steps import Tile

Filter = Callable[[ir.Operation], bool]
REJECTED = "`producers` rejects it"
OTHER_VIEWS = "it is read through a reshape, a strided slice or an index that does not rise"


class Stop(Exception):
    """Fusion stops at a producer. The text says why."""


@dataclass
class Group:
    parts: Parts
    # Last first, without the consumer.
    producers: list[Member] = field(default_factory=list)
    # The places that each tile can have a buffer of its own for.
    temporaries: set[Place] = field(default_factory=set)
    stops: list[tuple[ir.Operation, str]] = field(default_factory=list)
    # The deallocs between the producers and the consumer, which must wait for the nest's end.
    releases: list[ir.Operation] = field(default_factory=list)
    # By temporary: the deepest level at which a write is right only because it is one.
    rewritten_at: dict[Place, int] = field(default_factory=dict)


def find_group(
    nest: Nest, operands: Sequence[int], accepts: Filter | None, bounds: Bounds
) -> Group:
    """Slices count as parts of the buffer that they are cut from, if that fuses more."""
    block = nest.consumer.view.op.block
    plain = _find_group(nest, operands, accepts, Parts(block, bounds, widens=False))
    if not any(reason == OTHER_VIEWS for _, reason in plain.stops):
        return plain
    wide = _find_group(nest, operands, accepts, Parts(block, bounds, widens=True))
    return max(wide, plain, key=lambda group: len(group.producers))


def _find_group(nest: Nest, operands: Sequence[int], accepts: Filter | None, parts: Parts) -> Group:
    """Takes each buffer for a temporary, and searches again for as long as that proves wrong."""
    lasting = {use.place for use in all_uses(nest.consumer, parts) if use.writes and use.place}
    while True:
        search = Search(nest, accepts, frozenset(lasting), parts)
        group = search.run(operands)
        mistaken = _lasting_places(group, nest.consumer) - lasting
        if not mistaken & search.assumed:
            group.temporaries -= mistaken
            return group
        lasting |= mistaken


def _lasting_places(group: Group, consumer: Member) -> set[Place]:
    ops = {member.view.op for member in (consumer, *group.producers)}
    starts_afresh: dict[Place | None, bool] = {}
    for member in group.producers:
        # Inputs last: an op that reads what it overwrites does not start afresh.
        for number, use in reversed(operand_uses(member, group.parts).items()):
            is_deep_enough = not use.place or member.depth >= group.rewritten_at.get(use.place, 0)
            starts_afresh[use.place] = _renews(member.view, number, use) and is_deep_enough
    return {
        place
        for place in group.temporaries
        if not (starts_afresh[place] and is_unread_after(place.base, ops, consumer.view.op))
    }


def _renews(view: Structured, operand: int, use: Use) -> bool:
    """Whether nothing is left of what the place held."""
    return overwrites(view, operand) and (use.part is None or use.part.is_whole)


class Search:
    def __init__(
        self, nest: Nest, accepts: Filter | None, lasting: frozenset[Place], parts: Parts
    ) -> None:
        self.nest, self.accepts, self.lasting = nest, accepts, lasting
        self.parts, self.bounds = parts, parts.bounds
        self.group = Group(parts)
        # The places that some producer relies on being temporaries.
        self.assumed: set[Place] = set()
        self.later = Ledger(self.bounds)
        self.candidates: set[ir.Operation] = set()

    def run(self, operands: Sequence[int]) -> Group:
        self._join(self.nest.consumer, operands)
        frontier = self.nest.consumer.view.op
        while self.candidates:
            op = max(self.candidates, key=program_order)
            self.candidates.remove(op)
            self._pass_over(op, frontier)
            frontier = op
            try:
                member = self._deepest_member(op)
            except Stop as stop:
                self.group.stops.append((op, str(stop)))
                self.later.add(plain_uses([op]))
            else:
                self.group.producers.append(member)
                self._join(member, range(len(member.view.operands)))
        return self.group

    def _join(self, member: Member, operands: Sequence[int]) -> None:
        view, uses = member.view, operand_uses(member, self.parts)
        self.later.add(all_uses(member, self.parts))
        written = {use.place for use in uses.values() if use.writes and use.place}
        self.group.temporaries |= written - self.lasting
        for number in uses.keys() & set(operands):
            buffer = uses[number].buffer
            if buffer is None or _renews(view, number, uses[number]):
                continue
            if writer := last_writer(buffer, view.op, self.bounds):
                self.candidates.add(writer)

    def _pass_over(self, first: ir.Operation, last: ir.Operation) -> None:
        for op in ops_between(first, last):
            if op.name == "memref.dealloc":
                self.group.releases.append(op)
            else:
                self.later.add(plain_uses([op]))

    def _deepest_member(self, op: ir.Operation) -> Member:
        view = self._require_producer(op)
        sizes = view.sizes(self.bounds)
        whole = Member(view, sizes, [(None,) * view.loop_count])
        later = [
            (use, other)
            for use in all_uses(whole, self.parts)
            for other in self.later.conflicts(use)
        ]
        for use, other in later:
            if other.place is None or use.place is None or other.place != use.place:
                raise Stop(_in_the_way(use, other))
        deepest = min((other.depth for _, other in later), default=0)
        windows = [self._window(view, [use for _, use in later], d) for d in range(deepest + 1)]
        stop = Stop("no op of the group needs what it writes")
        for depth in range(deepest, 0, -1):
            member = Member(view, sizes, windows[: depth + 1])
            try:
                self._require_fit(member)
            except Stop as found:
                stop = found
            else:
                return member
        raise stop

    def _require_producer(self, op: ir.Operation) -> Structured:
        view = structured(op)
        if view is None:
            raise Stop("it is not a structured op")
        if view.is_empty:
            raise Stop("it has no iterations")
        if self.accepts and not self.accepts(op):
            raise Stop(REJECTED)
        for output in range(len(view.inputs), len(view.operands)):
            if not is_covering(view, output):
                raise Stop(f"no loop runs over a dimension of its operand {output} alone")
        try:
            require_independent(view, self.bounds)
        except Refusal as refusal:
            raise Stop(refusal.reason) from None
        return view

    def _window(self, view: Structured, later: list[Use], depth: int) -> Spans:
        """The iterations that compute all that the later uses need at this depth."""
        needs: list[list[Span | None]] = [[] for _ in view.loops]
        for output, results in zip(view.outputs, view.output_maps, strict=True):
            part = self.parts.of(output)
            for use in (use for use in later if use.place == part.place):
                for n, span in enumerate(use.footprints[depth]):
                    if span and part.is_short[n]:
                        span = span.shifted(-part.shifts[n], may_overhang=True)
                    if (loop := results[part.dimensions[n]].loop) is not None:
                        needs[loop].append(span)
        return tuple(hull(needs[n]) if n in view.parallel_loops else None for n in view.loops)

    def _require_fit(self, member: Member) -> None:
        split, window = self.nest.split[member.depth], member.windows[-1]
        followed = {loop for span in window if span for loop in span.start.loops}
        innermost = set(split) & set(self.nest.levels[member.depth - 1]) or set(split)
        if innermost and not innermost & followed:
            raise Stop(f"each tile of loop {split[-1]} needs the same of it")
        if member.view.carried_loops and self.accepts is None:
            for loop in split:
                if not any(span and span.separates(loop, self.bounds) for span in window):
                    raise Stop(
                        f"it is a reduction, and tiles of loop {loop} would compute it more than "
                        "once; `producers` can allow that"
                    )
        self._require_sliceable(member)
        relied_on = []
        for use in operand_uses(member, self.parts).values():
            if use.place is not None and (fault := self._fault(member, use)):
                if use.place in self.lasting:
                    raise Stop(fault)
                relied_on.append((use.place, use.writes))
        depths = self.group.rewritten_at
        for place, writes in relied_on:
            self.assumed.add(place)
            if writes:
                depths[place] = max(depths.get(place, 0), member.depth)

    def _require_sliceable(self, member: Member) -> None:
        tiles = [self.nest.tiling.tiles.get(loop, 0) for loop in self.nest.consumer.view.loops]
        sizes = [
            (span.start - span.start.offset).at(tiles).offset if span else 0
            for span in member.windows[-1]
        ]
        try:
            plan_tiling(member.view, Tile.model_construct(sizes=sizes), self.bounds)
        except Refusal as refusal:
            raise Stop(refusal.reason) from None

    def _fault(self, member: Member, use: Use) -> str | None:
        """Why this use would be wrong, unless its place is a temporary."""
        sharing = [use, *self.later.conflicts(use)]
        if len(sharing) == 1 and not use.writes:
            return None
        for depth in range(1, member.depth + 1):
            common = map(hull, zip(*(other.footprints[depth] for other in sharing), strict=True))
            spans = [span for span in common if span]
            for loop in self.nest.split[depth]:
                if not any(span.separates(loop, self.bounds) for span in spans):
                    return f"tiles of loop {loop} would share part of a buffer that is no temporary"
        spans = [span for span in member.windows[-1] if span]
        is_complete = all(span.is_exact for span in spans) and (
            len({loop for span in spans for loop in span.start.loops}) == len(spans)
        )
        if use.writes and not (is_complete and set(self.nest.guards) <= set(member.sizes)):
            return "the tiles may need only part of its output, which is no temporary"
        return None


def _in_the_way(use: Use, other: Use) -> str:
    if other.place is not None or use.place is None:
        return OTHER_VIEWS
    if not use.writes:
        return "a later op overwrites what it reads"
    return f"a later op {'writes' if other.writes else 'reads'} its output, and not tile by tile"
