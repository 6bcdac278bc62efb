"""The options that commands share, in groups. Every field of a request has one."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

STRATEGY_HELP = "A YAML file, a transform script or a library name."
RUNNING, SIZES, SERVER = "Running the program", "Several sizes", "Server"

Strategy = Annotated[
    str | None,
    Option("--strategy", "-s", metavar="STRATEGY", help=f"{STRATEGY_HELP} Default: auto."),
]
Flags = Annotated[
    list[str] | None,
    Option(metavar="STRING", help="Options of -test-linalg-codegen-strategy, for a strategy."),
]
Params = Annotated[
    list[str] | None,
    Option("--param", "-p", metavar="NAME=VALUE", help="For $name and ${NAME}. Repeat for more."),
]
Emit = Annotated[
    list[str] | None,
    Option(
        metavar="steps|outline|llvm|asm",
        help="Also print the IR after each step, the loops, LLVM IR, assembly.",
    ),
]
File = Annotated[
    str,
    Argument(metavar="FILE", help="MLIR text or bytecode, ONNX or .pt2; - for standard input."),
]
Weights = Annotated[
    Path | None,
    Option(metavar="FILE", help="A safetensors file with the data of each dense_resource<NAME>."),
]
Target = Annotated[
    str | None, Option(metavar="NAME", help="The CPU that code is made for. Default: host.")
]
Json = Annotated[bool, Option("--json", help="Print the HTTP body, and nothing else.")]


@dataclass(frozen=True)
class Program:
    file: File
    weights: Weights = None
    params: Params = None
    kernel: Annotated[
        str | None, Option(metavar="NAME", help="Work on this kernel of the program alone.")
    ] = None
    entry: Annotated[
        str | None, Option(metavar="NAME", help="The function to run, if there are several.")
    ] = None
    threads: Annotated[int, Option(metavar="N", help="Threads for parallel loops.")] = 1
    target: Target = None


@dataclass(frozen=True)
class Choice:
    strategy: Strategy = None
    flags: Flags = None


@dataclass(frozen=True)
class Checking:
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input",
            metavar="N.KEY=VALUE",
            help="How to make argument N: 0.shape=[37,512], 5.range=[0.5,1.5], 6.value=3.",
            rich_help_panel=RUNNING,
        ),
    ] = None
    data: Annotated[
        Path | None,
        Option(
            metavar="FILE.npz",
            help="Your own arguments, by name or by position.",
            rich_help_panel=RUNNING,
        ),
    ] = None
    verify: Annotated[
        bool,
        Option(
            " /--no-verify",
            help="Take the kernel on trust.",
            show_default=False,
            rich_help_panel=RUNNING,
        ),
    ] = True


@dataclass(frozen=True)
class Run(Checking):
    benchmark: Annotated[
        bool,
        Option(
            " /--no-benchmark", help="Only verify.", show_default=False, rich_help_panel=RUNNING
        ),
    ] = True
    seconds: Annotated[
        float | None,
        Option(metavar="S", help="How long to time. Default: 0.5.", rich_help_panel=RUNNING),
    ] = None
    expect: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE",
            help="Exit with 1 unless it holds: min_gflops=50, max_seconds=0.01, "
            "min_peak_fraction=0.8, min_speedup.numpy=0.9.",
            rich_help_panel=RUNNING,
        ),
    ] = None


@dataclass(frozen=True)
class Sweeping:
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=A,B,C",
            help="For each of these values of a parameter. Repeat for all combinations.",
            rich_help_panel=SIZES,
        ),
    ] = None
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Save the table.", rich_help_panel=SIZES)
    ] = None
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save a plot: .svg, .png or .pdf.", rich_help_panel=SIZES),
    ] = None

    def __bool__(self) -> bool:
        return bool(self.sweep or self.csv or self.plot)


@dataclass(frozen=True)
class Where:
    server: Annotated[
        str | None,
        Option(
            metavar="URL", help="Send the work there. Default: locally.", rich_help_panel=SERVER
        ),
    ] = None
    api_key: Annotated[
        str | None,
        Option(
            metavar="KEY",
            envvar="TILEWRIGHT_API_KEY",
            help="For a server that asks for one.",
            rich_help_panel=SERVER,
        ),
    ] = None
    cpu: Annotated[
        str | None,
        Option(metavar="NAME", help="Run only on a worker with this CPU.", rich_help_panel=SERVER),
    ] = None


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Shows Typer each parameter that is one of the groups above as the options inside it."""
    groups: dict[str, Any] = {}
    options: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            options += inspect.signature(groups[name]).parameters.values()
        else:
            options.append(parameter)

    @functools.wraps(command)
    def gather(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(*(values.pop(it.name) for it in dataclasses.fields(group)))
        return command(**values)

    by_name = [option.replace(kind=option.KEYWORD_ONLY) for option in options]
    gather.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    gather.__annotations__ = {option.name: option.annotation for option in options}
    return gather
