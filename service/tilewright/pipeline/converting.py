"""A strategy in its other form: steps as a transform script, or a script as steps."""

from tilewright import frontends, strategy, targets
from tilewright.errors import InputError
from tilewright.protocol import ConvertRequest, ConvertResult
from tilewright.schedule.conversion import Converted, Setting, to_script, to_steps
from tilewright.schedule.scripts import parse_script
from tilewright.strategy import Strategy, scripts
from tilewright.strategy.steps import Script


def convert(request: ConvertRequest) -> ConvertResult:
    target, threads = targets.named(request.target), request.threads
    given = strategy.load(request.strategy, request.params, threads=threads, target=target)
    used, setting = given.used_params, None
    if request.program is not None:
        ops = given.ops_as_written
        program = frontends.load(request.program, None, given.params, ops=ops, target=target)
        used |= program.used_params
        setting = Setting(program.module, target, threads)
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
        raise InputError.at("strategy", message, *found[0].position())
    if to == "yaml":
        return to_steps(found[0], setting)
    parse_script(found[0])
    return Converted(found[0].text, [])
