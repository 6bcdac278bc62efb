"""Runs the NumPy reference on a text."""

import numpy as np

from tilewright.frontends.text import read
from tilewright.ir.constants import NO_WEIGHTS
from tilewright.ir.entry import find_entry
from tilewright.ir.tags import error_at
from tilewright.verify import reference


def evaluate(text, *arguments, params=None, variant=None, weights=NO_WEIGHTS):
    module = read(text, params or {}, weights=weights).module
    arrays = [np.asarray(argument) for argument in arguments]
    try:
        return reference.evaluate(
            module, find_entry(module, None), arrays, variant, weights=weights
        )
    except reference.ProgramError as fault:
        raise error_at(fault.op, str(fault)) from None


def numbers(*shape, dtype=np.float32):
    """Small whole numbers of both signs, on which float arithmetic is exact."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)
