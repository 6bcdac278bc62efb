"""Applies the steps one by one, and writes for each op what they have done to it."""

import re
from collections import Counter, defaultdict

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.context import clone_module
from tilewright.ir.edit import body, users, walk
from tilewright.ir.structured import structured
from tilewright.ir.tags import describe, tag_of
from tilewright.ir.types import is_tensor
from tilewright.schedule.conversion.outcome import Setting
from tilewright.schedule.conversion.to_script.counterparts import (
    COUNTERPARTS,
    refused,
    require_counterpart,
)
from tilewright.schedule.conversion.to_script.subjects import Key, Loop, Subject, is_peeled, key_of
from tilewright.schedule.conversion.to_script.text import OP, ROOT
from tilewright.schedule.conversion.to_script.writer import Writer
from tilewright.schedule.engine.filters import is_linalg
from tilewright.schedule.engine.runner import Runner
from tilewright.schedule.steps.shared.sizes import is_on, step_for
from tilewright.strategy import Step


def write_steps(writer: Writer, steps: list[Step], setting: Setting) -> None:
    """The steps are spelled out, and known to apply."""
    originals = _register(writer, setting.module)
    module = clone_module(setting.module)
    runner = Runner(module, setting.target, setting.threads, lambda report: None)
    for number, step in enumerate(steps, 1):
        before = clone_module(module)
        twins = dict(zip(walk(module.operation), walk(before.operation), strict=True))
        ops = [twins[op] for op in runner.selection(step) if is_on(step, op)]
        runner.run(step, number)
        if not runner.reports[-1].applied:
            continue
        require_counterpart(step)
        assert runner.previous is not None
        producers = runner.previous.taken_along if step.kind == "fuse" else set()
        left_out = runner.previous.refused | producers
        ops = [op for n, op in enumerate(ops) if n not in left_out]
        writer.text.source = step
        writer.written.add(step.kind)
        writer.outcome = {key: op for op in walk(module.operation) if (key := key_of(op))}
        try:
            if step.kind in COUNTERPARTS:
                _write_step(writer, step, ops, before)
        except Refusal as refusal:
            raise refused(step, refusal) from None
    _match_originals(writer, originals)


def _write_step(writer: Writer, step: Step, ops: list[ir.Operation], module: ir.Module) -> None:
    copies = Counter((key_of(op), op.name) for op in walk(module.operation) if is_linalg(op))
    by_key: dict[Key | None, list[ir.Operation]] = defaultdict(list)
    for op in ops:
        by_key[key_of(op)].append(op)
    for key, same in reversed(by_key.items()) if step.kind == "fuse" else by_key.items():
        if (view := structured(same[0])) and view.is_empty:
            continue
        if tag_of(same[0]).helper:
            writer.text.remark(f"`{step.kind}` leaves the copies and fills that MLIR makes alone")
            continue
        if key not in writer.subjects or len(same) < copies[key, same[0].name]:
            raise Refusal(
                f"a script has no handle for just {describe(same[0])}",
                "match an op of the program, with all its copies",
            )
        subject = writer.subjects[key]
        # Of the copies that `peel` has made, the one in the loop has whole tiles.
        subject.op = next((op for op in same if not is_peeled(op)), same[0])
        COUNTERPARTS[step.kind](writer, subject, step_for(step, subject.op))


def _register(writer: Writer, module: ir.Module) -> dict[str, list[str]]:
    """Gives each op a handle. Returns them by the ops' kind, in the order of MLIR's `match`."""
    handles: dict[str, list[str]] = defaultdict(list)

    def visit(op: ir.Operation) -> ir.WalkResult:
        if is_linalg(op) or op.name == "scf.for":
            key = key_of(op)
            name = key[1] if key and key[1][0].isalpha() else op.name.rpartition(".")[2]
            handles[op.name].append(handle := writer.text.fresh(name))
            if key:
                writer.subjects[key] = _subject(op, name, handle)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit, ir.WalkOrder.POST_ORDER)
    return handles


def _subject(op: ir.Operation, name: str, handle: str) -> Subject:
    if op.name != "scf.for":
        readers = [key_of(user) for result in op.results for user in users(result)]
        on_tensors = any(map(is_tensor, op.operands))
        return Subject(name, handle, on_tensors, readers=readers, uncuttable=_uncuttable(op))
    bounds, loop = Bounds(), Loop(handle)
    if (span := bounds.progression(body(op).arguments[0])) and span.step:
        length = span.stops[0] - span.start
        loop.trips = bounds.most(length.ceildiv(span.step))
        loop.has_edge = bounds.multiple_of(length) % span.step != 0
    return Subject(name, None, loops=[loop])


def _uncuttable(op: ir.Operation) -> set[int]:
    """MLIR takes each index to grow with its loops, from 0."""
    view = structured(op)
    results = [result for results in (view.maps if view else ()) for result in results]
    return {
        loop
        for result in results
        for loop in result.loops
        if not result.is_linear or result.offset or min(result.terms.values()) < 0
    }


def _match_originals(writer: Writer, originals: dict[str, list[str]]) -> None:
    """Before all else, since the script makes ops of the same kinds."""
    text = writer.text
    used = {word for line, _ in text.lines for word in re.findall(r"%\w+", line)}
    text.source = None
    with text.at_the_top():
        for kind, handles in originals.items():
            if used.isdisjoint(handles):
                continue
            every = handles[0] if len(handles) == 1 else text.fresh("all")
            text.add(
                f'{every} = transform.structured.match ops{{["{kind}"]}} in {ROOT} : ({OP}) -> {OP}'
            )
            if handles[1:]:
                types = ", ".join([OP] * len(handles))
                text.add(
                    f"{', '.join(handles)} = transform.split_handle {every} : ({OP}) -> ({types})"
                )
