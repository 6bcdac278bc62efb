"""Checks the reading: a program must compute what its model does, or its text as written."""

import numpy as np
from iree.compiler import ir

from tilewright.errors import UnverifiedError, VerificationError
from tilewright.frontends.importing import SourceError
from tilewright.frontends.program import Program, SourceCheck, Unexpanded
from tilewright.ir.declared import Interface, as_carried, as_declared
from tilewright.ir.edit import body, symbol_name
from tilewright.ir.entry import find_entry
from tilewright.ir.types import is_memref
from tilewright.protocol import RunRequest
from tilewright.verify import reference
from tilewright.verify.blas_threads import thread_pools
from tilewright.verify.buffers import Buffer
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
    original = Original(program.module, None, 1, program.weights)
    specs = specs_of(request, original.function, program.input_names)
    check_reading(program, Verifier(original, specs))


def check_reading(program: Program, verifier: Verifier) -> str | None:
    """Returns what could not be checked, if anything."""
    function = verifier.original.function
    if program.source_check is not None:
        check_import(verifier.cases.best, program.source_check, Interface.of(function))
    elif program.unexpanded is not None:
        try:
            _check_expansion(verifier.cases.best, program.unexpanded, function)
        except (reference.UnsupportedError, reference.ProgramError) as error:
            return f"it was compared with its form in plain linalg, and not as written: {error}"
    return None


def check_import(case: Case, source_check: SourceCheck, interface: Interface) -> None:
    pairs = zip(case.arguments, interface.parameters, strict=True)
    try:
        outputs = source_check([as_declared(np.array(it), dtype) for it, dtype in pairs])
    except SourceError as error:
        reason = f"the model's own framework cannot run it: {error}"
        raise UnverifiedError.because(reason, "give `data` (`--data`) that it takes") from None
    values = {f"result {n}": as_carried(np.asarray(output)) for n, output in enumerate(outputs)}
    _compare(case, values, "the model was imported wrongly: in its own framework")


def _check_expansion(case: Case, unexpanded: Unexpanded, function: ir.Operation) -> None:
    """The reference runs the ops and the types that the program was written in."""
    parameters, module = list(body(function).arguments), unexpanded.module
    given = zip(case.arguments, parameters, Interface.of(function).parameters, strict=True)
    arguments = [
        as_declared(Buffer(it, value.type, 0).array if is_memref(value) else it, dtype)
        for it, value, dtype in given
    ]
    written = find_entry(module, symbol_name(function))
    with thread_pools().limit(limits=1, user_api="blas"):
        run = reference.evaluate(module, written, arguments, weights=unexpanded.weights)
    values = {f"result {n}": result for n, result in enumerate(run.results)}
    values |= {f"argument {n}": it for n, it in enumerate(arguments) if is_memref(parameters[n])}
    for name, array in values.items():
        values[name], ours = as_carried(np.array(array)), case.expected.observation.values[name]
        if (marks := run.unknowns.of(array)) is not None and values[name].shape == ours.shape:
            is_unknown = marks.reshape(marks.shape + (1,) * (ours.ndim - marks.ndim))
            values[name] = np.where(is_unknown, ours, values[name])
    _compare(case, values, "the program was rewritten wrongly: as it was written")


def _compare(case: Case, theirs: dict[str, Array], verdict: str) -> None:
    values = dict(case.expected.observation.values)
    values |= {name: _without_small_errors(array, values[name]) for name, array in theirs.items()}
    # What is left may still be rounding's doing, as in a quantized model.
    if fault := case.expected.judge(Observation(values), pools=True).fault:
        raise VerificationError(
            f"{verdict}, {fault}\nthis is a bug in Tilewright, not in the request"
        )


def _without_small_errors(theirs: Array, ours: Array) -> Array:
    if theirs.shape != ours.shape or not is_float(ours.dtype):
        return theirs
    sizes = np.abs(ours.astype(np.float64))
    share = max(SHARE_OF_LARGEST, ROUNDINGS * unit_roundoff(ours.dtype))
    allowed = share * np.max(sizes, where=np.isfinite(sizes), initial=0)
    return np.where(distance(theirs, ours) <= allowed, ours, theirs)
