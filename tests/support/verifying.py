"""Verifies the kernel of one text against another text, to see what is caught and what is not."""

from tilewright import runtime
from tilewright.frontends.text import read
from tilewright.verify.original import Original
from tilewright.verify.verifier import Verifier


def verifier_of(text, specs=None, **params):
    return Verifier(Original(read(text, params).module, None, 1), specs or {})


def verify(verifier, text, **params):
    module = read(text, params).module
    return verifier.verify(module, runtime.build(module, "f"))[0]
