"""What a user gets back. `model_dump_json()` of a result is the HTTP body."""

import textwrap
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from tilewright.protocol.problem import Problem
from tilewright.strategy.values import Parameters


def _if_present(description: str) -> Any:
    """A field that is left out of the body unless it has a value."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


WEIGHTS_LEFT_OUT = (
    "the returned IR names large constants and leaves out their data: `tilewright import "
    "FILE -o NAME.mlir` writes it to NAME.safetensors, which `weights` (`--weights`) takes"
)


class StepReport(BaseModel):
    step: str = Field(description="The kind of step.")
    line: int | None = Field(None, description="Where the step stands in the strategy.")
    matched: int = Field(0, description="Ops that the step selected.")
    applied: int = Field(0, description="Ops that it transformed.")
    remarks: list[str] = []
    kernel: str | None = _if_present("The kernel that the step worked on.")
    ir: str | None = _if_present("The module after this step, with `emit: [steps]`.")
    outline: str | None = _if_present("Its loops and named ops, with `emit: [outline]`.")


def joined_outlines(by_kernel: Mapping[Any, str]) -> str:
    if len(by_kernel) == 1:
        return next(iter(by_kernel.values()))
    return "".join(f"@{name}\n{textwrap.indent(it, '  ')}" for name, it in by_kernel.items())


class Advice(BaseModel):
    """Something that holds the kernel back."""

    kind: str
    message: str
    line: int | None = Field(None, description="The line of the user's IR that it concerns.")


class LaunchReport(BaseModel):
    """One launch on a GPU. What only ptxas can tell is `null` without the `cuda` extra."""

    blocks: int
    threads: int = Field(description="In each block.")
    shared_bytes: int = Field(description="The workgroup memory of each block.")
    registers: int | None = Field(None, description="Of each thread.")
    spill_bytes: int | None = Field(None, description="What each thread stores for lack of them.")
    occupancy: float | None = Field(
        None, description="The share of a multiprocessor's threads that it can keep, from 0 to 1."
    )


class KernelReport(BaseModel):
    """One of a program's distinct kernels. Only `compile` gives the figures and the advice."""

    name: str = Field(description="The same from run to run.")
    calls: int = Field(1, description="How often one run calls it.")
    sources: list[str] = Field([], description="The lines, nodes or modules that it came from.")
    strategy: str = Field("", description="Its own steps, as YAML.")
    median_s: float | None = Field(None, description="Seconds for one call.")
    share: float | None = Field(None, description="All its calls' share of a run, from 0 to 1.")
    gflops: float | None = None
    intensity: float | None = Field(None, description="Operations for each byte that it touches.")
    peak_fraction: float | None = Field(None, description="Share of the measured peak.")
    advice: list[Advice] = []
    launches: list[LaunchReport] | None = _if_present("For a GPU: those of one call.")


class TransformResult(BaseModel):
    ir: str = Field(description="The transformed module, valid MLIR 22.")
    strategy: str = Field(description="YAML as it ran, fit to post again.")
    steps: list[StepReport]
    kernels: list[KernelReport] = []
    # For Python callers: the arrays, by name, that `ir` refers to.
    weights: SkipJsonSchema[Any] = Field({}, exclude=True, repr=False)
    remarks: list[str] = Field([], description="Notes that belong to no step.")
    open_sizes: list[str] = Field([], description="A model's sizes that `params` has not bound.")
    input_ir: str | None = _if_present("The module before the first step, with `emit: [steps]`.")
    outline: str | None = _if_present("The loops and named ops of `ir`, with `emit: [outline]`.")
    input_outline: str | None = _if_present("The same before the first step.")
    llvm: str | None = _if_present("LLVM IR, with `emit: [llvm]`.")
    asm: str | None = _if_present("Assembly, with `emit: [asm]`.")


class Verification(BaseModel):
    status: Literal["passed", "off", "skipped"] = Field(
        description="`off` with `verify: false`. Only jobs that 0.1 stored have `skipped`."
    )
    reference: str | None = Field(None, description="`numpy`: what the kernel was compared with.")
    executor: Literal["native", "device", "emulated"] | None = Field(
        None, description="What ran the code. Emulated code is never timed."
    )
    max_abs_error: float | None = None
    reason: str | None = _if_present("What is special about the inputs or the comparison.")


