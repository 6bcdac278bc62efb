"""What a user asks for, over HTTP, on the command line or from Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainValidator,
    StrictBool,
    StrictInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticSerializationError, to_json

from tilewright.errors import InputError
from tilewright.protocol.files import (
    FILE_FIELDS,
    Array,
    ArraysFile,
    Blob,
    DataFile,
    Location,
    ProgramFile,
    blob_digest,
)
from tilewright.strategy import Strategy, load
from tilewright.strategy.document import Document
from tilewright.strategy.faults import explain
from tilewright.strategy.values import Closed, Index, Parameters
from tilewright.targets import named

MOST_THREADS = 1024
MOST_STRATEGIES = 32
MOST_SIZES = 64

Request = TypeVar("Request", bound=Closed)


def _check_strategy(value: object) -> object:
    if isinstance(value, Strategy):
        return value
    if not isinstance(value, str | dict):
        raise ValueError("a strategy is YAML text, the same as an object, or a library name")
    try:
        to_json(value, fallback=repr)  # A job is stored as JSON.
    except PydanticSerializationError:
        raise ValueError("the strategy is nested too deeply, or is not valid Unicode") from None
    return value


def _check_number(value: object, check: ValidatorFunctionWrapHandler) -> object:
    try:
        return check(value)
    except ValidationError:
        raise ValueError("a value is a finite number or a boolean") from None


def _read_benchmark(value: object) -> object:
    if value is True:
        return {}
    return None if value is False else value


# Read later, by `strategy.load`, which knows the parameters and reports lines and columns.
StrategySource = Annotated[
    str | dict[str, Any] | Strategy,
    PlainValidator(_check_strategy),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object"}]}),
]
Positive = Annotated[FiniteFloat, Field(gt=0)]
Label = Annotated[str, Field(min_length=1, max_length=500)]
Emit = Literal["steps", "outline", "llvm", "asm"]


def build_request(model: type[Request], **fields: object) -> Request:
    """A request from the fields that are not None. A fault is an `InputError`."""
    try:
        return model.model_validate({key: it for key, it in fields.items() if it is not None})
    except ValidationError as error:
        raise request_error(error.errors()) from None


def request_error(errors: Iterable[Mapping[str, Any]]) -> InputError:
    """Readable messages for pydantic's errors about a request."""
    return explain(errors, Document(None, "request"))


class Names(Closed):
    """What messages call the texts."""

    ir: Label = "ir"
    strategy: Label = "strategy"


class InputSpec(Closed):
    """How to make one argument of the entry function. The default is seeded random data."""

    shape: list[Index] | None = Field(None, description="Sizes, for a dynamic shape.")
    range: tuple[FiniteFloat, FiniteFloat] | None = Field(
        None, description="The lowest and the highest random value."
    )
    value: Annotated[StrictBool | StrictInt | FiniteFloat, WrapValidator(_check_number)] | None = (
        Field(None, description="A scalar's value, or the value of every element.")
    )
    array: SkipJsonSchema[Array | None] = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.array is not None and (self.shape, self.range, self.value) != (None, None, None):
            raise ValueError("an `array` has its own shape and values")
        if self.range is not None and self.value is not None:
            raise ValueError("give `range` or `value`, not both")
        if self.range is not None and self.range[0] > self.range[1]:
            raise ValueError("`range` is [lowest, highest]")
        return self


class BenchmarkOptions(Closed):
    seconds: Positive = Field(0.5, description="How long to time.")


class Expect(Closed):
    """Bounds on the benchmark. An expectation on a figure that is `null` fails."""

    min_gflops: Positive | None = None
    max_seconds: Positive | None = Field(None, description="Bounds the median time of one call.")
    min_peak_fraction: Positive | None = None
    min_speedup: dict[Literal["numpy", "untransformed"], Positive | None] = Field(
        {}, description="By baseline."
    )

    def bounds(self) -> dict[str, float]:
        """Those that are set, by the names that results give them."""
        bounds = self.model_dump(exclude={"min_speedup"})
        bounds |= {f"min_speedup.{name}": wanted for name, wanted in self.min_speedup.items()}
        return {name: wanted for name, wanted in bounds.items() if wanted is not None}


