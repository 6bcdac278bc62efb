"""Chooses the ops of a block that need not go past a mask's edge."""

from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.alias import all_users, is_local
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured, structured
from tilewright.ir.tags import describe
from tilewright.ir.types import is_memref
from tilewright.schedule.steps.fuse.buffers import DESCRIBERS, long_dimensions, overwrites, place_of
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.skip_masked.guards import Guard, guard_for, guards_of_scores
from tilewright.schedule.steps.skip_masked.masks import Mask, find_mask
from tilewright.schedule.steps.skip_masked.tails import Tail, Tails

FUSE_FIRST = "`fuse` the last product by rows first, with all the ops from the first product on"


@dataclass
class Skipping:
    mask: Mask
    # Each op that is cut short, with the loop along which.
    cuts: list[tuple[Structured, int]] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)


def plan_skipping(view: Structured, bounds: Bounds) -> Skipping:
    """Makes every check, and changes nothing."""
    if (mask := find_mask(view, bounds)) is None:
        raise Refusal(
            "its body does not select minus infinity by comparing its indices",
            "match the op that masks; `fuse_elementwise` merges a computed mask into it",
        )
    if bounds.proves(mask.first + 1 >= view.sizes(bounds)[mask.loop]):
        raise Refusal(f"some of its rows see all of loop {mask.loop}", FUSE_FIRST)
    planner = _Planner(view, mask, bounds)
    for each in planner.views:
        planner.follow(each)
    for position in reversed(range(len(planner.views))):
        planner.cut_if_unneeded(position)
    planner.skipping.cuts = [
        (it, planner.loops[it.op]) for it in planner.views if it.op in planner.loops
    ]
    return planner.skipping


class _Planner:
    """A buffer's dimensions are counted among its long ones, which all its views share."""

    def __init__(self, view: Structured, mask: Mask, bounds: Bounds) -> None:
        self.bounds, self.size = bounds, view.sizes(bounds)[mask.loop]
        self.views = [it for op in operations(view.op.block) if (it := structured(op))]
        self.skipping = Skipping(mask)
        self.loops: dict[ir.Operation, int] = {}
        # By buffer: the dimension along which its tail is left unwritten, and what it would be.
        self.tails: dict[ir.Value, tuple[int, Tail]] = {}

    def follow(self, view: Structured) -> None:
        read = {
            number: self.tails[root(value)]
            for number, value in enumerate(view.operands)
            if is_memref(value) and root(value) in self.tails and not overwrites(view, number)
        }
        mask = find_mask(view, self.bounds)
        mask = mask if mask and mask.first == self.skipping.mask.first else None
        loops = {self._loop_at(view, number, dimension) for number, (dimension, _) in read.items()}
        loops |= {mask.loop} if mask else set()
        for buffer in view.outputs:
            self.tails.pop(root(buffer), None)
        if not loops:
            return
        if (loop := loops.pop()) is None or loops or not self._can_cut(view, loop):
            raise Refusal(f"{describe(view.op)} does not go along the masked loop", FUSE_FIRST)
        self.loops[view.op] = loop
        tails = Tails(view, loop, {number: tail for number, (_, tail) in read.items()}, mask)
        for output in range(len(view.outputs)):
            self._follow_output(view, output, tails)
        self.skipping.guards += [guard_for(view, view.inputs[n]) for n in tails.times_zero]
        for number in tails.plus_lowest:
            self.skipping.guards += guards_of_scores(view, number, self.bounds)

    def _follow_output(self, view: Structured, output: int, tails: Tails) -> None:
        number, buffer = len(view.inputs) + output, view.outputs[output]
        if tails.loop not in view.loops_of(number):
            if not tails.leaves_alone(output):
                raise Refusal(
                    f"the hidden elements may change the result of {describe(view.op)}",
                    "they can be skipped in a maximum, and in a sum after `exp`",
                )
        elif (dimension := self._dimension_of(view, number, tails.loop)) is not None:
            tail = Tail.UNKNOWN if view.carried_loops else tails.of(view.yielded[output])
            self.tails[root(buffer)] = dimension, tail
        else:
            raise Refusal(f"all the output of {describe(view.op)} is needed elsewhere", FUSE_FIRST)

    def cut_if_unneeded(self, position: int) -> None:
        """A producer whose tail no later op reads."""
        view = self.views[position]
        if view.op in self.loops or len(view.outputs) != 1:
            return
        for loop in (n for n in view.parallel_loops if self._can_cut(view, n)):
            dimension = self._dimension_of(view, len(view.inputs), loop)
            readers = self._readers(root(view.outputs[0]), position)
            if (
                dimension is not None
                and readers
                and all(
                    self._loop_at(it, n, dimension) == self.loops.get(it.op, -1)
                    for it, n in readers
                )
            ):
                self.loops[view.op] = loop
                return

    def _readers(self, storage: ir.Value, position: int) -> list[tuple[Structured, int]]:
        """Up to the op that overwrites it."""
        found = []
        for view in self.views[position + 1 :]:
            numbers = _operands_in(view, storage)
            found += [(view, n) for n in numbers if not overwrites(view, n)]
            if any(overwrites(view, n) for n in numbers):
                break
        return found

    def _can_cut(self, view: Structured, loop: int) -> bool:
        try:
            require_independent(view, self.bounds)
        except Refusal:
            return False
        is_plain = all(it.loop is not None or not it.loops for at in view.maps for it in at)
        return is_plain and view.sizes(self.bounds)[loop] == self.size

    def _loop_at(self, view: Structured, number: int, dimension: int) -> int | None:
        long = long_dimensions(view.operands[number], self.bounds)
        return view.maps[number][long[dimension]].loop

    def _dimension_of(self, view: Structured, number: int, loop: int) -> int | None:
        """None unless the operand is a temporary of the block."""
        buffer = view.operands[number]
        loops = [view.maps[number][d].loop for d in long_dimensions(buffer, self.bounds)]
        return loops.index(loop) if loops.count(loop) == 1 and self._is_private(buffer) else None

    def _is_private(self, buffer: ir.Value) -> bool:
        storage, ops = root(buffer), {view.op for view in self.views}
        uses = [(view, n) for view in self.views for n in _operands_in(view, storage)]
        return (
            is_local(storage)
            and all(op in ops or op.name in DESCRIBERS for op in all_users(storage))
            and overwrites(*uses[0])
            and len({place_of(view.operands[n], self.bounds) for view, n in uses}) == 1
        )


def _operands_in(view: Structured, storage: ir.Value) -> list[int]:
    return [n for n, it in enumerate(view.operands) if is_memref(it) and root(it) == storage]
