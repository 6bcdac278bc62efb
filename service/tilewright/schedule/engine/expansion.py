"""Spells out `use` and `auto` as ordinary steps."""

import functools
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.ir.edit import walk
from tilewright.ir.naming import claim_name
from tilewright.ir.tags import retag
from tilewright.schedule.auto import choose_steps
from tilewright.schedule.auto.scope import OUT_OF_SCOPE, Scope
from tilewright.schedule.engine.addressing import MARKING_KEYS, address, by_names
from tilewright.schedule.engine.application import Application
from tilewright.schedule.engine.filters import is_linalg
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Mark, Use, Vectorize


def steps_of_use(
    use: Use, steps: list[Step], number: int, *, in_chain: bool, taken: set[str]
) -> Iterator[Step]:
    """Its markers are kept apart from those that ops have already, which are `taken`."""
    steps = [_with_free_markers(step, taken) for step in steps]
    if use.match or in_chain:
        scope = _free(f"use{number}", taken)
        steps = [Mark(match=use.match, mark=scope), *(_within(scope, step) for step in steps)]
    main = max((n for n, step in enumerate(steps) if step.when and not step.optional), default=None)
    if main is not None and not steps[main].mark and any(step.match for step in steps[main + 1 :]):
        # Optional extras, such as a fill, follow. The chain goes on with the main op instead.
        result = _free(f"use{number}.result", taken)
        steps[main] = steps[main].model_copy(update={"mark": result})
        steps.append(Mark(match=Match(marker=[result]), mark=use.mark, optional=True))
    elif use.mark:
        steps.append(Mark(mark=use.mark))
    for step in steps:
        yield step.model_copy(update={"optional": step.optional or use.optional})


def _free(marker: str, taken: set[str]) -> str:
    return claim_name(marker, set(taken), ".")


def _with_free_markers(step: Step, taken: set[str]) -> Step:
    changes: dict[str, object] = {}
    for key, value in step:
        if key in MARKING_KEYS and isinstance(value, list):
            changes[key] = [_free(marker, taken) for marker in value]
        elif key in MARKING_KEYS and value:
            changes[key] = _free(value, taken)
        elif key == "steps":
            changes[key] = [_with_free_markers(inner, taken) for inner in value]
        elif isinstance(value, Match) and value.marker:
            markers = [_free(marker, taken) for marker in value.marker]
            changes[key] = value.model_copy(update={"marker": markers})
    return step.model_copy(update=changes)


def _within(scope: str, step: Step) -> Step:
    """A filter with markers or names knows its ops, and stays."""
    if step.match is None or step.match.marker or step.match.name:
        return step
    return step.model_copy(update={"match": step.match.model_copy(update={"marker": [scope]})})


def steps_of_auto(auto: Application, chosen: list[ir.Operation] | None) -> Iterator[Step]:
    """For the chosen ops, or for all. Each step must have run before the next is asked for."""
    module, within = auto.module, set(chosen or ())
    for op in filter(is_linalg, walk(module.operation)):
        retag(op, plan=None if chosen is None or op in within else OUT_OF_SCOPE)
    scope = Scope(module, auto.target, auto.threads, functools.partial(address, module))
    for step in by_names(module, choose_steps(scope)):
        if isinstance(step, Vectorize):
            step = step.model_copy(update={"mark": auto.step.mark})
        step.place({None: auto.step.position()})
        yield step
