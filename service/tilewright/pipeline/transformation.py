"""A request's program, read and then transformed by its strategy."""

import contextlib
import functools
import time
from collections.abc import Iterator
from typing import Self

from tilewright import frontends, graph, runtime, strategy, targets
from tilewright.errors import InputError, suggestion
from tilewright.ir.context import clone_module
from tilewright.ir.edit import symbol_name, walk
from tilewright.ir.entry import find_entry, uncalled_functions
from tilewright.ir.outline import outline
from tilewright.ir.printing import print_module
from tilewright.ir.structured import is_structured
from tilewright.ir.tags import position, tag_of
from tilewright.pipeline import kernel_names, phases, tuned
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.scheduled import Scheduled
from tilewright.protocol import KernelReport, StepReport, TransformRequest, TransformResult
from tilewright.protocol.requests import strategy_of
from tilewright.runtime.gpu import linked
from tilewright.runtime.linking import LinkedKernel
from tilewright.strategy import Strategy, scripts

# With fewer bytes of weights than this, there is nothing to gain from preparing them.
FEW_WEIGHTS = 1 << 14


class Transformation:
    def __init__(self, request: TransformRequest) -> None:
        """Reads the texts. `apply` then gives the `schedule`."""
        self.request = request
        self.target = target = targets.named(request.target)
        self.timings_s: dict[str, float] = {}
        with self.phase("parse"):
            self.given = given = strategy_of(request)
            self.program = program = frontends.load(
                request.ir,
                request.weights_source(),
                given.params,
                ops=given.ops_as_written,
                ops_line=given.ops_line,
                entry=request.entry,
                target=target,
            )
        has_own_steps = request.strategy is not None or request.flags
        if program.script and not has_own_steps:
            self.given = given = scripts.from_program(given, program.script)
        self._module, self.original = program.module, program.as_written()
        self._entry = request.entry
        self._may_be_cut = given.is_by_kernel
        self.used_params = given.used_params | program.used_params
        bound = sorted(program.used_params & given.params.keys())
        self.program_params = {name: given.params[name] for name in bound}
        # Two strategies with the same key make the same program of the request's text.
        self.program_key = (given.ops, *(f"{n}={it}" for n, it in self.program_params.items()))
        self.remarks = program.remarks + [
            f"the parameter `{name}` changes nothing, since neither text refers to it"
            for name in sorted(given.idle_params - program.used_params)
        ]
        if program.script and has_own_steps:
            self.remarks.append("the strategy takes the place of the program's transform script")
        if request.entry is not None:
            find_entry(self._module, request.entry)
        if request.kernel is not None:
            self._take_alone(request.kernel)
        self._input_ir = (
            print_module(self._module, keep_markers=given.keep_markers)
            if "steps" in request.emit
            else None
        )
        self._input_outline = (
            outline(self._module, keep_markers=given.keep_markers)
            if "outline" in request.emit
            else None
        )

    @classmethod
    def of(cls, request: TransformRequest) -> Self:
        transformation = cls(request)
        strategy.check_params_used(request.params, transformation.used_params)
        return transformation.apply()

    @functools.cached_property
    def entry(self) -> str:
        return symbol_name(find_entry(self.original, self._entry))

    @property
    def argument_names(self) -> tuple[str, ...]:
        in_text = tag_of(find_entry(self.original, self.entry)).argument_names
        return in_text if self.request.kernel else self.program.input_names or in_text

    def apply(self) -> Self:
        self.schedule: Scheduled | ByKernel
        request, steps = self.request, self.given
        with self.phase("transform"):
            plan = self._plan() if self._may_be_cut else None
            if plan is None or not _is_worth_cutting(plan):
                if steps.kernels:
                    steps = strategy.with_steps(
                        steps, strategy.by_kernel(steps, [self.entry])[self.entry]
                    )
                self.schedule = Scheduled(
                    self._module,
                    steps,
                    self.target,
                    request.threads,
                    emit=request.emit,
                    entry=self._entry,
                )
            else:
                self.schedule = self._by_kernel(plan)
        return self

    @functools.cached_property
    def strategy_text(self) -> str:
        """As it ran, and fit to post again."""
        if isinstance(self.schedule, Scheduled):
            return self.schedule.strategy.to_yaml()
        texts = {kernel.name: reply.strategy for kernel, reply in self.schedule.replies.items()}
        return strategy.write_by_kernel(self.given, texts, alone=self.request.kernel)

    def build(self) -> runtime.AnyKernel:
        schedule, weights, threads = self.schedule, self.program.weights, self.request.threads
        with self.phase("compile"):
            if self.target.gpu and isinstance(schedule, ByKernel):
                whole = linked(schedule.driver, schedule.device_codes, weights, self.target)
                return runtime.DeviceKernel(whole, schedule.text)
            if self.target.gpu and isinstance(schedule, Scheduled):
                return runtime.build_for_gpu(schedule.module, self.entry, self.target, weights)
            if isinstance(schedule, ByKernel):
                return LinkedKernel(
                    schedule.driver, schedule.codes, weights, self.target, schedule.text
                )
            return runtime.build(
                schedule.module, self.entry, threads, target=self.target, weights=weights
            )

    def kernels(self, built: runtime.AnyKernel | None = None) -> list[KernelReport]:
        """Those that every run calls come first."""
        codes = built.parts if isinstance(built, runtime.DeviceKernel) else {}
        launches = {name: code.launches for name, code in codes.items()}
        if isinstance(self.schedule, Scheduled):
            own = strategy.own_steps(self.schedule.strategy, self.schedule.strategy)
            name, sources = self._only_kernel()
            only = next(iter(launches.values()), None)
            return [KernelReport(name=name, sources=sources, strategy=own.to_yaml(), launches=only)]
        reports = [
            KernelReport(
                name=kernel.name,
                calls=sum(not call.is_fixed for call in calls),
                sources=self._sources([line for call in calls for line in call.lines]),
                strategy=self.schedule.replies[kernel].strategy,
                launches=launches.get(kernel.name),
            )
            for kernel, calls in self.schedule.calls.items()
        ]
        return sorted(reports, key=lambda report: not report.calls)

    def result(self, kernel: runtime.AnyKernel | None) -> TransformResult:
        return TransformResult(
            ir=self.schedule.text(),
            strategy=self.strategy_text,
            steps=[self._with_file_name(report) for report in self.schedule.reports],
            kernels=self.kernels(kernel),
            weights=self.program.weights,
            remarks=self.remarks,
            open_sizes=list(self.program.open_sizes),
            input_ir=self._input_ir,
            outline=self.schedule.outline() if "outline" in self.request.emit else None,
            input_outline=self._input_outline,
            llvm=kernel.llvm if kernel and "llvm" in self.request.emit else None,
            asm=kernel.asm if kernel and "asm" in self.request.emit else None,
        )

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            with phases.entered(name):
                yield
        except InputError as error:
            raise (error if name == "parse" else self.program.with_sources(error)) from None
        self.timings_s[name] = self.timings_s.get(name, 0) + time.perf_counter() - start

    def _with_file_name(self, report: StepReport) -> StepReport:
        place = f" at {self.request.names.ir}:"
        remarks = [remark.replace(" at ir:", place) for remark in report.remarks]
        return report.model_copy(update={"remarks": remarks})

    def _plan(self) -> graph.Plan | None:
        """A module with several possible entries stays whole, so that all are transformed."""
        if len(uncalled_functions(self._module)) != 1 and self._entry is None:
            return None
        return self._partition(self.request.kernel)

    def _partition(self, name: str | None = None) -> graph.Plan | None:
        return graph.partition(self._module, self.entry, self.program.weights, self.target, name)

    def _by_kernel(self, plan: graph.Plan) -> ByKernel:
        strategies, setting = self._strategies(plan), (self.target, self.request.threads)
        if found := tuned.winners_for(plan, strategies, *setting):
            remembered = f"the steps that `tune` remembered for {tuned.names_of(found)}"
            try:
                chosen = strategies | tuned.strategies_of(found, plan, *setting)
                schedule = ByKernel(plan, chosen, self.request, self.target)
            except InputError as error:
                self.remarks.append(f"`auto` does without {remembered}, which failed: {error}")
            else:
                self.remarks.append(f"`auto` uses {remembered}")
                return schedule
        return ByKernel(plan, strategies, self.request, self.target)

    def _take_alone(self, name: str) -> None:
        if self.entry == kernel_names.TO_TUNE:
            self._may_be_cut = True
            return
        plan = self._partition()
        is_cut = plan is not None and _is_worth_cutting(plan)
        calls = {call.kernel.name: call for call in reversed(plan.calls)} if plan and is_cut else {}
        if name not in (names := list(calls) or [self.entry]):
            raise InputError.at(
                "request", f"the program has no kernel `{name}`\n{suggestion(name, names)}"
            )
        if self.given.kernels:
            self.given = strategy.with_steps(
                self.given, strategy.by_kernel(self.given, names)[name]
            )
        # Work on weights is itself what is to be timed, so none of it may move into an `init`.
        self._may_be_cut = bool(calls) and not calls[name].is_fixed
        if calls:
            self._module, self._entry = graph.isolate(calls[name]), None
            self.original = clone_module(self._module)
            self.entry = symbol_name(find_entry(self._module, None))

    def _strategies(self, plan: graph.Plan) -> dict[str, Strategy]:
        names = [kernel.name for kernel in plan.kernels]
        if self.request.kernel is None:
            return strategy.by_kernel(self.given, names)
        own = strategy.own_steps(self.given, self.given)
        return strategy.by_kernel(Strategy(), names) | {self.request.kernel: own}

    def _only_kernel(self) -> tuple[str, list[str]]:
        names = uncalled_functions(self.original)
        ops = (op for op in walk(self.original.operation) if op.name.startswith("linalg."))
        lines = [position(op)[0] for op in ops if op.parent and not is_structured(op.parent)]
        name = self.entry if self._entry or len(names) == 1 else ", ".join(names)
        return self.request.kernel or name, self._sources(list(filter(None, lines)))

    def _sources(self, lines: list[int]) -> list[str]:
        known, name = self.program.sources, self.request.names.ir
        labels = [known[line] for line in lines if line in known] or [
            f"{name}:{it}" for it in lines
        ]
        return list(dict.fromkeys(labels))


def _is_worth_cutting(plan: graph.Plan) -> bool:
    if symbol_name(plan.function) == kernel_names.TO_TUNE:
        return True
    weights = {tensor for call in plan.calls for tensor in call.inputs if tensor.is_fixed}
    return len(plan.calls) > 1 or sum(tensor.byte_count for tensor in weights) >= FEW_WEIGHTS
