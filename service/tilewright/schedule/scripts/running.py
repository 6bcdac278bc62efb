"""Has MLIR's interpreter run a script where a crash does no harm, and follows it op by op."""

import re
from collections.abc import Iterator
from typing import Any

from iree.compiler import ir

from tilewright.errors import InputError, LimitError
from tilewright.frontends.text import trial
from tilewright.ir.edit import body, symbol_name, walk
from tilewright.ir.tags import position
from tilewright.protocol import StepReport
from tilewright.schedule.scripts.extensions import serving
from tilewright.schedule.scripts.extensions.stand_ins import CALLING
from tilewright.schedule.scripts.payload import Payload
from tilewright.schedule.scripts.reading import ParsedScript, ScriptOp, parse_script
from tilewright.schedule.scripts.spellings import OP_HANDLE
from tilewright.schedule.scripts.watching import BACK_END_DOES, FINDS, PRINT, watched
from tilewright.settings import limits
from tilewright.strategy.scripts import line_in_file
from tilewright.strategy.steps import Script

REWRITES = re.compile(r"transform\.(structured|loop)\.(?!match|hoist|get_|\w+_sizes).*")
PLACE = re.compile(r'"(ir|script)":(\d+):(\d+)')
NO_MATCH = "matches no op"
MOST_REMARKS = 10
LONGEST_MESSAGE = 400
# MLIR's notes that print a whole op.
NOISE = "see current op"
# Its warnings: one that is of no consequence, and one of a fault that a run need not show.
IDLE_MARK, RACE = "but is marked as consumed", "not thread safe"


def run_script(
    script: Script, module: ir.Module, entry: str | None
) -> Iterator[tuple[ScriptOp, StepReport]]:
    """Yields each top-level op, while `module` is as that op has left it."""
    parsed, payload = parse_script(script), Payload(module, entry)
    ops = [parsed.source_of(op) for op in parsed.ops]
    answer = _interpret(parsed, payload, len(ops))
    if answer is None:
        raise _blame_a_crash(parsed, payload)
    if answer["fault"]:
        raise _failure(parsed, len(answer["stages"]), answer["fault"])
    stages = answer["stages"]
    if len(stages) < len(ops):
        raise ops[len(stages)].error("ends the script early\nuse `failures(propagate)` to see why")
    ops, reports = _reports(parsed, payload, stages)
    # What one op brings in, a later one may take out again.
    culprit, fault = ops[0], None
    for number, (op, report) in enumerate(zip(ops, reports, strict=True)):
        if report.applied:
            earlier, fault = fault, payload.become(stages[number]["text"])
            culprit = culprit if earlier else op
            if len(walk(module.operation)) > limits().max_ops:
                raise op.error(f"makes more ops than {limits().describe('max_ops')}", LimitError)
        if fault and op is ops[-1]:
            message = f"makes what cannot be compiled: {fault.diagnostics[0].message}"
            raise culprit.error(message, type(fault))
        if op is ops[-1] and any(it.applied for it in reports):
            payload.drop_unused()
        yield op, report


def _reports(
    parsed: ParsedScript, payload: Payload, stages: list[dict[str, Any]]
) -> tuple[list[ScriptOp], list[StepReport]]:
    """At least one, so that there is a place to say that nothing has happened."""
    ops = [parsed.source_of(op) for op in parsed.ops]
    reports = [_report(op, stage) for op, stage in zip(ops, stages, strict=True)]
    for found, report in zip(parsed.ops, reports, strict=True):
        if NO_MATCH in report.remarks:
            report.remarks[-1] += payload.hint_for(found)
    if parsed.handover is not None:
        ops.append(parsed.source_of(parsed.handover))
        remark = "from here on the script lowers to LLVM, which the back end does in its place"
        reports.append(_report(ops[-1], {"count": 0, "remarks": [(remark, "")]}))
    if not ops:
        ops.append(parsed.source_of(parsed.entry))
        reports.append(_report(ops[-1], {"count": 0, "remarks": []}))
    for line, name in parsed.patterns_left_out():
        number = max((n for n, op in enumerate(ops) if op.line <= line), default=0)
        reports[number].remarks.append(f"{BACK_END_DOES} `{name}`")
    if not any(report.applied for report in reports):
        reports[-1].remarks.append("the whole script has changed nothing")
    return ops, reports


