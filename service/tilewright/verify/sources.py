"""Checks an import: the program must compute what the model does in its own framework."""

import numpy as np

from tilewright.errors import UnverifiedError, VerificationError
from tilewright.frontends.importing import SourceError
from tilewright.frontends.program import SourceCheck
from tilewright.verify.cases import Case
from tilewright.verify.observation import Observation
from tilewright.verify.reference import Array
from tilewright.verify.reference.rounding import is_float, unit_roundoff
from tilewright.verify.tolerance import distance

# A framework's `exp`, `erf` and the like are accurate relative to their range, and not to each
# value. So an element may be off by this share of the largest, or by so many of its roundings.
SHARE_OF_LARGEST = 1e-4
ROUNDINGS = 4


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
