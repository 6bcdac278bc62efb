"""Runs a strategy's steps in order, then the late lowering."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.bufferization.preparation import spell_out
from tilewright.ir.context import verify
from tilewright.ir.edit import walk
from tilewright.ir.structured import is_structured
from tilewright.ir.tags import describe, markers_of, names_of, retag, tag_of, unanswered
from tilewright.protocol import StepReport
from tilewright.schedule.engine.addressing import address, may_be_left_out, narrowed, without_marks
from tilewright.schedule.engine.application import SELECTORS, Application
from tilewright.schedule.engine.chain import chain_of, set_chain
from tilewright.schedule.engine.expansion import steps_of_auto, steps_of_use
from tilewright.schedule.engine.filters import is_linalg, select
from tilewright.schedule.engine.greedy import run_greedy
from tilewright.schedule.engine.hopeless_filters import check_filters, why_nothing_matches
from tilewright.schedule.scripts import ScriptOp, run_script
from tilewright.schedule.steps.shared.sizes import WHEN, is_on
from tilewright.schedule.steps.table import PATTERNS
from tilewright.schedule.steps.unroll import unroll_marked_loops
from tilewright.schedule.vector_lowering import lower_vectors
from tilewright.strategy import Step, Strategy, expand
from tilewright.strategy.formulas import with_values
from tilewright.strategy.parameters import built_ins
from tilewright.strategy.steps import Auto, Fuse, Greedy, Mark, Script, Tile, Use
from tilewright.strategy.used_files import IN_USED_FILE, is_file_name
from tilewright.strategy.values import quote
from tilewright.targets import Target


@dataclass(frozen=True)
class Outcome:
    # As it ran: `use` and `auto` are spelled out.
    strategy: Strategy
    reports: list[StepReport]
    # By the position of its report.
    script_ops: Mapping[int, ScriptOp]


def apply_strategy(
    module: ir.Module,
    strategy: Strategy,
    target: Target,
    *,
    threads: int = 1,
    after_step: Callable[[StepReport], None] | None = None,
    entry: str | None = None,
) -> Outcome:
    """Changes the module in place. `entry` keeps its signature, as do the uncalled functions."""
    runner = Runner(module, target, threads, after_step or (lambda report: None), strategy.files)
    runner.entry = entry
    with module.context, ir.Location.unknown():
        check_filters(strategy, module)
        if strategy.steps:
            spell_out(module.operation)
        for number, step in enumerate(strategy.steps, 1):
            runner.run(step, number)
        set_chain(module, [])
        runner.finish(strategy)
    return Outcome(
        strategy.model_copy(update={"steps": runner.ran}), runner.reports, runner.script_ops
    )


@dataclass
class Runner:
    module: ir.Module
    target: Target
    threads: int
    after_step: Callable[[StepReport], None]
    files: Mapping[str, str] = field(default_factory=dict)
    ran: list[Step] = field(default_factory=list)
    reports: list[StepReport] = field(default_factory=list)
    # Why steps had nothing to do that were allowed to. It is said only if no step did anything.
    excuses: list[tuple[StepReport, str]] = field(default_factory=list)
    # The last `match` found nothing, and was allowed to.
    chain_never_began: bool = False
    previous: Application | None = None
    # The user's file whose steps are running, for messages.
    used_file: str | None = None
    entry: str | None = None
    script_ops: dict[int, ScriptOp] = field(default_factory=dict)

    def run(self, step: Step, number: int) -> None:
        """`number` counts the user's steps, so all that one `use` stands for share it."""
        if step.formulas and step.kind not in PATTERNS:
            step = self._on_fitting_ops(step, number)
        if step.when and isinstance(step, Use):
            in_chain = any(map(is_linalg, chain_of(self.module)))
            taken = markers_of(walk(self.module.operation))
            provided = built_ins(self.target, self.threads)
            steps = expand(step, provided, self.files).steps
            outer = self.used_file
            self.used_file = step.strategy if is_file_name(step.strategy) else outer
            for part in steps_of_use(step, steps, number, in_chain=in_chain, taken=taken):
                part.place({**part.places, None: step.position()})
                self.run(part, number)
            self.used_file = outer
            return
        if step.when and isinstance(step, Script):
            self._run_script(step)
            return
        application = self._application(step, number)
        if step.when and isinstance(step, Auto):
            self._run_auto(application, number)
            return
        if step.when and isinstance(step, Greedy):
            run_greedy(application, self._select(application) if step.match else None)
        else:
            self._run_pattern(application)
        self.ran.append(step)
        self._record(application.report)

    def finish(self, strategy: Strategy) -> None:
        if count := unroll_marked_loops(self.module, self.target):
            self._record(StepReport(step="unroll_loop", matched=count, applied=count))
        if lowering := strategy.lowering:
            report = StepReport(step="lowering", line=lowering.position()[0])
            report.applied, report.remarks = lower_vectors(self.module, lowering)
            report.matched = report.applied
            self._record(report)
        if not any(report.applied for report in self.reports if report.step not in SELECTORS):
            for report, excuse in self.excuses:
                report.remarks.append(excuse)
        verify(self.module)

    def _run_script(self, script: Script) -> None:
        set_chain(self.module, [])
        for op, report in run_script(script, self.module, self.entry):
            self.script_ops[len(self.reports)] = op
            self._record(report)
        spell_out(self.module.operation)
        self.ran.append(script)

    def _on_fitting_ops(self, step: Step, number: int) -> Step:
        """A step that stands for others, on only those ops whose sizes turn it on."""
        application, fitting = self._application(step, number), []
        ops = select(self.module, step.match, any_op=False) if step.match else chain_of(self.module)
        if not step.match and not any(map(is_linalg, ops)):
            ops = list(filter(is_linalg, walk(self.module.operation)))
        for op in ops:
            try:
                fitting += [op] if is_on(step, op) else []
            except Refusal as refusal:
                raise application.error(f"cannot apply to {describe(op)}\n{refusal}") from None
        decided = with_values(step, {WHEN: bool(fitting) or not ops})
        if len(fitting) in (0, len(ops)):
            return decided
        return decided.model_copy(update={"match": address(self.module, fitting)})

    def _application(self, step: Step, number: int) -> Application:
        report = StepReport(step=step.kind, line=step.position()[0])
        within = f" in {quote(self.used_file)}" if self.used_file else ""
        if line := step.places.get(IN_USED_FILE, (None, None))[0]:
            within += f", line {line}"
        title = f"step {number} ({step.kind}{within})"
        return Application(self.module, step, title, report, self.target, self.threads)

    def _run_auto(self, whole: Application, number: int) -> None:
        """A step of `auto` never fails: where it is refused, it is returned as optional."""
        chosen = self._select(whole) if whole.step.match else chain_of(self.module)
        is_limited = whole.step.match is not None or any(map(is_linalg, chosen))
        steps_before, markers_before = len(self.ran), markers_of(walk(self.module.operation))
        for step in steps_of_auto(whole, chosen if is_limited else None):
            if not self._run_chosen(step, number, whole.step.mark) and isinstance(step, Fuse):
                keys = {key: value for key, value in step if key in Tile.model_fields}
                tile = Tile(**keys)
                tile.place({None: step.position()})
                self._run_chosen(tile, number, whole.step.mark)
        for op in walk(self.module.operation):
            if tag_of(op).marker not in (None, whole.step.mark, *markers_before):
                retag(op, marker=None)
        if len(self.ran) == steps_before:
            # The back end vectorizes packing and the copies that steps have made.
            if not any(map(is_linalg, chosen if is_limited else walk(self.module.operation))):
                whole.report.remarks.append("there is no linalg op to pick steps for")
            self._record(whole.report)

    def _run_chosen(self, step: Step, number: int, marker: str | None) -> bool:
        """Whether it applied to any op. `marker` is the one that the user asked `auto` for."""
        application = self._application(step.model_copy(update={"optional": True}), number)
        application.is_ours = True
        match, names = step.match, []
        if may_be_left_out(step) and not isinstance(step, Mark):
            ops = self._select(application)
            match, names = match or address(self.module, ops), list(map(names_of, ops))
        self._run_pattern(application)
        report = application.report
        if match and names and report.applied and application.refused:
            step = step.model_copy(update={"match": narrowed(match, names, application.refused)})
            report.matched, report.remarks = report.applied, []
        is_idle = not report.applied and (may_be_left_out(step) or isinstance(step, Fuse))
        if not isinstance(step, Mark) and not is_idle:
            ran = step if 0 < report.matched == report.applied else application.step
            self.ran.append(without_marks(ran, kept=marker))
            self._record(report)
        return report.applied > 0

    def _run_pattern(self, application: Application) -> None:
        ops = self._select(application)
        if self.previous and not application.step.match:
            self.previous.report.remarks += self.previous.losses
        self.previous = application
        if application.step.when and ops:
            application.report.applied = application.run(ops)
        else:
            set_chain(self.module, ops)
        is_idle = not application.report.applied and not application.report.remarks
        if not application.step.when or (ops and is_idle and WHEN in application.step.formulas):
            self.excuses.append((application.report, "turned off by `when`"))

    def selection(self, step: Step) -> list[ir.Operation]:
        """The ops that the step would take, if it ran next."""
        if step.match:
            return select(self.module, step.match, any_op=_takes_any_op(step))
        if self.ran:
            return chain_of(self.module)
        takes = is_linalg if step.kind in ("decompose", "online_softmax") else is_structured
        return list(filter(takes, walk(self.module.operation)))

    def _select(self, application: Application) -> list[ir.Operation]:
        step, report = application.step, application.report
        ops = self.selection(step)
        if step.match:
            self.chain_never_began = not ops
        report.matched = len(ops)
        if not ops and step.when:
            self._report_no_match(application, _takes_any_op(step))
        elif step.when and not step.optional and step.match and step.match.name:
            absent = unanswered(step.match.name, ops)
            absent = absent and unanswered(absent, walk(self.module.operation))
            report.remarks += [f"no op is named {quote(name)}" for name in absent]
        return ops

    def _report_no_match(self, application: Application, any_op: bool) -> None:
        step, report = application.step, application.report
        if not step.match and self.ran:
            ended = "its chain has ended, so there is no op to continue on"
            if step.optional or self.chain_never_began:
                self.excuses.append((report, ended))
            else:
                report.remarks.append(ended)
            return
        reason = "the program has no structured op"
        if any(op.name == "linalg.softmax" for op in walk(self.module.operation)):
            reason += "; `decompose` splits its `linalg.softmax` into some"
        if step.match:
            reason = why_nothing_matches(step.match, self.module, any_op=any_op)
        if not (step.optional or (step.match and step.match.may_be_absent)):
            hint = "correct `match`, or add `optional: true`"
            raise application.error(f"matches no op\n{reason}\n{hint}")
        if step.optional:
            self.excuses.append((report, f"matches no op: {reason}"))
        else:
            report.remarks.append(f"matches no op: {reason}")

    def _record(self, report: StepReport) -> None:
        self.reports.append(report)
        self.after_step(report)


def _takes_any_op(step: Step) -> bool:
    return step.kind in PATTERNS and PATTERNS[step.kind].any_op
