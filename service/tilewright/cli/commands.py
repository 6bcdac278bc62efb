"""What the commands do, but for `export`, `tune` and `check`."""

from collections.abc import Sequence
from pathlib import Path

from tilewright import protocol, strategy
from tilewright.cli import fields, outputs, programs, summary, terminal
from tilewright.cli.failures import CommandError
from tilewright.cli.options import Checking, Choice, Program, Run, Sweeping, Where
from tilewright.cli.outputs import Output
from tilewright.cli.progress import ProgressDisplay
from tilewright.cli.running import result_of, send
from tilewright.cli.status import Status
from tilewright.cli.sweep import Sweep, rows_of, status_of_rivals
from tilewright.errors import InputError
from tilewright.jobs.kinds import RunOnceRequest
from tilewright.protocol import build_request
from tilewright.protocol.files import MADE_BY_RUN, is_binary_program
from tilewright.targets import GPUS
from tilewright.user_files import read_file

Emit = list[str] | None


def transform(program: Program, choice: Choice, where: Where, emit: Emit, as_json: bool) -> Status:
    given = fields.program_fields(program, choice)
    request = build_request(protocol.TransformRequest, **given, emit=emit, cpu=where.cpu)
    result = result_of("transform", request, send("transform", request, where), as_json)
    if not as_json:
        summary.print_emitted(result, stderr=True)
        terminal.tell(summary.remarks(result))
        terminal.write(result.ir)
    return Status.OK


def compile(
    program: Program,
    choice: Choice,
    run: Run,
    sweeping: Sweeping,
    where: Where,
    show: Sequence[str],
    emit: Emit,
    as_json: bool,
) -> Status:
    def print_shown(result: protocol.CompileResult) -> None:
        if "strategy" in show:
            summary.print_section("the strategy as it ran", result.strategy)
        if "ir" in show:
            summary.print_section("the transformed IR", result.ir)
        if sweeping:
            summary.print_emitted(result)

    given = fields.program_fields(program, choice) | fields.run_fields(run)
    given |= {"emit": emit, "cpu": where.cpu}
    if sweeping:
        sweep = Sweep(sweeping, program.params, fields.input_files(program, choice, run))
        return sweep.run("compile", given, where, as_json, print_shown)
    request = build_request(protocol.CompileRequest, **given)
    result = result_of("compile", request, send("compile", request, where), as_json)
    if not as_json:
        print_shown(result)
        summary.print_compiled(result)
    return status_of(result)


def compare(
    program: Program,
    strategies: list[str],
    run: Run,
    sweeping: Sweeping,
    where: Where,
    emit: Emit,
    as_json: bool,
) -> Status:
    given = fields.program_fields(program, Choice()) | fields.run_fields(run)
    given |= fields.rival_fields(strategies) | {"emit": emit, "cpu": where.cpu}
    if sweeping:
        inputs = fields.input_files(program, Choice(), run)
        sources = (fields.with_own_params(it)[0] for it in strategies)
        inputs += [path for source in sources for path in fields.strategy_files(source)]
        sweep = Sweep(sweeping, program.params, inputs)
        return sweep.run("compare", given, where, as_json, summary.print_emitted_by_row)
    request = build_request(protocol.CompareRequest, **given)
    with ProgressDisplay() as display:
        reply = send("compare", request, where, display.update)
    comparison: protocol.CompareResult = result_of("compare", request, reply, as_json)
    if not as_json:
        summary.print_compared(comparison)
    return status_of_rivals(rows_of({}, comparison, request))


def run(program: Program, choice: Choice, checking: Checking, path: Path) -> Status:
    output = Output(path, "--output", rb"(?s)PK.*%b\Z" % MADE_BY_RUN)
    outputs.check([output], fields.input_files(program, choice, checking))
    given = fields.program_fields(program, choice) | fields.checking_fields(checking)
    request = build_request(RunOnceRequest, **given)
    ran = result_of("run", request, send("run", request, Where()), as_json=False)
    outputs.write({output: ran.arrays})
    terminal.tell(ran.remarks)
    if not output.is_stream:
        if ran.stdout:
            summary.print_section("the program printed", ran.stdout)
        summary.print_verification(ran.verification)
        arrays = ", ".join(f"{name} ({kind})" for name, kind in ran.described.items())
        terminal.say(f"wrote {path}: {arrays or 'no arrays'}")
    return Status.OK


def strategies(name: str | None) -> Status:
    if name is None:
        names = strategy.library.names()
        terminal.print_table((name, strategy.load(name).description or "") for name in names)
    else:
        terminal.write(strategy.library.text(name))
    return Status.OK


def convert(
    source: str | None,
    program: Path | None,
    params: list[str] | None,
    given: fields.Fields,
    where: Where,
    as_json: bool,
) -> Status:
    path = program and programs.file(program)
    if path and is_binary_program(programs.start_of(path), path.name):
        hint = "write it as text first: `tilewright import FILE -o NAME.mlir`"
        raise InputError.at("request", f"{program} is no MLIR text\n{hint}")
    names = {
        "ir": fields.label(str(program or "ir")),
        "strategy": fields.strategy_label(source or ""),
    }
    request = build_request(
        protocol.ConvertRequest,
        strategy=source and fields.strategy_source(source),
        program=path and read_file(path),
        params=fields.assignments("--param", params),
        names=names,
        **given,
    )
    result = result_of("convert", request, send("convert", request, where), as_json)
    if not as_json:
        terminal.tell(result.remarks)
        terminal.write(result.strategy)
    return Status.OK


def targets() -> Status:
    def described(target: protocol.TargetInfo) -> str:
        kind = target.architecture if target.name == target.cpu else target.cpu
        registers = f"{target.vector_registers} registers of {target.lanes} f32"
        described = "NVIDIA GPU" if target.name in GPUS else f"{kind}, {registers}"
        return f"{described}, {'runs here' if target.runs_here else 'emulated here'}"

    terminal.print_table((target.name, described(target)) for target in protocol.known_targets())
    return Status.OK


def validate(
    choice: Choice, where: Where, params: list[str] | None, target: str | None, as_json: bool
) -> Status:
    given = fields.choice_fields(choice) | {"params": fields.assignments("--param", params)}
    request = build_request(protocol.ValidateRequest, target=target, **given)
    try:
        result = result_of("validate", request, send("validate", request, where), as_json)
    except CommandError as error:
        error.names = {"strategy": fields.strategy_label(choice.strategy or "")}
        raise
    if not as_json:
        terminal.write(result.strategy)
    return Status.OK


def status_of(result: protocol.CompileResult) -> Status:
    passed = all(expectation.passed for expectation in result.expectations)
    return Status.OK if passed else Status.EXPECTATION_FAILED
