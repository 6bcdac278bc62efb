"""A verified kernel, its benchmark and the result that reports them."""

import contextlib
from collections.abc import Sequence
from typing import Self

from iree.compiler import ir

from tilewright import targets
from tilewright.bench.advice import advise, limit
from tilewright.bench.benchmark import Exclusive, Measurement, Timed, benchmark
from tilewright.bench.device import DeviceProfile, TimedOnDevice, benchmark_on_device
from tilewright.bench.gates import check_expectations
from tilewright.bench.profile import Profile
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import (
    Advice,
    Benchmark,
    BenchmarkOptions,
    CompileResult,
    Expect,
    KernelReport,
    MachineInfo,
)
from tilewright.runtime import DeviceKernel, usable_threads
from tilewright.runtime.linking import LinkedKernel
from tilewright.verify.observation import output_in_faults

# A kernel with less of a run than this is not worth advice about the whole program.
WORTH_ADVICE = 0.05


class Candidate:
    """A compiled kernel. It has no result until it is verified."""

    def __init__(self, transformation: Transformation, judges: Judges) -> None:
        self.transformation = transformation
        self.kernel = transformation.build()
        self.judge = judges.of(transformation)
        self.measurement: Measurement | None = None
        self.profile: Profile | DeviceProfile | None = None

    def verify(self) -> Self:
        judge = self.judge
        self.verification, self._stdout = judge.verify(self.transformation, self.kernel)
        # Verification sets the clock, so the times that a `main` prints need a run of their own.
        if judge.is_main and (self.kernel.reads_the_clock or not judge.is_on):
            with self.transformation.phase("benchmark"), output_in_faults(self.kernel):
                self.kernel()
                self._stdout = self.kernel.take_output()
        return self

    def timed(self) -> Timed:
        schedule, profile = self.transformation.schedule, None
        assert not isinstance(self.kernel, DeviceKernel)
        if isinstance(schedule, ByKernel) and isinstance(self.kernel, LinkedKernel):
            self.profile = profile = Profile(self.kernel, schedule.work())
        return Timed(self.judge.bench, self.kernel, profile, self._spared_bytes())

    def timed_on_device(self) -> TimedOnDevice:
        schedule = self.transformation.schedule
        assert isinstance(self.kernel, DeviceKernel)
        work = schedule.work() if isinstance(schedule, ByKernel) else {}
        return TimedOnDevice(self.judge.bench, self.kernel, work, self._spared_bytes())

    def result(self, expect: Expect | None) -> CompileResult:
        transformation = self.transformation
        figures = self.measurement.figures if self.measurement else None
        transformed = transformation.result(self.kernel)
        transformed.kernels = [self._reported(it, figures) for it in transformed.kernels]
        if self.judge.is_emulated:
            name = transformation.target.name
            remark = f"this machine cannot run code for `{name}`, so it is emulated and not timed"
            transformed.remarks.append(remark)
        threads = usable_threads(transformation.request.threads)
        return CompileResult(
            **dict(transformed),
            verification=self.verification,
            benchmark=figures,
            expectations=check_expectations(
                expect, figures, is_main=self.judge.is_main, is_emulated=self.judge.is_emulated
            ),
            advice=self._advice(transformed.kernels, figures),
            stdout=self._stdout,
            timings_s=transformation.timings_s,
            machine=MachineInfo(cpu=targets.host().cpu, threads=threads),
        )

    def _spared_bytes(self) -> int:
        schedule = self.transformation.schedule
        return schedule.plan.spared_bytes if isinstance(schedule, ByKernel) else 0

    def _reported(self, report: KernelReport, whole: Benchmark | None) -> KernelReport:
        schedule, figures, share = self.transformation.schedule, whole, 1.0
        if not isinstance(schedule, ByKernel):
            advice = self._advice_on(schedule.module, whole)
        elif whole and self.profile and report.calls:
            figures, share = self.profile.figures(report.name, whole)
            advice = [*schedule.advice(report.name), *limit(figures)]
        else:
            figures, advice = None, schedule.advice(report.name)
        measured = (
            figures.model_dump(include={"median_s", "gflops", "peak_fraction"}) if figures else {}
        )
        measured |= {"share": figures and share, "intensity": self._intensity(report.name, figures)}
        return report.model_copy(update={**measured, "advice": advice})

    def _intensity(self, name: str, figures: Benchmark | None) -> float | None:
        if figures is None or figures.gflops is None:
            return None
        if not isinstance(schedule := self.transformation.schedule, ByKernel):
            return figures.gbytes_per_s and figures.gflops / figures.gbytes_per_s
        work = schedule.work()[name]
        return sum(work.operations.values()) / work.byte_count if work.byte_count else None

    def _advice_on(self, module: ir.Module, whole: Benchmark | None) -> list[Advice]:
        if isinstance(self.kernel, DeviceKernel):
            return [advice for code in self.kernel.parts.values() for advice in code.advice]
        return advise(module, self.kernel.code, whole)

    def _advice(self, kernels: list[KernelReport], whole: Benchmark | None) -> list[Advice]:
        if not isinstance(schedule := self.transformation.schedule, ByKernel):
            return kernels[0].advice
        weighty = (
            it for it in kernels if it.calls and (it.share is None or it.share >= WORTH_ADVICE)
        )
        own = [
            advice.model_copy(update={"message": f"{report.name}: {advice.message}"})
            for report in sorted(weighty, key=lambda it: -(it.share or 0))
            for advice in schedule.advice(report.name)
        ]
        return [*own, *limit(whole)]


def measure(
    candidates: Sequence[Candidate], options: BenchmarkOptions | None, exclusive: Exclusive
) -> None:
    """Times the candidates in turns, and gives each its `measurement`."""
    timed = [it for it in candidates if not (it.judge.is_main or it.judge.is_emulated)]
    if options is None or not timed:
        return
    with contextlib.ExitStack() as phases:
        for candidate in timed:
            phases.enter_context(candidate.transformation.phase("benchmark"))
        if timed[0].transformation.target.gpu:
            entries = [it.timed_on_device() for it in timed]
            measurements, profiles = benchmark_on_device(entries, options.seconds, exclusive)
            for candidate, profile in zip(timed, profiles, strict=True):
                candidate.profile = profile
        else:
            measurements = benchmark([it.timed() for it in timed], options.seconds, exclusive)
    for candidate, measurement in zip(timed, measurements, strict=True):
        candidate.measurement = measurement
