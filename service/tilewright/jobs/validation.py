"""Checks a strategy without a program. Op definitions need MLIR, so this too runs in a child."""

from tilewright import strategy
from tilewright.ir.reading import read
from tilewright.models import ValidateRequest, ValidateResult


def validate(request: ValidateRequest) -> ValidateResult:
    loaded = strategy.load(
        request.strategy, request.params, flags=request.flags, threads=request.threads
    )
    if loaded.ops:
        read("module {}", loaded.params, ops=loaded.ops_as_written, ops_line=loaded.ops_line)
    return ValidateResult(strategy=loaded.to_yaml())
