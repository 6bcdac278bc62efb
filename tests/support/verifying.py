"""Verifies the kernel of one text against another text, to see what is caught and what is not."""

from tilewright import backend
from tilewright.ir.reading import read
from tilewright.measure.original import Original
from tilewright.measure.verification import Verifier


def verifier_of(text, specs=None, **params):
    return Verifier(Original(read(text, params).module, None, 1), specs or {})


def verify(verifier, text, **params):
    module = read(text, params).module
    return verifier.verify(module, backend.build(module, "f"))[0]
