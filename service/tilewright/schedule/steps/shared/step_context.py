"""What a step may ask of the engine that applies it."""

from typing import Protocol

from iree.compiler import ir

from tilewright.schedule.steps.shared.unroll_budget import UnrollBudget
from tilewright.strategy.match import Match
from tilewright.targets import Target


class StepContext(Protocol):
    @property
    def threads(self) -> int: ...

    @property
    def target(self) -> Target: ...

    @property
    def ruled_out(self) -> set[ir.Value]:
        """For the pattern to note values whose uses it need not search again in this step."""

    def remark(self, text: str) -> None:
        """Adds a line to the step's report."""

    def accepts(self, match: Match, op: ir.Operation) -> bool:
        """Whether a filter lets the op pass."""

    def selects(self, op: ir.Operation) -> bool:
        """Whether the step is to apply to this op, too."""

    @property
    def unroll_budget(self) -> UnrollBudget:
        """How much more code the step may make."""
