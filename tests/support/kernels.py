"""Kernels straight from MLIR text, without the reader or a strategy."""

import itertools
import re

import pytest
from iree.compiler import ir

from tests.support import cpus, oracle
from tilewright import runtime
from tilewright.errors import InputError
from tilewright.ir.context import new_context


def parse(text):
    return ir.Module.parse(text, new_context())


def kernel_of(text, entry=None, threads=1, cpu="host"):
    return runtime.build(parse(text), entry, threads, target=cpus.target(cpu))


def printed_by(text):
    kernel = kernel_of(text, "main")
    kernel()
    return kernel.take_output()


def assert_prints_as_mlir(text):
    expected = re.sub(r"base@ = 0x\w+", "base@ = 0x0", oracle.run_main(text))
    assert expected
    lines = itertools.zip_longest(printed_by(text).split("\n"), expected.split("\n"))
    for ours, theirs in lines:
        assert ours == theirs, f"{ours!r} is not {theirs!r}"


def assert_faults(text, action, words, mark="// faults"):
    """The action raises an error that has these words, at the line that has the mark."""
    with pytest.raises(InputError) as raised:
        action()
    (diagnostic,) = raised.value.diagnostics
    assert words in diagnostic.message, diagnostic
    assert diagnostic.source == "ir"
    assert text.splitlines()[diagnostic.line - 1].endswith(mark)
