"""Evaluates a program as written, in NumPy. It imports nothing else of Tilewright."""

from collections.abc import Mapping, Sequence

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference import (  # noqa: F401 - each registers its ops
    affine,
    aggregates,
    complex_numbers,
    control,
    floats,
    indexing,
    integers,
    memrefs,
    shapes,
    stablehlo,
    structured,
    tensors,
    winograd,
)
from tilewright.verify.reference.failures import ProgramError, TooSlowError, UnsupportedError
from tilewright.verify.reference.interpreter import Evaluation, Interpreter, Sample, Work
from tilewright.verify.reference.reading import Array
from tilewright.verify.reference.rounding import Rounding
from tilewright.verify.reference.unknowns import NOT_SAMPLED, Cause

__all__ = [
    "NOT_SAMPLED",
    "Array",
    "Cause",
    "Evaluation",
    "ProgramError",
    "Sample",
    "TooSlowError",
    "UnsupportedError",
    "Work",
    "evaluate",
]
EVERYTHING = Sample()


def evaluate(
    module: ir.Module,
    function: ir.Operation,
    arguments: Sequence[Array],
    variant: int | None = None,
    sample: Sample = EVERYTHING,
    weights: Mapping[str, Array] | None = None,
    *,
    in_tiles: bool = False,
) -> Evaluation:
    """Runs `function`; memref arguments change in place.

    In a numbered `variant`, each rounding errs at random by as much as a correct kernel's might.
    """
    interpreter = Interpreter(module, Rounding(variant, in_tiles=in_tiles), sample, weights or {})
    with module.context, np.errstate(all="ignore"):
        try:
            results = interpreter.call(function, arguments)
        except RecursionError:
            raise UnsupportedError("its calls nest too deeply") from None
    return Evaluation(results, interpreter.printed, interpreter.work, interpreter.unknowns)
