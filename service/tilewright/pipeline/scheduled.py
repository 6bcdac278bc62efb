"""A module under the steps of one strategy: a program as one kernel, or one kernel of many."""

from collections.abc import Callable, Container

from iree.compiler import ir

from tilewright.errors import InputError, InternalError, VerificationError
from tilewright.ir.context import clone_module
from tilewright.ir.outline import outline
from tilewright.ir.printing import print_module
from tilewright.protocol import StepReport, Verification
from tilewright.schedule.engine import Outcome, apply_strategy
from tilewright.strategy import Strategy
from tilewright.strategy.scripts import ChangedResultError
from tilewright.strategy.steps import Step, Winograd
from tilewright.targets import Target
from tilewright.verify.observation import Runnable
from tilewright.verify.verifier import Verifier


class Scheduled:
    def __init__(
        self,
        module: ir.Module,
        strategy: Strategy,
        target: Target,
        threads: int,
        *,
        emit: Container[str],
        entry: str | None = None,
    ) -> None:
        """Changes `module`. `emit` says what each step's report shows of it."""
        self.module = module
        self._before = clone_module(module)
        self._given, self._target, self._threads = strategy, target, threads
        self._entry = entry

        # Setting a marker may be all that a step did. Those of `auto` mean nothing to the user.
        marked = strategy.keep_markers or any(map(_sets_marker, strategy.every(Step)))

        def keep(report: StepReport) -> None:
            report.ir = print_module(module, keep_markers=marked) if "steps" in emit else None
            report.outline = outline(module, keep_markers=marked) if "outline" in emit else None

        outcome = self._apply(module, keep)
        self.strategy, self.reports = outcome.strategy, outcome.reports

    @property
    def rounds_in_tiles(self) -> bool:
        """Whether verification must allow for the rounding of `winograd`."""
        if any(report.step == "transform.structured.winograd_conv2d" for report in self.reports):
            return True
        return any(step.when for step in self.strategy.every(Winograd))

    def text(self) -> str:
        return print_module(self.module, keep_markers=self._given.keep_markers)

    def outline(self) -> str:
        return outline(self.module, keep_markers=self._given.keep_markers)

    def verify(self, verifier: Verifier, kernel: Runnable) -> tuple[Verification, str]:
        """A wrong kernel is traced to the first step after which the result is wrong."""
        try:
            return verifier.verify(self.module, kernel)
        except VerificationError as error:
            raise self._blame(error, verifier) from None

    def _apply(self, module: ir.Module, after_step: Callable[[StepReport], None]) -> Outcome:
        return apply_strategy(
            module,
            self._given,
            self._target,
            threads=self._threads,
            after_step=after_step,
            entry=self._entry,
        )

    def _blame(self, error: VerificationError, verifier: Verifier) -> Exception:
        module, culprit = clone_module(self._before), "the lowering after the last step"
        stages: list[ir.Module] = []
        outcome = self._apply(module, lambda _: stages.append(clone_module(module)))
        if _is_wrong(self._before, verifier):
            culprit, stages = "compiling it with no step applied", []
        for index, (report, stage) in enumerate(zip(outcome.reports, stages, strict=False)):
            script_op = outcome.script_ops.get(index)
            if (script_op and not report.applied) or not _is_wrong(stage, verifier):
                continue
            if script_op:
                hint = "MLIR does not check that this is legal here: change or remove the op"
                message = f"changes what the program computes: {error}\n{hint}"
                return script_op.error(message, ChangedResultError)
            line = f", line {report.line} of the strategy" if report.line else ""
            culprit = f"step {index + 1} ({report.step}{line})"
            break
        return VerificationError(
            f"the kernel does not compute what the program does: {error}\n"
            f"the result first changed with {culprit}\n"
            "this is a bug in Tilewright, not in the request"
        )


def _sets_marker(step: Step) -> bool:
    return any(value for key, value in step if key.endswith("mark"))


def _is_wrong(module: ir.Module, verifier: Verifier) -> bool:
    try:
        verifier.verify(module, verifier.original.build(module))
    except VerificationError:
        return True
    except (InputError, InternalError):  # This stage cannot run by itself, so it shows nothing.
        return False
    return False
