"""What a body computes in the hidden iterations of a loop, its tail.

One hidden iteration is always kept. Each value that is known here is the same in all of them, so
the kept one stands for the rest: it gives a maximum the same term, and a sum the same NaN.
"""

from collections.abc import Mapping
from enum import Enum, auto

from iree.compiler import ir

from tilewright.ir.body import combiner
from tilewright.ir.edit import operations
from tilewright.ir.structured import Structured, index_dimension
from tilewright.schedule.steps.skip_masked.guards import scaled_input
from tilewright.schedule.steps.skip_masked.masks import Mask, constant_of


class Tail(Enum):
    UNKNOWN = auto()
    # The same in each hidden iteration; and moreover minus infinity or NaN, or zero or NaN.
    SAME = auto()
    LOWEST = auto()
    ZERO = auto()


# A term that comes twice changes nothing.
IDEMPOTENT = ("max", "min", "and", "or")


class Tails:
    def __init__(
        self, view: Structured, loop: int, known: Mapping[int, Tail], mask: Mask | None
    ) -> None:
        """`known` has the tails of the operands that earlier ops wrote."""
        self.view, self.loop = view, loop
        # The inputs that must be finite, since they meet a zero or a minus infinity.
        self.times_zero: set[int] = set()
        self.plus_lowest: set[int] = set()
        self._tails: dict[ir.Value, Tail] = {}
        for number, argument in enumerate(view.arguments):
            is_fixed = number < len(view.inputs) and loop not in view.loops_of(number)
            self._tails[argument] = known.get(number, Tail.SAME if is_fixed else Tail.UNKNOWN)
        for op in operations(view.body)[:-1]:
            tail = Tail.LOWEST if mask and op == mask.select else self._of_op(op)
            self._tails.update(dict.fromkeys(op.results, tail))

    def of(self, value: ir.Value) -> Tail:
        if constant_of(value) == 0:
            return Tail.ZERO
        return self._tails.get(value, Tail.SAME)

    def leaves_alone(self, output: int) -> bool:
        """Whether the skipped iterations would not change an output that is reduced."""
        if (found := combiner(self.view, output)) is None:
            return False
        term = self.of(found.term)
        if found.kind.startswith(IDEMPOTENT):
            return term != Tail.UNKNOWN
        return found.kind == "add" and term == Tail.ZERO

    def _of_op(self, op: ir.Operation) -> Tail:
        if op.name == "linalg.index":
            return Tail.UNKNOWN if index_dimension(op) == self.loop else Tail.SAME
        tails = [self.of(operand) for operand in op.operands]
        if op.name == "arith.mulf" and set(tails) == {Tail.ZERO, Tail.UNKNOWN}:
            return self._absorbed(op, Tail.ZERO, self.times_zero)
        if op.name == "arith.addf" and set(tails) == {Tail.LOWEST, Tail.UNKNOWN}:
            return self._absorbed(op, Tail.LOWEST, self.plus_lowest)
        if Tail.UNKNOWN in tails or len(op.regions):
            return Tail.UNKNOWN
        match op.name.partition(".")[2], *tails:
            case "extf" | "truncf", _:
                return tails[0]
            case ("subf" | "addf", Tail.LOWEST, _) | ("addf", _, Tail.LOWEST):
                return Tail.LOWEST
            case "mulf" | "divf", Tail.LOWEST, _ if (constant_of(op.operands[1]) or 0) > 0:
                return Tail.LOWEST
            case ("exp" | "exp2", Tail.LOWEST) | ("select", _, Tail.ZERO, Tail.ZERO):
                return Tail.ZERO
            case ("mulf" | "divf", Tail.ZERO, _) | ("mulf", _, Tail.ZERO):
                return Tail.ZERO
        return Tail.SAME

    def _absorbed(self, op: ir.Operation, tail: Tail, must_be_finite: set[int]) -> Tail:
        other = next(value for value in op.operands if self.of(value) == Tail.UNKNOWN)
        if (number := scaled_input(self.view, other)) is None:
            return Tail.UNKNOWN
        must_be_finite.add(number)
        return tail
