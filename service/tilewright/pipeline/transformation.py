"""A request's program, read and then transformed by its strategy."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import Self

from tilewright import frontends, runtime, strategy, targets
from tilewright.ir.edit import symbol_name
from tilewright.ir.entry import find_entry
from tilewright.ir.printing import print_module
from tilewright.pipeline import phases
from tilewright.protocol import StepReport, TransformRequest, TransformResult
from tilewright.schedule.engine import apply_strategy


class Transformation:
    def __init__(self, request: TransformRequest) -> None:
        """Reads the texts. `apply` then changes `module`."""
        self.request = request
        self.target = targets.named(request.target)
        self.timings_s: dict[str, float] = {}
        with self.phase("parse"):
            self.strategy = loaded = strategy.load(
                request.strategy,
                request.params,
                flags=request.flags,
                threads=request.threads,
                target=self.target,
            )
            program = frontends.load(
                request.program_source(),
                request.weights_source(),
                loaded.params,
                ops=loaded.ops_as_written,
                ops_line=loaded.ops_line,
                target=self.target,
            )
        self.module = program.module
        self.weights = program.weights
        self.original = program.as_written()
        self.used_params = loaded.used_params | program.used_params
        self.program_params = {name: loaded.params[name] for name in sorted(program.used_params)}
        # Two strategies with the same key make the same program of the request's text.
        self.program_key = (
            loaded.ops,
            *(f"{n}={loaded.params[n]}" for n in sorted(program.used_params)),
        )
        self._remarks = program.remarks + [
            f"the parameter `{name}` changes nothing, since neither text refers to it"
            for name in sorted(loaded.idle_params - program.used_params)
        ]
        self._reports: list[StepReport] = []
        self._input_ir = self._print() if "steps" in request.emit else None
        if request.entry is not None:
            find_entry(self.module, request.entry)

    @classmethod
    def of(cls, request: TransformRequest) -> Self:
        transformation = cls(request)
        strategy.check_params_used(request.params, transformation.used_params)
        return transformation.apply()

    @functools.cached_property
    def entry(self) -> str:
        return symbol_name(find_entry(self.original, self.request.entry))

    def apply(self, after_step: Callable[[StepReport], None] | None = None) -> Self:
        def keep_ir(report: StepReport) -> None:
            if "steps" in self.request.emit:
                report.ir = self._print()

        with self.phase("transform"):
            outcome = apply_strategy(
                self.module,
                self.strategy,
                self.target,
                threads=self.request.threads,
                after_step=after_step or keep_ir,
            )
        self.strategy, self._reports = outcome.strategy, outcome.reports
        return self

    def build(self) -> runtime.Kernel:
        with self.phase("compile"):
            return runtime.build(
                self.module,
                self.entry,
                self.request.threads,
                target=self.target,
                weights=self.weights,
            )

    def result(self, kernel: runtime.Kernel | None) -> TransformResult:
        return TransformResult(
            ir=self._print(),
            strategy=self.strategy.to_yaml(),
            steps=self._reports,
            remarks=self._remarks,
            input_ir=self._input_ir,
            llvm=kernel.llvm if kernel and "llvm" in self.request.emit else None,
            asm=kernel.asm if kernel and "asm" in self.request.emit else None,
        )

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        with phases.entered(name):
            yield
        self.timings_s[name] = self.timings_s.get(name, 0) + time.perf_counter() - start

    def _print(self) -> str:
        return print_module(self.module, keep_markers=self.strategy.keep_markers)
