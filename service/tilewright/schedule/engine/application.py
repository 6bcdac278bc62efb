"""One step on the ops that it selected: its pattern, then the clean-ups."""

import functools
from collections.abc import Container
from dataclasses import dataclass, field, replace

from iree.compiler import ir

from tilewright.errors import InputError, LimitError, Refusal
from tilewright.ir.bufferization import bufferize, needs_bufferizing
from tilewright.ir.context import verify
from tilewright.ir.edit import address, enclosing_function, recording_erasures, walk
from tilewright.ir.structured import require_structured
from tilewright.ir.tags import describe, retag, tag_of
from tilewright.protocol import StepReport
from tilewright.schedule.cleanups import clean_up
from tilewright.schedule.engine import filters
from tilewright.schedule.engine.chain import chain_of, continue_on, set_chain
from tilewright.schedule.steps.shared.sizes import is_on, step_for
from tilewright.schedule.steps.shared.unroll_budget import UnrollBudget
from tilewright.schedule.steps.table import PATTERNS
from tilewright.settings import limits
from tilewright.strategy import Match, Step
from tilewright.targets import Target

# These leave the IR as it is, so nothing is to be cleaned up after them.
SELECTORS = ("mark", "bufferize")


def state_of(op: ir.Operation) -> str:
    return f"{op.name} {tag_of(op).marker or ''}"


@dataclass
class Application:
    """It is also the `StepContext` that the pattern sees."""

    module: ir.Module
    step: Step
    # For messages: `step 3 (vectorize)`.
    title: str
    report: StepReport
    target: Target
    threads: int
    # Inside `greedy`, each op remembers the states that it has left.
    keeps_history: bool = False
    # `auto` chose the step, so only a refusal is something that the user can act on.
    is_ours: bool = False
    ruled_out: set[ir.Value] = field(default_factory=set)
    # Vector ops often melt into their neighbours, which matters only if the chain goes on.
    losses: list[str] = field(default_factory=list)
    # The positions, among the ops that it was given, of those that were left as they are.
    refused: set[int] = field(default_factory=set)
    # And of those that went with another op before their own turn.
    taken_along: set[int] = field(default_factory=set)
    _subject: str = ""
    _selected: frozenset[int] = frozenset()
    _erased: Container[int] = frozenset()

    def remark(self, text: str) -> None:
        if not self.is_ours:
            self.report.remarks.append(f"{self._subject}: {text}")

    def accepts(self, match: Match, op: ir.Operation) -> bool:
        if match.nth is None:
            return filters.accepts(match, op)
        return op in filters.select(self.module, match, any_op=False)

    def selects(self, op: ir.Operation) -> bool:
        return address(op) in self._selected and address(op) not in self._erased

    @functools.cached_property
    def unroll_budget(self) -> UnrollBudget:
        return UnrollBudget(self.module)

    def error(self, message: str, kind: type[InputError] = InputError) -> InputError:
        return kind.at("strategy", f"{self.title} {message}", *self.step.position())

    def run(self, ops: list[ir.Operation]) -> int:
        """Leaves the chain on what the step produced, and returns how many ops it rewrote."""
        set_chain(self.module, ops)
        if not any(map(self._is_on, ops)):
            return 0
        if PATTERNS[self.step.kind].on_buffers:
            ops = self._on_buffers(ops)
        applied = self._rewrite_all(list(filter(self._is_on, ops)))
        if applied and self.step.kind not in SELECTORS:
            self._clean_up()
        return applied

    def _is_on(self, op: ir.Operation) -> bool:
        """A `when` that cannot be worked out is refused with the rest of the step."""
        try:
            return is_on(self.step, op)
        except Refusal:
            return True

    def _on_buffers(self, ops: list[ir.Operation]) -> list[ir.Operation]:
        on_tensors = list(filter(needs_bufferizing, dict.fromkeys(map(enclosing_function, ops))))
        if not on_tensors:
            return ops
        for op in filter(self._is_on, ops):
            # Asked first, since bufferization replaces a softmax by ops that would be accepted.
            try:
                if self._needs_structured(op):
                    require_structured(op)
            except Refusal as refusal:
                self._refuse(describe(op), refusal)
        for function in on_tensors:
            bufferize(function)
        return self._survivors(len(ops), "bufferization")

    def _rewrite_all(self, ops: list[ir.Operation]) -> int:
        pattern = PATTERNS[self.step.kind]
        self.ruled_out.clear()
        # A pattern may copy other ops, and the copies must not join the chain.
        for op in ops:
            retag(op, chain=False)
        identities = list(map(address, ops))
        pending = list(enumerate(ops))
        refusals: dict[int, Refusal] = {}
        with recording_erasures() as erased:
            self._selected, self._erased = frozenset(identities), erased
            for n, op in reversed(pending) if pattern.backwards else pending:
                if identities[n] in erased:
                    self.taken_along.add(n)
                elif refusal := self._rewrite(op):
                    refusals[n] = refusal
        # An op that was merged into another one has been dealt with.
        self.refused = {n for n in refusals if identities[n] not in erased}
        for n in sorted(self.refused):
            self._refuse(describe(ops[n]), refusals[n])
            retag(ops[n], chain=True)
        return len(ops) - len(self.refused)

    def _rewrite(self, op: ir.Operation) -> Refusal | None:
        self._subject = describe(op)
        tag = tag_of(op)
        if self.keeps_history:
            tag = replace(tag, past_markers=(*tag.past_markers, state_of(op)))
        try:
            produced = self._apply_pattern(op)
        except Refusal as refusal:
            return refusal
        for successor in produced:
            continue_on(successor, tag, self.step.mark)
        return None

    def _apply_pattern(self, op: ir.Operation) -> list[ir.Operation]:
        pattern = PATTERNS[self.step.kind]
        # MLIR takes no slice of an empty dimension, not even an empty one.
        if self._needs_structured(op) and require_structured(op).is_empty:
            self.remark("it has no iterations, so there is nothing to do")
            return [op]
        return pattern.rewrite(op, step_for(self.step, op), self)

    def _needs_structured(self, op: ir.Operation) -> bool:
        pattern = PATTERNS[self.step.kind]
        is_taken_loop = pattern.takes_loops and op.name == "scf.for"
        return pattern.on_buffers and self.step.kind not in SELECTORS and not is_taken_loop

    def _refuse(self, subject: str, refusal: Refusal) -> None:
        if not self.step.optional:
            raise self.error(f"cannot apply to {subject}\n{refusal}", refusal.kind)
        self.report.remarks.append(f"{subject} was left as it is: {refusal.reason}")

    def _clean_up(self) -> None:
        if len(walk(self.module.operation)) > limits().max_ops:
            raise self.error(f"makes more ops than {limits().describe('max_ops')}", LimitError)
        verify(self.module)
        chain = chain_of(self.module)
        for function in dict.fromkeys(map(enclosing_function, chain)):
            clean_up(function)
        verify(self.module)
        self._survivors(len(chain), "a clean-up")

    def _survivors(self, expected: int, cause: str) -> list[ir.Operation]:
        chain = chain_of(self.module)
        if (lost := expected - len(chain)) > 0 and not self.is_ours:
            remarks = self.losses if self.step.kind == "vectorize" else self.report.remarks
            remarks.append(f"{cause} removed or replaced {lost} of the ops, which leave the chain")
        return chain
