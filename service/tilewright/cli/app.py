"""The commands and their help. Each imports its work when it runs, so `--help` answers at once."""

import functools
import gc
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tilewright.cli.options import (
    STRATEGY_HELP,
    Checking,
    Choice,
    Emit,
    File,
    Json,
    Params,
    Program,
    Run,
    Sweeping,
    Target,
    Weights,
    Where,
    with_groups,
)
from tilewright.cli.status import Status
from tilewright.errors import InputError

app = typer.Typer(
    help="Applies a YAML strategy to MLIR linalg, then verifies and benchmarks the kernel.",
    epilog="Exit status: 0; 1, an expectation failed; 2, bad input; 3, anything else.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Shown(StrEnum):
    IR = "ir"
    STRATEGY = "strategy"


class Form(StrEnum):
    YAML = "yaml"
    TRANSFORM = "transform"


class CacheAction(StrEnum):
    INFO = "info"
    CLEAR = "clear"
    EXPORT = "export"
    IMPORT = "import"


def command(
    name: str, panel: str, *, settings_first: bool = True
) -> Callable[[Callable[..., Status]], None]:
    def register(function: Callable[..., Status]) -> None:
        @functools.wraps(function)
        def run_and_exit(**values: Any) -> None:
            from tilewright.cli.failures import guarded

            as_json = values.get("as_json", False)
            work = functools.partial(function, **values)
            raise typer.Exit(guarded(work, as_json, settings_first))

        app.command(name, rich_help_panel=panel)(with_groups(run_and_exit))

    return register


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tilewright {version('tilewright')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@command("transform", "Programs")
def _transform(
    program: Program, choice: Choice, where: Where, emit: Emit = None, as_json: Json = False
) -> Status:
    """Print the transformed IR, and run nothing.

    Only the IR goes to standard output, so it pipes into mlir-opt.
    """
    from tilewright.cli import commands

    return commands.transform(program, choice, where, emit, as_json)


@command("outline", "Programs")
def _outline(
    program: Program,
    choice: Choice,
    where: Where,
    after: Annotated[
        int | None, Option(metavar="N", min=0, help="After step N. 0: before the first.")
    ] = None,
    as_json: Json = False,
) -> Status:
    """Print the loops and the named ops that a strategy makes, and run nothing."""
    from tilewright.cli.outline import outline

    return outline(program, choice, where, after, as_json)


@command("compile", "Programs")
def _compile(
    program: Program,
    choice: Choice,
    run: Run,
    sweeping: Sweeping,
    where: Where,
    show: Annotated[
        list[Shown] | None,
        Option(
            metavar="ir|strategy", help="Also print the transformed IR, the strategy as it ran."
        ),
    ] = None,
    emit: Emit = None,
    as_json: Json = False,
) -> Status:
    """Transform, compile, verify and benchmark."""
    from tilewright.cli import commands

    return commands.compile(program, choice, run, sweeping, where, show or [], emit, as_json)


@command("compare", "Programs")
def _compare(
    program: Program,
    strategies: Annotated[
        list[str],
        Option(
            "--strategy",
            "-s",
            metavar="STRATEGY",
            help=f"{STRATEGY_HELP} Repeat for each. gemm:mr=4,nr=16 gives it its own parameters.",
        ),
    ],
    run: Run,
    sweeping: Sweeping,
    where: Where,
    emit: Emit = None,
    as_json: Json = False,
) -> Status:
    """Time one program under several strategies, in turns."""
    from tilewright.cli import commands

    return commands.compare(program, strategies, run, sweeping, where, emit, as_json)


@command("tune", "Programs")
def _tune(
    program: Program,
    choice: Choice,
    run: Run,
    sweeping: Sweeping,
    where: Where,
    budget: Annotated[float, Option(metavar="S", help="How many seconds to search.")] = 60,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="For the best strategy. Default: print it."),
    ] = None,
    emit: Emit = None,
    as_json: Json = False,
) -> Status:
    """Search for the fastest strategy.

    Tries the strategy's `search` block, or with none a space around what auto picks.
    Ctrl-C keeps the best so far.
    """
    from tilewright.cli.tune import tune

    return tune(program, choice, run, sweeping, where, budget, output, emit, as_json)


@command("check", "Programs", settings_first=False)
def _check(
    suite: Annotated[Path, Argument(metavar="SUITE", help="A YAML file of cases.")],
    where: Where,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a summary.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the outcomes as JSON.")] = False,
) -> Status:
    """Verify and time a suite of programs, as a gate in CI."""
    from tilewright.cli.check import check

    return check(suite, where, junit, markdown, as_json)


