"""The ops of a fused group, and what they and the ops between them do to memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import accesses, is_exclusive, may_overlap
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured
from tilewright.ir.types import is_memref
from tilewright.schedule.steps.fuse.buffers import Place
from tilewright.schedule.steps.fuse.parts import Part, Parts
from tilewright.schedule.steps.fuse.spans import Spans, is_rising, through_index


@dataclass(frozen=True)
class Member:
    view: Structured
    sizes: list[Affine]
    # The spans of its loops inside 0, 1, ... levels of the nest, down to the level that holds it.
    windows: list[Spans]

    @property
    def depth(self) -> int:
        return len(self.windows) - 1


@dataclass(frozen=True)
class Use:
    # None: a call, which may touch any global.
    buffer: ir.Value | None
    writes: bool
    # None: an access that is no slice of a member's operand.
    part: Part | None = None
    # The spans of its place's long dimensions, by depth. An op outside the nest has only depth 0.
    footprints: tuple[Spans, ...] = field(default=((),))

    @property
    def place(self) -> Place | None:
        return self.part.place if self.part else None

    @property
    def depth(self) -> int:
        return len(self.footprints) - 1


def operand_uses(member: Member, parts: Parts) -> dict[int, Use]:
    """By operand. An input that only gives a loop its size is no use."""
    view, uses = member.view, {}
    for number, (buffer, results) in enumerate(zip(view.operands, view.maps, strict=True)):
        writes = number >= len(view.inputs)
        if not is_memref(buffer) or not (writes or view.is_read(number)):
            continue
        if not is_rising(results):
            uses[number] = Use(buffer, writes)
            continue
        part = parts.of(buffer)
        footprints = (_footprint(member, number, it, parts) for it in member.windows)
        uses[number] = Use(part.whole, writes, part, tuple(footprints))
    return uses


def _footprint(member: Member, number: int, window: Spans, parts: Parts) -> Spans:
    buffer, results, bounds = member.view.operands[number], member.view.maps[number], parts.bounds
    part, spans = parts.of(buffer), []
    for d, shift, is_short in zip(part.dimensions, part.shifts, part.is_short, strict=True):
        span = through_index(results[d], bounds.size(buffer, d), window, member.sizes, bounds)
        spans.append(span.shifted(shift) if span and is_short else span)
    return tuple(spans)


def all_uses(member: Member, parts: Parts) -> list[Use]:
    return [*operand_uses(member, parts).values(), *plain_uses(operations(member.view.body))]


def plain_uses(ops: Sequence[ir.Operation]) -> list[Use]:
    return [Use(access.buffer, access.writes) for op in ops for access in accesses(op)]


class Ledger:
    """Uses, filed by root buffer so that finding an op's conflicts does not take a look at all."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._by_root: dict[ir.Value | None, dict[Use, None]] = defaultdict(dict)

    def add(self, uses: Sequence[Use]) -> None:
        for use in uses:
            self._by_root[_file_under(use)][use] = None

    def conflicts(self, use: Use) -> Iterator[Use]:
        """The uses whose order with this one matters."""
        key = _file_under(use)
        for other_key in list(self._by_root) if key is None else (key, None):
            for other in self._by_root[other_key]:
                if (use.writes or other.writes) and self._overlap(use, other):
                    yield other

    def _overlap(self, left: Use, right: Use) -> bool:
        is_same = left.place is not None and left.place == right.place
        return is_same or may_overlap(left.buffer, right.buffer, self._bounds)


def _file_under(use: Use) -> ir.Value | None:
    """None for all that may share memory with another root."""
    storage = None if use.buffer is None else root(use.buffer)
    return storage if storage is not None and is_exclusive(storage) else None
