"""The limit on nesting, checked on the text because MLIR's parser recurses without one."""

import re

import numpy as np

from tilewright.ir.reading.literals import STRING
from tilewright.ir.reading.source import Source
from tilewright.settings import limits

NOT_BRACKETS = re.compile(rf"{STRING}|->|>=|<=")
DEPTH_CHANGE = np.zeros(256, np.int8)
DEPTH_CHANGE[list(b"([{<")] = 1
DEPTH_CHANGE[list(b")]}>")] = -1


def check_nesting(source: Source) -> None:
    code = NOT_BRACKETS.sub(lambda found: " " * (found.end() - found.start()), source.text)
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
