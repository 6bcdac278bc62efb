"""Writes steps for whatever program they may meet. A handle holds all that a `match` takes."""

import fnmatch

from tilewright.errors import Refusal
from tilewright.frontends.text.known_ops import known_ops
from tilewright.schedule.conversion.to_script.counterparts import (
    COUNTERPARTS,
    refused,
    require_counterpart,
)
from tilewright.schedule.conversion.to_script.subjects import Loop, Subject, needs_program
from tilewright.schedule.conversion.to_script.text import ROOT
from tilewright.schedule.conversion.to_script.writer import Writer
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Auto, Use


def write_steps(writer: Writer, steps: list[Step]) -> None:
    subject = None
    for step in steps:
        writer.text.source = step
        try:
            if step.formulas or (step.when and isinstance(step, Auto | Use)):
                raise needs_program("what it does")
            if step.match or subject is None:
                subject = _matched(writer, step.match or Match(interface="linalg"))
            if step.when:
                require_counterpart(step)
                writer.written.add(step.kind)
            if step.when and step.kind in COUNTERPARTS:
                COUNTERPARTS[step.kind](writer, subject, step)
        except Refusal as refusal:
            raise refused(step, refusal) from None


def _matched(writer: Writer, match: Match) -> Subject:
    match = match.model_copy(update={"may_be_absent": False})
    if dict(match) == dict(Match(interface="linalg")):
        [handle] = writer.text.call(f"structured.match interface{{LinalgOp}} in {ROOT}", "ops")
        return Subject("ops", handle)
    if not match.op or dict(match) != dict(Match(op=match.op)):
        raise needs_program("what this `match` takes")
    known = sorted(known_ops())
    kinds = list(dict.fromkeys(it for name in match.op for it in fnmatch.filter(known, name)))
    if not kinds:
        raise Refusal("MLIR 22 has no such op", "match the op that it has become")
    name = kinds[0].rpartition(".")[2]
    handle = writer.text.match(kinds, name)
    if kinds == ["scf.for"]:
        return Subject(name, None, loops=[Loop(handle)])
    return Subject(name, handle, kinds=kinds)
