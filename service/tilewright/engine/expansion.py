"""Spells out `use` as ordinary steps."""

from collections.abc import Iterator

from tilewright.strategy import Match, Step, expand
from tilewright.strategy.steps import Mark, Use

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
