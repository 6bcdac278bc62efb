"""A verified kernel, its benchmark and the result that reports them."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Self

from iree.compiler import ir

from tilewright import targets
from tilewright.bench.advice import advise
from tilewright.bench.benchmark import Bench, Exclusive, Measurement, benchmark
from tilewright.bench.gates import check_expectations
from tilewright.errors import VerificationError
from tilewright.ir.constants import Weights
from tilewright.pipeline.blame import blame
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import (
    BenchmarkOptions,
    CompileResult,
    Expect,
    MachineInfo,
    RunRequest,
    Verification,
)
from tilewright.runtime import usable_threads
from tilewright.verify.observation import Runnable
from tilewright.verify.original import Original
from tilewright.verify.verifier import Verifier


class Program:
    """What all kernels of one program share: the reference's results, and buffers for timing."""

    def __init__(self, module: ir.Module, weights: Weights, request: RunRequest) -> None:
        original = Original(module, request.entry, request.threads, weights)
        self.verifier = Verifier(original, request.inputs)
        self.target = targets.named(request.target)
        self.is_verified = request.verify
        signature = ir.FunctionType(
            ir.TypeAttr(original.function.attributes["function_type"]).value
        )
        # A `main` runs once, for what it prints.
        self.is_main = not signature.inputs and not signature.results

    @functools.cached_property
    def bench(self) -> Bench:
        return Bench(self.verifier, self.target)

    def verify(self, transformation: Transformation, kernel: Runnable) -> tuple[Verification, str]:
        """Also returns what the kernel printed."""
        with transformation.phase("verify"):
            try:
                return self.verifier.verify(transformation.module, kernel)
            except VerificationError as error:
                raise blame(transformation.request, self.verifier, error) from None


class Programs:
    """The programs of one request. Strategies may differ in their `ops` or the IR's parameters."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._known: dict[object, Program] = {}

    def of(self, transformation: Transformation) -> Program:
        if transformation.program_key not in self._known:
            self._known[transformation.program_key] = Program(
                transformation.original, transformation.weights, self._request
            )
        return self._known[transformation.program_key]


class Candidate:
    """A compiled kernel. It has no result until it is verified."""

    def __init__(self, transformation: Transformation, programs: Programs) -> None:
        self.transformation = transformation
        self.kernel = transformation.build()
        self.measurement: Measurement | None = None
        with transformation.phase("verify"):
            self.program = programs.of(transformation)

    def verify(self) -> Self:
        self.verification, self._stdout = Verification(status="off"), ""
        if self.program.is_verified:
            self.verification, self._stdout = self.program.verify(self.transformation, self.kernel)
        # Verification sets the clock, so the times that a `main` prints need a run of their own.
        if self.program.is_main and (
            self.kernel.has_read_the_clock or not self.program.is_verified
        ):
            with self.transformation.phase("benchmark"):
                self.kernel()
                self._stdout = self.kernel.take_output()
        return self

    def result(self, expect: Expect | None) -> CompileResult:
        transformation = self.transformation
        figures = self.measurement.figures if self.measurement else None
        return CompileResult(
            **dict(transformation.result(self.kernel)),
            verification=self.verification,
            benchmark=figures,
            expectations=check_expectations(expect, figures, is_main=self.program.is_main),
            advice=advise(transformation.module, self.kernel, figures),
            stdout=self._stdout,
            timings_s=transformation.timings_s,
            machine=MachineInfo(
                cpu=targets.host().cpu, threads=usable_threads(transformation.request.threads)
            ),
        )


def measure(
    candidates: Sequence[Candidate], options: BenchmarkOptions | None, exclusive: Exclusive
) -> None:
    """Times the candidates in turns, and gives each its `measurement`."""
    timed = [candidate for candidate in candidates if not candidate.program.is_main]
    if options is None or not timed:
        return
    with contextlib.ExitStack() as phases:
        for candidate in timed:
            phases.enter_context(candidate.transformation.phase("benchmark"))
        kernels = [(candidate.program.bench, candidate.kernel) for candidate in timed]
        measurements = benchmark(kernels, options.seconds, exclusive)
    for candidate, measurement in zip(timed, measurements, strict=True):
        candidate.measurement = measurement
