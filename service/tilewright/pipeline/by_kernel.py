"""A program that is cut into kernels, each under a strategy of its own."""

import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Mapping

from iree.compiler import ir

from tilewright import strategy, workshop
from tilewright.backends.cpu import ObjectCode
from tilewright.bench.profile import KernelWork
from tilewright.errors import Diagnostic, InputError, InternalError
from tilewright.graph import Call, KernelSource, Plan
from tilewright.graph.driver import Driver
from tilewright.ir.constants import Weights
from tilewright.ir.context import new_context
from tilewright.ir.edit import symbol_name
from tilewright.ir.tags import Origin
from tilewright.pipeline import kernel_names
from tilewright.pipeline.kernel_tasks import PERFORM, KernelReply, KernelTask
from tilewright.protocol import Advice, RunRequest, StepReport, TransformRequest, joined_outlines
from tilewright.runtime.gpu import DeviceCode
from tilewright.runtime.linking import prepared_weights
from tilewright.strategy import Match, Strategy
from tilewright.targets import Target
from tilewright.targets.cores import usable_threads

WHOLE_CHECK_IN_KERNELS = 4
PLACE_IN_IR = re.compile(r" at ir:(\d+):\d+")


class ByKernel:
    def __init__(
        self,
        plan: Plan,
        strategies: Mapping[str, Strategy],
        request: TransformRequest,
        target: Target,
    ) -> None:
        self.plan = plan
        self.calls: dict[KernelSource, list[Call]] = defaultdict(list)
        for call in plan.calls:
            self.calls[call.kernel].append(call)
        has_names = symbol_name(plan.function) != kernel_names.TO_TUNE
        self._origins = {
            it: kernel_names.origins_of(calls[0]) if has_names else {}
            for it, calls in self.calls.items()
        }
        self._strategies = strategies
        self._texts = {name: _written(steps) for name, steps in strategies.items()}
        self.replies = self._perform(request, target)
        self.driver = Driver(plan, {it: reply.convention for it, reply in self.replies.items()})

    @property
    def reports(self) -> list[StepReport]:
        return [
            self._in_users_terms(kernel, report)
            for kernel, reply in self.replies.items()
            for report in reply.steps
        ]

    @property
    def rounds_in_tiles(self) -> bool:
        return any(reply.rounds_in_tiles for reply in self.replies.values())

    @property
    def are_verified(self) -> bool:
        """A kernel that narrows a weight takes no random input, and checks each of its results."""
        return all(it.verification or self.calls[k][0].narrows for k, it in self.replies.items())

    @property
    def codes(self) -> dict[str, ObjectCode]:
        return {name: code for reply in self.replies.values() for name, code in reply.code.items()}

    @property
    def device_codes(self) -> dict[str, DeviceCode]:
        replies = self.replies.values()
        return {name: code for reply in replies for name, code in reply.device_code.items()}

    def text(self) -> str:
        return self.driver.whole_text([reply.ir for reply in self.replies.values()])

    def outline(self) -> str:
        named = kernel_names.in_message
        return joined_outlines(
            {it.name: named(reply.outline, self._origins[it]) for it, reply in self.replies.items()}
        )

    def with_weights_prepared(self, weights: Weights) -> tuple[ir.Module, Weights]:
        """One module for what each run does, and the weights that it then needs."""
        text = self.driver.run_text([reply.ir for reply in self.replies.values()])
        return ir.Module.parse(text, new_context()), prepared_weights(
            self.driver, self.codes, weights
        )

    @property
    def share_of_kernels(self) -> float:
        """Of the work of a request: the check of the whole is about as much as a few kernels."""
        return len(self.calls) / (len(self.calls) + WHOLE_CHECK_IN_KERNELS)

    def advice(self, name: str) -> list[Advice]:
        kernel = next(kernel for kernel in self.calls if kernel.name == name)
        return [
            Advice(
                kind=it.kind,
                message=self._with_users_places(kernel, it.message),
                line=self.calls[kernel][0].position_of(it.line)[0],
            )
            for it in self.replies[kernel].advice
        ]

    def work(self) -> dict[str, KernelWork]:
        """Of the kernels that each run calls."""
        found = {}
        for kernel, reply in self.replies.items():
            if calls := [call for call in self.calls[kernel] if not call.is_fixed]:
                weights = sum(tensor.byte_count for tensor in calls[0].inputs if tensor.is_fixed)
                mostly = 2 * weights > reply.byte_count
                found[kernel.name] = KernelWork(
                    len(calls), reply.operations, reply.byte_count, mostly
                )
        return found

    def _perform(
        self, request: TransformRequest, target: Target
    ) -> dict[KernelSource, KernelReply]:
        runs = isinstance(request, RunRequest)
        task = functools.partial(
            KernelTask,
            target=target,
            threads=request.threads,
            running_threads=usable_threads(request.threads),
            emit=sorted({"steps", "outline"}.intersection(request.emit)),
            compiles=runs or not {"llvm", "asm"}.isdisjoint(request.emit),
            verifies=isinstance(request, RunRequest) and request.verify,
        )
        # The largest go first, so that no core waits for one of them at the end.
        kernels = sorted(self.calls, key=lambda it: -_bytes_of(self.calls[it][0]))
        tasks = [
            task(
                ir=it.text, strategy=self._texts[it.name], origins=self._needed_origins(it)
            ).model_dump_json()
            for it in kernels
        ]
        replies, shop = {}, workshop.current()
        try:
            for number, reply in shop.run(PERFORM, [each.encode() for each in tasks]):
                replies[kernels[number]] = KernelReply.model_validate_json(reply)
                message = f"{len(replies)} of {len(kernels)} kernels: {kernels[number].name}"
                shop.progress(self.share_of_kernels * len(replies) / len(kernels), message)
        except (InputError, InternalError) as error:
            if (failed := workshop.failed_task(error)) is None:
                raise
            raise self._failure(kernels[failed], error) from None
        for kernel, found in replies.items():
            found.strategy = kernel_names.in_strategy(found.strategy, self._origins[kernel])
        return {kernel: replies[kernel] for kernel in self.calls}

    def _needed_origins(self, kernel: KernelSource) -> dict[int, Origin]:
        """Left out where possible, so that other programs find the task in the cache."""
        given = self._strategies[kernel.name]
        may_ask = given.files or any(it.name or it.line for it in given.every(Match))
        return self._origins[kernel] if may_ask else {}

    def _failure(self, kernel: KernelSource, error: InputError | InternalError) -> Exception:
        if isinstance(error, InternalError):
            return type(error)(f"in the kernel {kernel.name}: {error}")
        return type(error)(self._diagnostic(kernel, each) for each in error.diagnostics)

    def _diagnostic(self, kernel: KernelSource, fault: Diagnostic) -> Diagnostic:
        line, column = self.calls[kernel][0].position_of(fault.line)
        if fault.source == "strategy":
            line, column = self._place_of_step(kernel, fault.line)
        message = f"in the kernel {kernel.name}: {self._with_users_places(kernel, fault.message)}"
        return dataclasses.replace(fault, message=message, line=line, column=column)

    def _in_users_terms(self, kernel: KernelSource, report: StepReport) -> StepReport:
        remarks = [self._with_users_places(kernel, remark) for remark in report.remarks]
        line, _ = self._place_of_step(kernel, report.line)
        outline = report.outline and kernel_names.in_message(report.outline, self._origins[kernel])
        changes = {"kernel": kernel.name, "remarks": remarks, "line": line, "outline": outline}
        return report.model_copy(update=changes)

    def _with_users_places(self, kernel: KernelSource, message: str) -> str:
        def place(found: re.Match[str]) -> str:
            line, column = self.calls[kernel][0].position_of(int(found[1]))
            return f" at ir:{line}:{column}" if line else ""

        return kernel_names.in_message(PLACE_IN_IR.sub(place, message), self._origins[kernel])

    def _place_of_step(
        self, kernel: KernelSource, line: int | None
    ) -> tuple[int | None, int | None]:
        """From a line of the strategy as the kernel got it, to the user's text."""
        given = self._strategies[kernel.name]
        lines = strategy.lines_of_steps(self._texts[kernel.name])
        earlier = [step for step, own in zip(given.steps, lines, strict=True) if own <= (line or 0)]
        return earlier[-1].position() if earlier else (None, None)


def _written(steps: Strategy) -> str:
    if any(map(callable, steps.every(object))):
        message = "a kernel's steps cannot hold Python functions\nuse them under `steps`"
        raise InputError.at("strategy", message)
    return steps.to_yaml()


def _bytes_of(call: Call) -> int:
    return sum(tensor.byte_count for tensor in (*call.inputs, *call.outputs))
