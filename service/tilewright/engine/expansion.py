"""Spells out `use` and `auto` as ordinary steps."""

import functools
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.auto import choose_steps
from tilewright.auto.scope import OUT_OF_SCOPE, Scope
from tilewright.engine.application import Application
from tilewright.engine.filters import is_linalg, names_of, select
from tilewright.ir.edit import walk
from tilewright.ir.tags import retag
from tilewright.strategy import Match, Step, expand
from tilewright.strategy.steps import Mark, Use, Vectorize

# Marks the ops that the `match` of a `use` chose.
SCOPE = "use"


def steps_of_use(use: Use, threads: int) -> Iterator[Step]:
    if use.match:
        yield Mark(match=use.match, mark=SCOPE, optional=use.optional)
    for step in expand(use, threads).steps:
        changes: dict[str, object] = {"optional": step.optional or use.optional}
        if use.match and step.match:
            changes["match"] = _within_scope(step.match)
        yield step.model_copy(update=changes)
    if use.mark:
        yield Mark(mark=use.mark)


def _within_scope(match: Match) -> Match:
    """A filter that names markers is after the library strategy's own ops, and stays."""
    return match if match.marker else match.model_copy(update={"marker": [SCOPE]})


def steps_of_auto(auto: Application, chosen: list[ir.Operation] | None) -> Iterator[Step]:
    """For the chosen ops, or for all. Each step must have run before the next is asked for."""
    module, within = auto.module, set(chosen or ())
    for op in filter(is_linalg, walk(module.operation)):
        retag(op, plan=None if chosen is None or op in within else OUT_OF_SCOPE)
    for step in choose_steps(Scope(module, auto.threads, functools.partial(_address, module))):
        if isinstance(step, Vectorize):
            step = step.model_copy(update={"mark": auto.step.mark})
        step.place({None: auto.step.position()})
        yield step


def _address(module: ir.Module, ops: list[ir.Operation]) -> Match:
    """By name alone where that is enough."""
    names = list(dict.fromkeys(names_of(op)[0] for op in ops))
    named, wanted = select(module, Match(op=names), any_op=True), set(ops)
    positions = [position for position, op in enumerate(named) if op in wanted]
    return Match(op=names, nth=None if len(positions) == len(named) else positions)
