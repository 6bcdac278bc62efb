"""How much more code unrolling may make."""

from collections import Counter

from iree.compiler import ir

from tilewright.errors import LimitRefusal, Refusal
from tilewright.ir.edit import address, ancestors, walk
from tilewright.ir.traits import LOOPS
from tilewright.settings import passed_limit

HINT = "use a smaller `factor`, or smaller tiles"


class UnrollBudget:
    """For one step. Ops count for the whole module, and instructions for each loop nest."""

    def __init__(self, module: ir.Module) -> None:
        self._ops = len(walk(module.operation))
        self._instructions: Counter[int] = Counter()
        self._refusals: dict[int, Refusal] = {}

    def recall(self, loop: ir.Operation) -> None:
        """Refuses a loop again without counting, since each selected op in it asks."""
        if refusal := self._refusals.get(address(loop)):
            raise LimitRefusal(refusal.reason, refusal.hint)

    def reserve(self, loop: ir.Operation, ops: int, instructions: int) -> None:
        """For a loop that is to gain so many ops, and then hold so many instructions."""
        try:
            self._take(loop, ops, instructions)
        except Refusal as refusal:
            self._refusals[address(loop)] = refusal
            raise

    def _take(self, loop: ir.Operation, ops: int, instructions: int) -> None:
        ops += self._ops
        if limit := passed_limit("max_ops", ops):
            raise LimitRefusal(f"unrolling would give {ops} ops, more than {limit}", HINT)
        nests = [address(outer) for outer in ancestors(loop) if outer.name in LOOPS]
        instructions += self._instructions[nests[-1]] if nests else 0
        if limit := passed_limit("max_unrolled_instructions", instructions):
            cause = f"unrolling would give its loop nest about {instructions} instructions"
            raise LimitRefusal(f"{cause}, more than {limit}", HINT)
        self._ops = ops
        if nests:
            self._instructions[nests[-1]] = instructions
