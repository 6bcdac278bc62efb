"""Evaluates a program as written, in NumPy. Shares no code with the steps or the back end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from tilewright.measure.reference import (  # noqa: F401 - each registers its ops
    affine,
    aggregates,
    control,
    floats,
    integers,
    memrefs,
    shapes,
    structured,
    tensors,
)
from tilewright.measure.reference.interpreter import (
    Interpreter,
    UnsupportedError,
    Work,
)
from tilewright.measure.reference.rounding import Array, Rounding

__all__ = ["Array", "Evaluation", "UnsupportedError", "Work", "evaluate"]


@dataclass(frozen=True)
class Evaluation:
    results: list[Array]
    # Numbers as arrays, and text.
    printed: list[Array | str]
    work: Work


def evaluate(
    module: ir.Module,
    function: ir.Operation,
    arguments: Sequence[Array],
    noise: np.random.Generator | None = None,
) -> Evaluation:
    """Runs `function`; memref arguments change in place. A program that faults is an InputError.

    With `noise`, each rounding errs at random by as much as a correct kernel's might.
    """
    interpreter = Interpreter(module, Rounding(noise))
    with module.context, np.errstate(all="ignore"):
        try:
            results = interpreter.call(function, arguments)
        except RecursionError:
            raise UnsupportedError("its calls nest too deeply") from None
    return Evaluation(list(map(np.asarray, results)), interpreter.printed, interpreter.work)
