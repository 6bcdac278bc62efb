"""Limits on nesting, checked on the text because MLIR's parser recurses without any."""

import re

import numpy as np

from tilewright.ir.reading.source import Source
from tilewright.settings import limits

NOT_BRACKETS = re.compile("->|>=|<=")
DEPTH_CHANGE = np.zeros(256, np.int8)
DEPTH_CHANGE[list(b"([{<")] = 1
DEPTH_CHANGE[list(b")]}>")] = -1
# Each operator of an affine expression is one level of recursion.
MAX_OPERATORS = 200
OPERATOR_OR_END = re.compile(r"([+*]|-(?!>)|\b(?:floordiv|ceildiv|mod)\b)|[,:=]")


def check_nesting(source: Source) -> None:
    """In code whose strings are hidden."""
    code = NOT_BRACKETS.sub("  ", source.text)
    characters = np.frombuffer(code.encode("ascii", "replace"), np.uint8)
    changes = DEPTH_CHANGE[characters]
    brackets = np.flatnonzero(changes)
    too_deep = brackets[np.cumsum(changes[brackets]) > limits().max_nesting]
    if too_deep.size:
        raise source.error(
            int(too_deep[0]),
            f"brackets nest deeper than {limits().describe('max_nesting')}\n"
            "move the inner part into a function of its own",
        )


def check_expression_lengths(source: Source) -> None:
    """In code whose literals are hidden."""
    count = 0
    for token in OPERATOR_OR_END.finditer(source.text):
        count = count + 1 if token[1] else 0
        if count > MAX_OPERATORS:
            message = f"this expression has more operators than the limit of {MAX_OPERATORS}"
            raise source.error(token.start(), f"{message}\nsplit it into several")
