"""What comparing and searching share."""

from collections.abc import Callable

from tilewright import targets
from tilewright.errors import InputError
from tilewright.pipeline.candidates import Candidate
from tilewright.protocol import CompileRequest, Progress, RunRequest

Report = Callable[[Progress], None]


def ignore(_: Progress) -> None:
    """For callers that do not follow the progress."""


def compile_request(request: RunRequest, **changes: object) -> CompileRequest:
    fields = {name: value for name, value in request if name in CompileRequest.model_fields}
    return CompileRequest.model_validate(fields | changes)


def blames_strategy(error: Exception) -> bool:
    """False for a fault that no other strategy would mend."""
    if not isinstance(error, InputError):
        return True
    return any(diagnostic.source == "strategy" for diagnostic in error.diagnostics)


def require_timeable(candidate: Candidate) -> None:
    targets.require_timeable(candidate.transformation.target)
    if candidate.judge.is_main:
        entry = candidate.transformation.entry
        message = f"@{entry} has no arguments or results, so it runs once and is not timed"
        raise InputError.at("request", f"{message}\nchoose the function to time with `entry`")
