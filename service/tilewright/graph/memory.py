"""Places the tensors that pass between calls in one arena."""

import bisect
from collections import defaultdict
from collections.abc import Container, Sequence

from tilewright.graph.plan import Call, Tensor

ALIGNMENT = 64


def plan_arena(calls: Sequence[Call], results: Container[Tensor]) -> tuple[dict[Tensor, int], int]:
    """Each tensor's offset, and the arena's size. Memory is taken again as soon as it is free."""
    last_use = {tensor: n for n, call in enumerate(calls) for tensor in call.outputs + call.inputs}
    ending: dict[int, list[tuple[int, int]]] = defaultdict(list)
    # The start and end of each tensor that is alive, in order.
    taken: list[tuple[int, int]] = []
    offsets: dict[Tensor, int] = {}
    size = 0
    for number, call in enumerate(calls):
        for tensor in (each for each in call.outputs if each not in results):
            length = -(-tensor.byte_count // ALIGNMENT) * ALIGNMENT
            offsets[tensor] = start = _tightest_gap(taken, length)
            bisect.insort(taken, (start, start + length))
            ending[last_use[tensor]].append((start, start + length))
            size = max(size, start + length)
        for span in ending.pop(number, ()):
            taken.remove(span)
    return offsets, size


def _tightest_gap(taken: list[tuple[int, int]], length: int) -> int:
    ends = [0, *(end for _, end in taken)]
    gaps = [(start - end, end) for end, (start, _) in zip(ends, taken, strict=False)]
    return min((gap for gap in gaps if gap[0] >= length), default=(0, ends[-1]))[1]
