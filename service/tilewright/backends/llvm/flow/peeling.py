"""Chooses the tile sizes (`affine.min`) that get a copy of their loop's body for each value.

In a copy the size is a constant, so full tiles need no masks and partial ones skip unused rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.affine import Affine, NotAffineError
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import body, children, operations, users, walk
from tilewright.ir.maps import read_map
from tilewright.ir.traits import AFFINE_MAPS, ALLOCATIONS, LOOPS, TRANSFERS

# Every copy costs compile time.
MAX_VARIANTS = 8
MAX_COPIED_OPS = 4_000
PASSING_SIZES_ON = (
    AFFINE_MAPS
    | ALLOCATIONS
    | {
        *("memref.subview", "memref.cast", "memref.dim", "memref.view"),
        *("arith.addi", "arith.subi", "arith.muli", "arith.minsi", "arith.maxsi"),
    }
)


@dataclass(frozen=True)
class TileSize:
    value: ir.Value
    full: int
    # What else it can be; None stands for values that are not known.
    partial: list[int | None]
    # It is `min(step, stop - index)` of its loop, so partial in the last iteration at most.
    ends_loop: bool


class Peeling:
    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._plans: dict[ir.Operation, tuple[list[TileSize], int]] = {}

    def sizes(self, loop: ir.Operation) -> list[TileSize]:
        """The chosen sizes among those computed directly in the loop's body."""
        return self._plan(loop)[0]

    def _plan(self, op: ir.Operation) -> tuple[list[TileSize], int]:
        """The sizes, and how often the most copied op inside is emitted. Inner loops go first."""
        if op not in self._plans:
            nested = [child for child in children(op) if len(child.regions)]
            copies = max((self._plan(child)[1] for child in nested), default=1)
            chosen = []
            for size in self._candidates(op):
                more = copies * (1 + len(size.partial))
                if more > MAX_VARIANTS:
                    size, more = TileSize(size.value, size.full, [None], size.ends_loop), copies * 2
                if more <= MAX_VARIANTS and more * len(walk(op)) <= MAX_COPIED_OPS:
                    chosen.append(size)
                    copies = more
            self._plans[op] = chosen, copies
        return self._plans[op]

    def _candidates(self, loop: ir.Operation) -> Iterator[TileSize]:
        if loop.name not in LOOPS or loop.name == "scf.while" or not len(body(loop).arguments):
            return
        for op in operations(body(loop)):
            if op.name == "affine.min" and (size := self._tile_size(loop, op)):
                yield size

    def _tile_size(self, loop: ir.Operation, op: ir.Operation) -> TileSize | None:
        bounds = self._bounds
        try:
            cases = read_map(op.attributes["map"], [bounds.of(value) for value in op.operands])
        except NotAffineError:
            return None
        full = min((case.offset for case in cases if not case.terms), default=math.inf)
        if not isinstance(full, int) or not _reaches_a_mask(op.result):
            return None
        index = body(loop).arguments[0]
        span = bounds.progression(index)
        ends_loop = (
            span is not None
            and span.step == full
            and set(cases) == {Affine.of(full), *(stop - Affine.of(index) for stop in span.stops)}
        )
        values = bounds.values(Affine.of(op.result))
        partial: list[int | None] = [None] if values is None else [*sorted(values - {full})]
        return TileSize(op.result, full, partial, ends_loop)


def _reaches_a_mask(size: ir.Value) -> bool:
    """A size that only bounds inner loops gains nothing from being a constant."""
    pending, seen = [size], {size}
    while pending:
        for user in users(pending.pop()):
            if user.name == "vector.create_mask" or _masks_itself(user):
                return True
            if user.name in PASSING_SIZES_ON and _keeps_size(user) and user.result not in seen:
                seen.add(user.result)
                pending.append(user.result)
    return False


def _keeps_size(op: ir.Operation) -> bool:
    """Not so for the size of an inner tile, which depends on its own loop's index too."""
    return op.name != "affine.min" or not any(
        isinstance(operand.owner, ir.Block) for operand in op.operands
    )


def _masks_itself(op: ir.Operation) -> bool:
    return op.name in TRANSFERS and "false" in str(op.attributes["in_bounds"])
