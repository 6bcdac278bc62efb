"""Writes a `match` that accepts exactly some ops, and steps that need no markers."""

from collections.abc import Container, Iterable, Iterator

from iree.compiler import ir

from tilewright.ir.tags import names_of
from tilewright.schedule.engine.chain import chain_of, set_chain
from tilewright.schedule.engine.filters import kinds_of, select
from tilewright.schedule.steps.table import PATTERNS
from tilewright.strategy import Match, Step

MARKING_KEYS = ("mark", "producer_mark", "merge_mark", "else_mark", "copy_in_mark", "copy_out_mark")


def address(module: ir.Module, ops: list[ir.Operation]) -> Match:
    """By their names where that is enough, then by their kinds too, and last by position."""
    kinds = list(dict.fromkeys(kinds_of(op)[0] for op in ops))
    choices = [Match(op=kinds)]
    if all(map(names_of, ops)):
        names = list(dict.fromkeys(names_of(op)[0] for op in ops))
        choices = [Match(name=names), Match(name=names, op=kinds)]
    wanted = set(ops)
    for match in choices:
        found = select(module, match, any_op=True)
        if len(found) == len(wanted):
            return match
    return match.model_copy(update={"nth": [n for n, op in enumerate(found) if op in wanted]})


def narrowed(match: Match, names: list[tuple[str, ...]], dropped: Container[int]) -> Match:
    """Without the ops at some positions. `names` are those of each op that it accepts."""
    kept = [n for n in range(len(names)) if n not in dropped]
    if match.name and not match.nth:
        own = dict.fromkeys(names[n][0] for n in kept)
        if all(own.keys().isdisjoint(it) for n, it in enumerate(names) if n in dropped):
            return match.model_copy(update={"name": list(own)})
    return match.model_copy(update={"nth": [match.nth[n] if match.nth else n for n in kept]})


def by_names(module: ir.Module, steps: Iterable[Step]) -> Iterator[Step]:
    """The same steps, with filters that ask for no marker. Each must run before the next.

    They still set their markers, by which the next ones' ops are found here.
    """
    is_chain_known = False
    for step in steps:
        any_op = PATTERNS[step.kind].any_op
        ops = select(module, step.match, any_op=any_op) if step.match else chain_of(module)
        if not ops:
            set_chain(module, [])
            is_chain_known = False
            continue
        continues = is_chain_known and ops == chain_of(module)
        changes: dict[str, Match | None] = {"match": None if continues else address(module, ops)}
        for key, value in step:
            if key != "match" and isinstance(value, Match) and value.marker:
                changes[key] = address(module, select(module, value, any_op=False) or ops)
        yield step.model_copy(update=changes)
        is_chain_known = not may_be_left_out(step)


def may_be_left_out(step: Step) -> bool:
    """Of the returned strategy, if it changes no op. The others put the function on buffers."""
    return not PATTERNS[step.kind].on_buffers


def without_marks(step: Step, kept: str | None) -> Step:
    """`kept` is a marker that the user asked for."""
    keys = [key for key, value in step if key in MARKING_KEYS and value != kept]
    return step.model_copy(update=dict.fromkeys(keys))