class ProgramRequest(Closed):
    """The fields of every request."""

    ir: ProgramFile = Field(description="MLIR text; or a file of it, of bytecode or of ONNX.")
    weights: ArraysFile | None = Field(
        None, description="A safetensors file, with the data of each `dense_resource<NAME>`."
    )
    external_data: dict[Location, Blob] = Field(
        {}, description="The files that an ONNX model refers to, by the names that it gives them."
    )
    kernel: Label | None = Field(None, description="A kernel's name: work on it alone.")
    params: Parameters = Field(
        {}, description="Values for `$name` in the strategy and `${NAME}` in the IR."
    )
    entry: Label | None = Field(
        None, description="The function to run. Default: the only defined one that nothing calls."
    )
    threads: int = Field(1, ge=1, le=MOST_THREADS, description="Threads for parallel loops.")
    target: Label = Field("host", description="The CPU that code is made for, by its name.")
    cpu: Label | None = Field(None, description="Run only on a worker with this CPU.")
    emit: list[Emit] = Field([], description="More to return: IR after each step, outlines, code.")
    names: Names = Field(Names(), description="File names for messages.")

    def blobs(self) -> set[str]:
        """The digests of the files that it names."""
        files = [value for name, value in self if name in FILE_FIELDS]
        return set(filter(None, map(blob_digest, [*files, *self.external_data.values()])))

    def weights_source(self) -> Path | Mapping[str, Any] | None:
        if isinstance(self.weights, str):
            raise InputError.at("request", "only a server has blobs\ngive `weights` as a `Path`")
        return self.weights


class TransformRequest(ProgramRequest):
    """Applies a strategy, and runs nothing."""

    strategy: StrategySource | None = Field(
        None, description="YAML text, the same as an object, or a library name. Default: `auto`."
    )
    flags: list[str] | None = Field(
        None, description="Option strings of `-test-linalg-codegen-strategy`, for a strategy."
    )

    @model_validator(mode="after")
    def _check_one_strategy(self) -> Self:
        if self.flags and self.strategy is not None:
            raise ValueError("give `strategy` or `flags`, not both")
        return self


class RunRequest(ProgramRequest):
    """The fields of every request that runs the program."""

    inputs: dict[Annotated[int, Field(ge=0)], InputSpec] = Field(
        {}, description="By argument position. Default: seeded random."
    )
    data: DataFile | None = Field(
        None, description="An `.npz` file of arguments, by name or by position."
    )
    verify: bool = Field(True, description="`false` takes the kernel on trust.")
    benchmark: Annotated[
        BenchmarkOptions | None,
        BeforeValidator(_read_benchmark, json_schema_input_type=BenchmarkOptions | bool | None),
    ] = Field(BenchmarkOptions(), description="`false` only verifies.")
    expect: Expect | None = None


class CompileRequest(RunRequest, TransformRequest):
    """Transforms, compiles, verifies and benchmarks."""


class CompareRequest(RunRequest):
    """Times one program under several strategies, in turns."""

    strategies: dict[Label, StrategySource] = Field(
        min_length=1, max_length=MOST_STRATEGIES, description="By name."
    )
    strategy_params: dict[Label, Parameters] = Field(
        {}, description="By a strategy's name: values for it alone, on top of `params`."
    )

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.strategy_params.keys() - self.strategies.keys():
            raise ValueError(f"`strategy_params` names `{name}`, which is not in `strategies`")
        return self


class TuneRequest(CompileRequest):
    """Searches the strategy's `search` block, or with none a space around what `auto` picks."""

    budget_s: Positive = Field(60, description="How long to search.")
    sweep: list[Parameters] = Field(
        [], max_length=MOST_SIZES, description="Values on top of `params`. One strategy serves all."
    )


class ValidateRequest(Closed):
    """Checks a strategy without a program."""

    strategy: StrategySource | None = None
    flags: list[str] | None = None
    params: Parameters = Field({})
    target: Label = "host"
    threads: int = Field(1, ge=1, le=MOST_THREADS)


class ConvertRequest(Closed):
    """Writes steps as a transform script, or a script as steps."""

    strategy: StrategySource | None = Field(
        None, description="Steps or a script. Default: the script in `program`, or else `auto`."
    )
    to: Literal["yaml", "transform"] = Field(description="The form to write.")
    program: str | None = Field(None, description="The MLIR text that the strategy is for.")
    params: Parameters = Field({})
    target: Label = "host"
    threads: int = Field(1, ge=1, le=MOST_THREADS)
    names: Names = Field(Names(), description="File names for messages. `ir` is the program.")


def strategy_of(request: TransformRequest | ValidateRequest) -> Strategy:
    flags, threads, target = request.flags, request.threads, named(request.target)
    return load(request.strategy, request.params, flags=flags, threads=threads, target=target)
