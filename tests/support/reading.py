"""Reads programs, for tests of what is accepted and what is refused."""

import pytest

from tilewright import InputError
from tilewright.frontends.text import read
from tilewright.ir.edit import walk
from tilewright.ir.printing import print_module


def printed(text, params=None, **options):
    return print_module(read(text, params or {}, **options).module)


def fault(text, params=None, **options):
    """The first diagnostic that reading ends with."""
    with pytest.raises(InputError) as caught:
        read(text, params or {}, **options)
    return caught.value.diagnostics[0]


def ops_named(module, name):
    return [op for op in walk(module.operation) if op.name == name]


def function(body, arguments=""):
    """A function whose body starts on line 2."""
    return f"func.func @f({arguments}) {{\n{body}\nreturn\n}}"
