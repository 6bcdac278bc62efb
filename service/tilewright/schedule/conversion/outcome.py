"""What a conversion gives, and whether both forms make the same loops of a program."""

from collections.abc import Callable
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.context import clone_module, run_passes
from tilewright.ir.edit import body, children
from tilewright.ir.traits import LOOPS, SERIAL_LOOPS
from tilewright.schedule.engine import Outcome, apply_strategy
from tilewright.strategy import Strategy
from tilewright.targets import Target

OTHER_LOOPS = "the script and the steps make different loops: `tilewright outline` shows them"

# A loop's depth, a bound on its trips, and whether they run on threads.
LoopLine = tuple[int, int | None, bool]


@dataclass(frozen=True)
class Converted:
    text: str
    remarks: list[str]


@dataclass(frozen=True)
class Setting:
    """The program that a conversion is for. Its module stays as it is."""

    module: ir.Module
    target: Target
    threads: int
    # Takes a script's text. Raises if it changes the result, and remarks if it cannot tell.
    verify: Callable[[str], list[str]]

    def apply(self, strategy: Strategy) -> tuple[ir.Module, Outcome]:
        with self.module.context:
            module = clone_module(self.module)
        return module, apply_strategy(module, strategy, self.target, threads=self.threads)


def compare_loops(one: ir.Module, other: ir.Module) -> list[str]:
    """A remark, if they differ."""
    return [] if loops_of(one) == loops_of(other) else [OTHER_LOOPS]


def loops_of(module: ir.Module) -> list[LoopLine]:
    """Without the loops of one trip, which only one side may have inlined."""
    with module.context, ir.Location.unknown():
        copy = clone_module(module)
        run_passes(copy.operation, "canonicalize,cse")
        return _loops_in(copy.operation, 0, Bounds())


def _loops_in(op: ir.Operation, depth: int, bounds: Bounds) -> list[LoopLine]:
    lines: list[LoopLine] = []
    for index in body(op).arguments if op.name in LOOPS else ():
        if (span := bounds.progression(index)) and span.step:
            trips = bounds.most((span.stops[0] - span.start).ceildiv(span.step))
            if trips != 1:
                lines.append((depth + len(lines), trips, op.name not in SERIAL_LOOPS))
    depth += len(lines)
    return lines + [line for it in children(op) for line in _loops_in(it, depth, bounds)]
