"""Checks a strategy without a program. That needs MLIR, so it too runs in a child."""

from tilewright.frontends.text import read
from tilewright.protocol import ValidateRequest, ValidateResult
from tilewright.protocol.requests import strategy_of
from tilewright.schedule.engine.hopeless_filters import check_filters
from tilewright.schedule.scripts import parse_script
from tilewright.strategy.steps import Script

NO_OPS = "func.func @nothing() { return }"


def validate(request: ValidateRequest) -> ValidateResult:
    loaded = strategy_of(request)
    module = read(NO_OPS, {}, ops=loaded.ops_as_written, ops_line=loaded.ops_line).module
    with module.context:
        check_filters(loaded, module)
    for step in loaded.steps:
        if isinstance(step, Script):
            parse_script(step)
    return ValidateResult(strategy=loaded.to_yaml())