def _report(op: ScriptOp, stage: dict[str, Any]) -> StepReport:
    report = StepReport(step=op.name, line=line_in_file(op.script, op.line), matched=stage["count"])
    report.applied = max(report.matched, 1) if "text" in stage else 0
    said = [_said(*remark) for remark in stage["remarks"] if IDLE_MARK not in remark[0]]
    for race in (remark for remark in said if RACE in remark):
        hint = "leave the reduction loop whole, or use `tile_reduction_using_forall`"
        raise op.error(f"would have threads write the same elements: {race}\n{hint}")
    report.remarks = list(dict.fromkeys(said))[:MOST_REMARKS]
    if FINDS.fullmatch(op.name) and not report.matched:
        report.remarks.append(NO_MATCH)
    elif REWRITES.fullmatch(op.name) and report.matched and not report.applied:
        report.remarks.append("it has changed nothing")
    elif op.name == PRINT:
        report.remarks.append("it prints nothing here; `emit: [steps]` shows the IR after each op")
    return report


def _interpret(parsed: ParsedScript, payload: Payload, count: int) -> Any:
    """Runs the first `count` ops. Gives None after a crash."""
    options = f"entry-point={symbol_name(parsed.entry)} debug-payload-root-tag={Payload.TAG}"
    if kinds := further_arguments(parsed):
        quoted = payload.in_todays_names(",".join(f'"{kind}"' for kind in kinds))
        options += " debug-bind-trailing-args=" + quoted.replace('"', "")
    script = payload.in_todays_names(watched(parsed.script, count))
    job = {
        "interpreter": f"transform-interpreter{{{options}}}",
        "text": f"module {{\n{payload.text}\n{script}\n}}",
    }
    if CALLING in script:
        job["server"] = serving.__name__
    return trial.answer(job)


def further_arguments(parsed: ParsedScript) -> list[str]:
    """Each is bound to the ops that its type names."""
    handles = [OP_HANDLE.fullmatch(str(it.type)) for it in list(body(parsed.entry).arguments)[1:]]
    kinds = [handle[1] for handle in handles if handle and handle[1]]
    if len(kinds) < len(handles) or not re.fullmatch(r"[\w$.]+", symbol_name(parsed.entry)):
        hint = 'give it a plain name, and later arguments types like `!transform.op<"linalg.fill">`'
        raise parsed.source_of(parsed.entry).error(f"cannot be the entry point\n{hint}")
    return kinds


def _blame_a_crash(parsed: ParsedScript, payload: Payload) -> InputError:
    fine, crashing = 0, len(parsed.ops)
    while crashing - fine > 1:
        middle = (fine + crashing) // 2
        if _interpret(parsed, payload, middle) is None:
            crashing = middle
        else:
            fine = middle
    op = parsed.ops[fine] if parsed.ops else parsed.entry
    hint = "MLIR does not check all that it needs: look at the op's sizes, orders and operands"
    return parsed.source_of(op).error(f"makes MLIR crash, or run out of time or memory\n{hint}")


def _failure(parsed: ParsedScript, done: int, fault: list[tuple[str, str]]) -> InputError:
    """At the op that MLIR names, which may be inside the top-level one that was running."""
    running = parsed.ops[done] if done < len(parsed.ops) else parsed.entry
    places = (PLACE.search(location) for _, location in fault[:1])
    named = [(int(it[2]), int(it[3])) for it in places if it and it[1] == "script"]
    inner = [op for op in walk(parsed.module.operation) if position(op) in named]
    op = running if position(running) in named or not inner else inner[-1]
    first, *notes = (_said(*part, parsed) for part in fault if not part[0].startswith(NOISE))
    return parsed.source_of(op).error("\n".join([f"cannot apply: {first}", *notes]))


def _said(message: str, location: str, parsed: ParsedScript | None = None) -> str:
    """One of MLIR's messages, with the place in the program or the script that it is about."""
    message = message.strip().partition("\n")[0][:LONGEST_MESSAGE]
    if (place := PLACE.search(location)) is None or message.startswith(BACK_END_DOES):
        return message
    if place[1] == "ir":
        return f"{message} at ir:{place[2]}:{place[3]}"
    line = parsed and line_in_file(parsed.script, int(place[2]))
    return f"{message} (line {line})" if line else message
