"""Checks a strategy without a program. That needs MLIR, so it too runs in a child."""

from tilewright import strategy
from tilewright.engine.spelling import check_filters
from tilewright.ir.reading import read
from tilewright.models import ValidateRequest, ValidateResult

NO_OPS = "func.func @nothing() { return }"


def validate(request: ValidateRequest) -> ValidateResult:
    loaded = strategy.load(
        request.strategy, request.params, flags=request.flags, threads=request.threads
    )
    module = read(NO_OPS, {}, ops=loaded.ops_as_written, ops_line=loaded.ops_line).module
    with module.context:
        check_filters(loaded, module)
    return ValidateResult(strategy=loaded.to_yaml())