class Benchmark(BaseModel):
    median_s: float = Field(description="Seconds for one call.")
    min_s: float
    ci95_s: tuple[float, float] = Field(description="95% confidence interval of the median.")
    samples: int
    gflops: float | None = Field(None, description="Arithmetic as written, never padding.")
    gbytes_per_s: float | None = Field(
        None, description="What is touched of the arguments, and the results, each once."
    )
    peak_fraction: float | None = Field(None, description="Share of the measured peak.")
    peak_gflops: float | None = Field(None, description="The measured peak for this arithmetic.")
    peak_gbytes_per_s: float | None = Field(
        None, description="The measured bandwidth for data of this size."
    )
    from_python_s: float | None = Field(
        None, description="Seconds for one call made from Python, which NumPy is compared with."
    )
    speedup: dict[str, float | None] = Field(
        {}, description="By baseline; `null` if it does not exist or does not fit the time."
    )


class Expectation(BaseModel):
    name: str
    wanted: float
    measured: float | None
    passed: bool
    reason: str | None = _if_present("Why nothing was measured.")


class MachineInfo(BaseModel):
    cpu: str
    threads: int = Field(description="Those asked for, cut to the cores that the process may use.")


class CompileResult(TransformResult):
    verification: Verification
    benchmark: Benchmark | None = None
    expectations: list[Expectation] = []
    advice: list[Advice] = []
    stdout: str = Field("", description="What the program printed.")
    timings_s: dict[str, float] = Field({}, description="Seconds spent in each phase.")
    machine: MachineInfo


class ExportResult(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    files: dict[str, bytes] = Field(description="By the ending of their names.")
    libraries: list[str] = Field([], description="What to link with, as `-l` takes them.")
    verification: Verification


class RunResult(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    arrays: bytes = Field(description="An `.npz` file.")
    described: dict[str, str] = Field(description="Each array's type and shape, by its name.")
    stdout: str
    remarks: list[str]
    verification: Verification


class CompareRow(BaseModel):
    """One strategy of a comparison. It has a `result` or an `error`."""

    name: str
    result: CompileResult | None = _if_present("Present if the strategy is legal.")
    error: Problem | None = _if_present("Why the strategy did not run.")
    slowdown: float | None = Field(None, description="Its time over that of the first row.")
    ci95: tuple[float, float] | None = Field(None, description="Interval of `slowdown`.")
    no_clear_difference: bool = Field(
        False, description="This run cannot tell the row from the first one."
    )


class CompareResult(BaseModel):
    results: list[CompareRow] = Field(description="Fastest first; errors last.")
    params: Parameters = Field({}, description="The values that the program was read with.")


class Trial(BaseModel):
    """One candidate of a search. It has a `median_s` or an `error`."""

    params: Parameters
    median_s: float | None = _if_present("Seconds for one call.")
    error: str | None = _if_present("Why the candidate was dropped.")


class SweptResult(BaseModel):
    params: Parameters
    result: CompileResult


class TuneResult(BaseModel):
    strategy: str = Field(description="The best strategy, as YAML.")
    result: CompileResult
    trials: list[Trial]
    sweep: list[SweptResult] | None = _if_present("For each point; `result` is the last one's.")


class BestSoFar(BaseModel):
    """What a search had found when it was cancelled."""

    strategy: str = Field(description="The best strategy, as YAML.")
    median_s: float | None
    trials: list[Trial]


class Progress(BaseModel):
    """How far a compilation, a comparison or a search has come."""

    fraction: float = Field(0, description="From 0 to 1.")
    message: str = ""
    trials: list[Trial] = Field([], description="Of a search: all so far.")
    best_strategy: str | None = Field(None, description="Of a search: the best so far, as YAML.")
    best_median_s: float | None = None


JobKind = Literal["transform", "compile", "compare", "tune"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(BaseModel):
    id: str
    kind: JobKind
    status: JobStatus
    progress: Progress | None = None
    result: TuneResult | CompareResult | CompileResult | TransformResult | BestSoFar | None = Field(
        None, union_mode="left_to_right"
    )
    error: Problem | None = None


class ListedJob(BaseModel):
    id: str
    kind: JobKind
    status: JobStatus
    created_at: datetime


class JobPage(BaseModel):
    jobs: list[ListedJob] = Field(description="Newest first.")
    next: str | None = Field(description="The next page's `after`; `null` on the last.")


class StoredBlob(BaseModel):
    blob: str = Field(description="How a request names it: `blob:SHA256`.")
    size: int = Field(description="In bytes.")


class LibraryEntry(BaseModel):
    name: str
    description: str | None = None
    params: Parameters = Field({}, description="Its parameters, at their defaults on this host.")
    yaml: str = Field(description="The file, comments included.")


class ValidateResult(BaseModel):
    valid: Literal[True] = True
    strategy: str = Field(description="The strategy as it was understood, as YAML.")


class ConvertResult(BaseModel):
    strategy: str = Field(description="YAML, or a script in MLIR's transform dialect.")
    remarks: list[str] = Field([], description="What the other form does differently.")
