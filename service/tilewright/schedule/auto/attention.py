"""Attention in tiles of rows, whose scores never leave the cache."""

from collections import defaultdict
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.ops.attention import Attention, attention_around
from tilewright.ir.types import element_bytes
from tilewright.schedule.auto.product import share
from tilewright.schedule.auto.scope import Scope
from tilewright.schedule.steps.online_softmax import needs_whole_rows
from tilewright.schedule.steps.online_softmax.packing import is_scattered
from tilewright.strategy import Step
from tilewright.strategy.steps import OnlineSoftmax
from tilewright.targets import Target

# The scores share L2 with a head's keys and values.
TILES_IN_L2 = 2
FEWEST_TILES_TO_PACK = 8

# The step's `rows`, `columns` and `pack`.
Tiling = tuple[int, int | None, bool]


def attention_at(op: ir.Operation, target: Target) -> Attention | None:
    """If it has enough rows to fill the lanes."""
    try:
        found = attention_around(op)
    except Refusal:
        return None
    has_rows = found.product.rows[-1] not in set.intersection(
        *(found.product.view.loops_of(number) for number in (0, 1))
    )
    return found if has_rows and found.queries >= target.lanes and not target.gpu else None


def online_softmaxes(scope: Scope) -> Iterator[Step]:
    """One tiling at a time, since a step kills the handles."""
    for _ in range(len(_by_tiling(scope))):
        for (rows, keys, pack), ops in list(_by_tiling(scope).items())[:1]:
            yield OnlineSoftmax(match=scope.address(ops), rows=rows, columns=keys, pack=pack)


def _by_tiling(scope: Scope) -> dict[Tiling, list[ir.Operation]]:
    groups = defaultdict(list)
    for op in scope.ops():
        if op.name == "linalg.softmax" and (found := attention_at(op, scope.target)):
            groups[_tiling(found, scope.target)].append(op)
    return groups


def _tiling(found: Attention, target: Target) -> Tiling:
    width = element_bytes(found.softmax.view.outputs[0].type)
    lanes = target.vector_bytes // width
    most_rows = target.register_tile[1] // target.lanes * lanes
    rows = share(found.queries, -(-found.queries // most_rows), lanes)
    blocks = -(-found.keys * rows * width * TILES_IN_L2 // target.l2_bytes)
    pack = found.queries >= FEWEST_TILES_TO_PACK * rows and is_scattered(found)
    if blocks == 1 or needs_whole_rows(found):
        return rows, None, pack
    return rows, share(found.keys, blocks, target.register_tile[0]), pack
