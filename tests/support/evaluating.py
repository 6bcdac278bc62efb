"""Runs the NumPy reference on a text."""

import numpy as np

from tilewright.ir.entry import find_entry
from tilewright.ir.reading import read
from tilewright.measure import reference


def evaluate(text, *arguments, params=None, noise=None):
    module = read(text, params or {}).module
    arrays = [np.asarray(argument) for argument in arguments]
    return reference.evaluate(module, find_entry(module, None), arrays, noise)


def numbers(*shape, dtype=np.float32):
    """Small whole numbers of both signs, on which float arithmetic is exact."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)
