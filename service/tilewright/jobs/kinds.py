"""The kinds of work that a child can do, and how long each may take."""

import json
from dataclasses import dataclass

from pydantic import BaseModel

from tilewright import protocol
from tilewright.errors import InputError
from tilewright.protocol.parts import Findings, PartRequest
from tilewright.settings import limits
from tilewright.targets import GPUS


class ExportRequest(BaseModel):
    request: protocol.CompileRequest
    name: str
    further_targets: list[str] = []
    weights_apart: bool = False


def program_of(request: BaseModel) -> protocol.ProgramRequest | None:
    inner = request.request if isinstance(request, ExportRequest) else request
    return inner if isinstance(inner, protocol.ProgramRequest) else None


class RunOnceRequest(protocol.CompileRequest):
    """Runs the program on its `data`."""


@dataclass(frozen=True)
class Kind:
    request: type[BaseModel]
    result: type[BaseModel]
    runs_kernels: bool


# The search of one kernel, for a `tune` of its model.
PART = "part"
KINDS = {
    "validate": Kind(protocol.ValidateRequest, protocol.ValidateResult, runs_kernels=False),
    "convert": Kind(protocol.ConvertRequest, protocol.ConvertResult, runs_kernels=True),
    "transform": Kind(protocol.TransformRequest, protocol.TransformResult, runs_kernels=False),
    "compile": Kind(protocol.CompileRequest, protocol.CompileResult, runs_kernels=True),
    "compare": Kind(protocol.CompareRequest, protocol.CompareResult, runs_kernels=True),
    "tune": Kind(protocol.TuneRequest, protocol.TuneResult, runs_kernels=True),
    PART: Kind(PartRequest, Findings, runs_kernels=True),
    "run": Kind(RunOnceRequest, protocol.RunResult, runs_kernels=True),
    "export": Kind(ExportRequest, protocol.ExportResult, runs_kernels=True),
}


@dataclass(frozen=True)
class Task:
    """A request as it is stored and sent to a child."""

    kind: str
    request_json: str
    budget_s: float

    @classmethod
    def of(cls, kind: str, request: BaseModel) -> "Task":
        """Refuses at once what would only run into the time limit."""
        budget_s = request.budget_s if isinstance(request, protocol.TuneRequest) else 0
        if budget_s > limits().max_budget_s:
            raise _too_long("budget_s", budget_s, "max_budget_s")
        benchmark = request.benchmark if isinstance(request, protocol.RunRequest) else None
        if benchmark is not None and benchmark.seconds >= limits().timeout_s:
            raise _too_long("benchmark.seconds", benchmark.seconds, "timeout_s")
        return cls(kind, request.model_dump_json(exclude_unset=True), budget_s)

    @property
    def gpu(self) -> str | None:
        """The GPU target whose code it runs."""
        if not any(it in self.request_json for it in GPUS) or not KINDS[self.kind].runs_kernels:
            return None
        fields = json.loads(self.request_json)
        target = fields.get("request", fields).get("target")
        return target if target in GPUS else None


@dataclass(frozen=True)
class Reply:
    """How a task ended, as an HTTP status and body: a result, or else a `Problem`."""

    status: int
    body: str

    @classmethod
    def of(cls, problem: protocol.Problem) -> "Reply":
        return cls(problem.status, problem.model_dump_json())

    @property
    def succeeded(self) -> bool:
        return self.status == 200

    def parse(self, kind: str) -> BaseModel:
        model = KINDS[kind].result if self.succeeded else protocol.Problem
        return model.model_validate_json(self.body)


def _too_long(field: str, seconds: float, limit: str) -> InputError:
    message = f"`{field}` is {seconds:g}, which does not fit {limits().describe(limit)}"
    return InputError.at("request", f"{message}\nask for fewer seconds")
