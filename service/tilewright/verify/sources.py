"""Checks an import: the program must compute what the model does in its own framework."""

import numpy as np

from tilewright.errors import UnverifiedError, VerificationError
from tilewright.frontends.importing import SourceError
from tilewright.frontends.program import Program, SourceCheck
from tilewright.protocol import RunRequest
from tilewright.verify.cases import Case
from tilewright.verify.given import specs_of
from tilewright.verify.observation import Observation
from tilewright.verify.original import Original
from tilewright.verify.reference import Array
from tilewright.verify.reference.rounding import is_float, unit_roundoff
from tilewright.verify.tolerance import distance
from tilewright.verify.verifier import Verifier

# A framework's `exp`, `erf` and the like are accurate relative to their range, and not to each
# value. So an element may be off by this share of the largest, or by so many of its roundings.
SHARE_OF_LARGEST = 1e-4
ROUNDINGS = 4


def check_program(program: Program, request: RunRequest) -> None:
    """For a model that is converted in one place and compiled in another."""
    if program.source_check is not None:
        original = Original(program.module, None, 1, program.weights)
        specs = specs_of(request, original.function, program.input_names)
        check_import(Verifier(original, specs).cases.best, program.source_check)


def check_import(case: Case, source_check: SourceCheck) -> None:
    try:
        outputs = source_check([np.array(argument) for argument in case.arguments])
    except SourceError as error:
        reason = f"the model's own framework cannot run it: {error}"
        raise UnverifiedError.because(reason, "give inputs that it takes (`--data`)") from None
    values = dict(case.expected.observation.values)
    for number, output in enumerate(outputs):
        name = f"result {number}"
        values[name] = _without_small_errors(output, values[name])
    # What is left may still be rounding's doing, as in a quantized model.
    if fault := case.expected.judge(Observation(values)).fault:
        raise VerificationError(
            f"the model was imported wrongly: in its own framework, {fault}\n"
            "this is a bug in Tilewright, not in the request"
        )


def _without_small_errors(theirs: Array, ours: Array) -> Array:
    if theirs.shape != ours.shape or not is_float(ours.dtype):
        return theirs
    sizes = np.abs(ours.astype(np.float64))
    share = max(SHARE_OF_LARGEST, ROUNDINGS * unit_roundoff(ours.dtype))
    allowed = share * np.max(sizes, where=np.isfinite(sizes), initial=0)
    return np.where(distance(theirs, ours) <= allowed, ours, theirs)