@command("export", "Programs")
def _export(
    program: Program,
    choice: Choice,
    checking: Checking,
    output: Annotated[
        Path, Option("--output", "-o", metavar="NAME", help="Writes NAME.o and NAME.h.")
    ],
    shared: Annotated[bool, Option("--shared", help="Also writes libNAME.so.")] = False,
    weights_file: Annotated[
        bool, Option("--weights-file", help="Keeps the weights apart, in NAME.weights.")
    ] = False,
    also_target: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A further x86 target. The CPU picks the newest that it runs."),
    ] = None,
) -> Status:
    """Write the kernel as a verified object file and a C header."""
    from tilewright.cli.export import export

    return export(
        program,
        choice,
        checking,
        output,
        also_target or [],
        shared=shared,
        weights_apart=weights_file,
    )


@command("run", "Programs")
def _run(
    program: Program,
    choice: Choice,
    checking: Checking,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.npz", help="For the results.")],
) -> Status:
    """Compile and verify a program, and run it once on the arrays of --data."""
    from tilewright.cli import commands

    return commands.run(program, choice, checking, output)


@command("import", "Programs")
def _import(
    file: File,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="NAME.mlir", help="NAME.safetensors goes beside it."),
    ],
    weights: Weights = None,
    params: Params = None,
) -> Status:
    """Write a model as plain linalg, and its weights as a safetensors file."""
    from tilewright.cli.importing import import_model

    return import_model(file, weights, params, output)


@command("strategies", "Strategies")
def _strategies(
    where: Where,
    name: Annotated[
        str | None, Argument(metavar="NAME|convert", help="The one to print, or `convert`.")
    ] = None,
    file: Annotated[str | None, Argument(help=f"To convert. {STRATEGY_HELP}")] = None,
    to: Annotated[Form | None, Option(help="The form to convert to.")] = None,
    program: Annotated[
        Path | None, Option(metavar="FILE", help="The MLIR text that the strategy is for.")
    ] = None,
    params: Params = None,
    threads: Annotated[int, Option(metavar="N", help="Threads for parallel loops.")] = 1,
    target: Target = None,
    as_json: Json = False,
) -> Status:
    """List the library's strategies, print one, or convert steps to a transform script and back."""
    from tilewright.cli import commands

    if name != "convert":
        if file or to or program or params or target or as_json or threads != 1:
            usage = "write `tilewright strategies convert FILE --to yaml|transform`"
            raise InputError.at("request", f"only `convert` takes a file and options\n{usage}")
        return commands.strategies(name)
    if to is None or not (file or program):
        missing = "`--to yaml` or `--to transform`" if to is None else "a strategy or a script"
        raise InputError.at("request", f"`strategies convert` needs {missing}")
    given = {"to": to.value, "threads": threads, "target": target}
    return commands.convert(file, program, params, given, where, as_json)


@command("targets", "Strategies")
def _targets() -> Status:
    """List the CPUs that code can be made for, and say which can run here."""
    from tilewright.cli import commands

    return commands.targets()


@command("validate", "Strategies")
def _validate(
    choice: Choice,
    where: Where,
    params: Params = None,
    target: Target = None,
    as_json: Json = False,
) -> Status:
    """Check a strategy without a program, and print it as it was understood."""
    from tilewright.cli import commands

    return commands.validate(choice, where, params, target, as_json)


@command("cache", "Service")
def _cache(
    action: Annotated[CacheAction, Argument(metavar="info|clear|export|import")],
    file: Annotated[Path | None, Argument(help="Of tuned steps, to export or import.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the facts of `info` as JSON.")] = False,
) -> Status:
    """Show or empty the cache of compiled kernels, or share what `tune` has remembered."""
    from tilewright.cli import cache

    takes_a_file = action in (CacheAction.EXPORT, CacheAction.IMPORT)
    if takes_a_file != (file is not None):
        wanted = "needs a file" if takes_a_file else "takes no file"
        raise InputError.at("request", f"`cache {action}` {wanted}")
    if file is None:
        return cache.info(as_json) if action == CacheAction.INFO else cache.clear()
    return cache.export(file) if action == CacheAction.EXPORT else cache.import_(file)


@command("serve", "Service")
def _serve(
    host: Annotated[str, Option(help="Any but loopback needs TILEWRIGHT_API_KEYS.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
) -> Status:
    """Serve the HTTP API and the playground."""
    gc.disable()  # Until it has started. Imports leave no garbage, and the search slows them.
    from tilewright.api import server

    server.run_until_stopped(host, port)
    return Status.OK


@command("worker", "Service")
def _worker() -> Status:
    """Take jobs from the queue at TILEWRIGHT_DATABASE_URL."""
    gc.disable()  # As for `serve`.
    from tilewright.jobs import worker

    worker.run_until_stopped()
    return Status.OK
