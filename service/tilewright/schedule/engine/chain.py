"""The ops that the next step without a `match` continues on."""

import dataclasses
from collections.abc import Iterable

from iree.compiler import ir

from tilewright.ir.edit import walk
from tilewright.ir.structured import is_structured
from tilewright.ir.tags import UNTAGGED, Tag, retag, set_tag, tag_of


def chain_of(module: ir.Module) -> list[ir.Operation]:
    return [op for op in walk(module.operation) if tag_of(op).chain]


def set_chain(module: ir.Module, ops: Iterable[ir.Operation]) -> None:
    for op in chain_of(module):
        retag(op, chain=False)
    for op in ops:
        retag(op, chain=True)


def continue_on(op: ir.Operation, predecessor: Tag, marker: str | None) -> None:
    """Makes `op` the successor of the op that a step has rewritten."""
    tag = tag_of(op)
    if tag == UNTAGGED and is_structured(op):
        tag = predecessor
    successor = dataclasses.replace(
        tag,
        chain=True,
        loops=tag.loops or predecessor.loops,
        past_markers=predecessor.past_markers,
        marker=marker,
    )
    set_tag(op, successor)
