"""A strategy that fits any program."""

import re

from tilewright import Strategy
from tilewright.ir.structured import is_structured, structured
from tilewright.strategy.steps import Bufferize, Decompose, Tile, Vectorize


def tile_and_vectorize(lanes):
    """Every op, in tiles of `lanes` along its last parallel loop, and of 2 along one more."""

    def sizes(op):
        view = structured(op)
        loops = [
            *view.parallel_loops[::-1][:1],
            *view.reduction_loops[-1:],
            *view.parallel_loops[:1],
        ]
        chosen = dict(zip(dict.fromkeys(loops), (lanes, 2), strict=False))
        return [chosen.get(loop, 1) for loop in view.loops]

    return Strategy(
        steps=[
            Decompose(match=["linalg.softmax", "linalg.pack", "linalg.unpack"], optional=True),
            Bufferize(match=is_structured),
            Tile(match=is_structured, sizes=sizes),
            Vectorize(),
        ]
    )


def assert_all_vectorized(result):
    assert not re.search(r'(?<!")linalg\.', result.ir)
    assert "vector.transfer_write" in result.ir
