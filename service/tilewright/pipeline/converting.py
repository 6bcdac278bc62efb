"""A strategy in its other form: steps as a transform script, or a script as steps."""

import functools

from tilewright import frontends, pipeline, strategy, targets
from tilewright.errors import InputError
from tilewright.ir.entry import uncalled_functions
from tilewright.protocol import CompileRequest, ConvertRequest, ConvertResult, build_request
from tilewright.schedule.conversion import Converted, Setting, to_script, to_steps
from tilewright.schedule.scripts import parse_script
from tilewright.strategy import Strategy, scripts
from tilewright.strategy.steps import Script
from tilewright.strategy.values import Parameters


def convert(request: ConvertRequest) -> ConvertResult:
    target, threads = targets.named(request.target), request.threads
    given = strategy.load(request.strategy, request.params, threads=threads, target=target)
    used, setting = given.used_params, None
    if request.program is not None:
        ops = given.ops_as_written
        program = frontends.load(
            request.program, None, given.params, ops=ops, target=target, needs_data=False
        )
        used |= program.used_params
        verify = functools.partial(_verify, request, program, given.params)
        setting = Setting(program.module, target, threads, verify)
        if program.script and request.strategy is None:
            given = scripts.from_program(given, program.script)
    strategy.check_params_used(request.params, used)
    converted = _convert(given, request.to, setting)
    return ConvertResult(strategy=converted.text, remarks=converted.remarks)


def _convert(given: Strategy, to: str, setting: Setting | None) -> Converted:
    found = [step for step in given.steps if isinstance(step, Script)]
    if not found:
        return to_script(given, setting) if to == "transform" else Converted(given.to_yaml(), [])
    if given.steps[1:] or given.lowering:
        message = "a script is converted only by itself\ngive the script, or the other steps"
        raise found[0].error(message)
    if to == "yaml":
        return to_steps(found[0], setting)
    parse_script(found[0])
    return Converted(found[0].text, [])


def _verify(
    request: ConvertRequest, program: frontends.Program, params: Parameters, script: str
) -> list[str]:
    """MLIR checks less than the steps do. What a script computes depends on no target."""
    bound = {name: value for name, value in params.items() if name in program.used_params}
    fields = {"ir": request.program, "strategy": script, "params": bound, "benchmark": False}
    try:
        for entry in uncalled_functions(program.module):
            pipeline.compile(build_request(CompileRequest, entry=entry, **fields))
    except scripts.ChangedResultError:
        raise
    except InputError as error:
        reason = error.diagnostics[0].message.partition("\n")[0]
        return [f"the script is not verified, which `compile` can do: {reason}"]
    return []
