"""The `greedy` step: applies its steps, highest benefit first, until none applies."""

import dataclasses
from collections import Counter

from iree.compiler import ir

from tilewright.ir.edit import walk
from tilewright.ir.tags import describe, retag, tag_of
from tilewright.schedule.engine.application import Application, state_of
from tilewright.schedule.engine.chain import set_chain
from tilewright.schedule.engine.filters import select
from tilewright.schedule.steps.table import PATTERNS
from tilewright.strategy import Step
from tilewright.strategy.steps import Greedy

# Steps that keep making new ops for each other never repeat a marker on one op. So each step
# may apply this many times for each op that there was, which leaves room for its copies.
MAX_APPLICATIONS = 16


def run_greedy(outer: Application, scope: list[ir.Operation] | None) -> None:
    """`scope` holds the ops that its own `match` chose. It continues on all that it rewrote."""
    assert isinstance(outer.step, Greedy)
    steps = [step for step in outer.step.steps if step.when]
    for op in scope or ():
        retag(op, past_markers=(None,))
    ranked = sorted(enumerate(steps), key=lambda numbered: -numbered[1].benefit)
    counts: Counter[int] = Counter()
    subjects = {op for step in steps for op in _matches(outer.module, step)}
    allowed = MAX_APPLICATIONS * len(steps) * len(subjects)
    while counts.total() <= allowed:
        for number, step in ranked:
            if applied := _apply(outer, step, is_scoped=scope is not None):
                counts[number] += applied
                break
        else:
            _finish(outer, steps, counts)
            return
    raise outer.error(
        f"keeps making new ops, and has not ended after {counts.total()} rewrites\n"
        "mark the copies that a step makes, so that no step matches them again"
    )


def _matches(module: ir.Module, step: Step) -> list[ir.Operation]:
    """Without `nth`: as ops are rewritten, each of these may come to stand at that position."""
    assert step.match is not None
    match = step.match.model_copy(update={"nth": None})
    return select(module, match, any_op=PATTERNS[step.kind].any_op)


def _apply(outer: Application, step: Step, is_scoped: bool) -> int:
    assert step.match is not None
    ops = select(outer.module, step.match, any_op=PATTERNS[step.kind].any_op)
    ops = [op for op in ops if not is_scoped or tag_of(op).past_markers]
    if not ops:
        return 0
    title = f"{outer.title}, at its `{step.kind}`,"
    inner = dataclasses.replace(outer, step=step, title=title, keeps_history=True)
    for op in ops:
        if state_of(op) in tag_of(op).past_markers:
            raise inner.error(_cycle(op))
    return inner.run(ops)


def _cycle(op: ir.Operation) -> str:
    states = [*filter(None, tag_of(op).past_markers), state_of(op)]
    path = " -> ".join(state.partition(" ")[2] or "no marker" for state in states)
    return (
        f"goes round in a cycle on {describe(op)}: {path}\n"
        "give each step a `mark` that no earlier step matches"
    )


def _finish(outer: Application, steps: list[Step], counts: Counter[int]) -> None:
    report = outer.report
    report.matched = report.applied = counts.total()
    report.remarks = list(dict.fromkeys(report.remarks))
    for number, step in enumerate(steps):
        line = step.position()[0]
        name = f"`{step.kind}` on line {line}" if line else f"its step {number + 1} ({step.kind})"
        times = f"applied {counts[number]} time(s)" if counts[number] else "never applied"
        report.remarks.append(f"{name} {times}")
    if not counts and not outer.step.optional:
        raise outer.error("applies none of its steps\nlet one of them match an op as it is now")
    rewritten = []
    for op in walk(outer.module.operation):
        if past := tag_of(op).past_markers:
            retag(op, past_markers=())
            rewritten += [op] if any(past) else []
    set_chain(outer.module, rewritten)
    for op in rewritten if outer.step.mark else ():
        retag(op, marker=outer.step.mark)
