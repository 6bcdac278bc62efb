"""Limits on nesting, checked on the text because MLIR's parser recurses without any."""

import re

import numpy as np
from numpy.typing import NDArray

from tilewright.errors import LimitError
from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.source import Source
from tilewright.settings import limits

NOT_BRACKETS = re.compile("->|>=|<=")
DEPTH_CHANGE = np.zeros(256, np.int8)
DEPTH_CHANGE[list(b"([{<")] = 1
DEPTH_CHANGE[list(b")]}>")] = -1
# Each operator of an affine expression is one level of recursion.
MAX_OPERATORS = 200
OPERATOR_OR_END = re.compile(r"([+*]|-(?!>)|\b(?:floordiv|ceildiv|mod)\b)|[,:=]")
DIVISOR_BELOW_ONE = re.compile(r"\b(?:floordiv|ceildiv|mod)\s+(?:0+\b|-\s*\d)")
# A definition ends at the next one, or where values and symbols begin.
ALIAS_DEFINITION = re.compile(r"([#!][\w.$-]++)\s*=((?:(?![#!][\w.$-]++\s*=)[^%@])*+)")
ALIAS = re.compile(r"[#!][\w.$-]+")


def _depths(code: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The offset of each bracket, and the depth after it."""
    characters = np.frombuffer(NOT_BRACKETS.sub("  ", code).encode("ascii", "replace"), np.uint8)
    changes = DEPTH_CHANGE[characters]
    brackets = np.flatnonzero(changes)
    return brackets, np.cumsum(changes[brackets])


def check_nesting(source: Source) -> None:
    """In code whose strings are hidden."""
    brackets, depths = _depths(source.text)
    too_deep = brackets[depths > limits().max_nesting]
    if too_deep.size:
        raise source.error(
            int(too_deep[0]),
            f"brackets nest deeper than {limits().describe('max_nesting')}\n"
            "move the inner part into a function of its own",
            LimitError,
        )


def check_aliases(source: Source) -> None:
    """An alias stands for its whole definition, which MLIR prints and compares by recursion."""
    depths: dict[str, int] = {}
    sizes: dict[str, int] = {}
    for found in ALIAS_DEFINITION.finditer(source.text):
        name, used = found[1], [alias for alias in ALIAS.findall(found[2]) if alias in sizes]
        inner = max((depths[alias] for alias in used), default=0)
        depths[name] = int(_depths(found[2])[1].max(initial=0)) + inner
        sizes[name] = len(found[2]) + sum(sizes[alias] for alias in used)
        for amount, limit, fault in (
            (depths[name], "max_nesting", "nests deeper"),
            (sizes[name], "max_body_bytes", "has more bytes"),
        ):
            if used and amount > getattr(limits(), limit):
                message = f"written out, `{name}` {fault} than {limits().describe(limit)}"
                raise source.error(
                    found.start(), f"{message}\nbuild it from fewer aliases", LimitError
                )


def check_snippet(text: str) -> None:
    """For a type or an attribute that is written outside a program."""
    source = Source(text)
    Literals(source)
    check_nesting(source)
    check_expressions(source)


def check_expressions(source: Source) -> None:
    """In code whose literals are hidden. MLIR's rewrites divide by any affine divisor."""
    if found := DIVISOR_BELOW_ONE.search(source.text):
        message = "the divisor is not positive\ndivide by a positive number"
        raise source.error(found.start(), message)
    count = 0
    for token in OPERATOR_OR_END.finditer(source.text):
        count = count + 1 if token[1] else 0
        if count > MAX_OPERATORS:
            message = f"this expression has more operators than the limit of {MAX_OPERATORS}"
            raise source.error(token.start(), f"{message}\nsplit it into several")
