"""Has MLIR's interpreter run a script where a crash does no harm, and follows it op by op."""

import re
from collections.abc import Iterator
from typing import Any

from iree.compiler import ir

from tilewright.errors import InputError, LimitError
from tilewright.frontends.text import rehearsal, trial
from tilewright.ir.context import new_context
from tilewright.ir.edit import (
    add_block,
    after,
    before,
    body,
    create,
    erase,
    inside,
    operations,
    symbol_name,
    walk,
)
from tilewright.ir.tags import position
from tilewright.protocol import StepReport
from tilewright.schedule.scripts.payload import Payload
from tilewright.schedule.scripts.reading import ParsedScript, ScriptOp, parse_script
from tilewright.schedule.scripts.spellings import ANY
from tilewright.schedule.scripts.support import REMARK
from tilewright.settings import limits
from tilewright.strategy.scripts import line_in_file
from tilewright.strategy.steps import Script

# These find ops. The others work on those of their first operand.
FINDS = re.compile(r"transform\.(structured\.match|get_\w+|collect_matching|select)")
REWRITES = re.compile(r"transform\.(structured|loop)\.(?!match|hoist|\w+_sizes).*")
OP_HANDLE = re.compile(r'!transform\.(?:any_op|op<"([\w.]+)">)')
PLACE = re.compile(r'"(ir|script)":(\d+):(\d+)')
PRINT = "transform.print"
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
    answer = _interpret(parsed, payload.text, len(ops))
    if answer is None:
        raise _blame_a_crash(parsed, payload.text)
    if answer["fault"]:
        raise _failure(parsed, len(answer["stages"]), answer["fault"])
    stages = answer["stages"]
    if len(stages) < len(ops):
        raise ops[len(stages)].error("ends the script early\nuse `failures(propagate)` to see why")
    reports = [_report(op, stage) for op, stage in zip(ops, stages, strict=True)]
    if parsed.handover is not None:
        ops.append(parsed.source_of(parsed.handover))
        remark = "from here on the script lowers to LLVM, which the back end does in its place"
        reports.append(_report(ops[-1], {"count": 0, "remarks": [(remark, "")]}))
    if not ops:
        ops.append(parsed.source_of(parsed.entry))
        reports.append(_report(ops[-1], {"count": 0, "remarks": []}))
    if not any(report.applied for report in reports):
        reports[-1].remarks.append("the whole script has changed nothing")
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
        yield op, report


def _report(op: ScriptOp, stage: dict[str, Any]) -> StepReport:
    report = StepReport(step=op.name, line=line_in_file(op.script, op.line), matched=stage["count"])
    report.applied = max(report.matched, 1) if "text" in stage else 0
    said = [_said(*remark) for remark in stage["remarks"] if IDLE_MARK not in remark[0]]
    for race in (remark for remark in said if RACE in remark):
        hint = "leave the reduction loop whole, or use `tile_reduction_using_forall`"
        raise op.error(f"would have threads write the same elements: {race}\n{hint}")
    report.remarks = list(dict.fromkeys(said))[:MOST_REMARKS]
    if FINDS.fullmatch(op.name) and not report.matched:
        report.remarks.append("matches no op")
    elif REWRITES.fullmatch(op.name) and report.matched and not report.applied:
        report.remarks.append("it has changed nothing")
    elif op.name == PRINT:
        report.remarks.append("it prints nothing here; `emit: [steps]` shows the IR after each op")
    return report


def _interpret(parsed: ParsedScript, payload: str, count: int) -> Any:
    """Runs the first `count` ops. Gives None after a crash."""
    options = f"entry-point={symbol_name(parsed.entry)} debug-payload-root-tag={Payload.TAG}"
    if kinds := further_arguments(parsed):
        options += f" debug-bind-trailing-args={','.join(kinds)}"
    job = {
        "interpreter": f"transform-interpreter{{{options}}}",
        "text": f"module {{\n{payload}\n{_watched(parsed.script, count)}\n}}",
    }
    return trial.judge(job) if trial.judge else rehearsal.answer(job, new_context())


def further_arguments(parsed: ParsedScript) -> list[str]:
    """Each is bound to the ops that its type names."""
    handles = [OP_HANDLE.fullmatch(str(it.type)) for it in list(body(parsed.entry).arguments)[1:]]
    kinds = [handle[1] for handle in handles if handle and handle[1]]
    if len(kinds) < len(handles) or not re.fullmatch(r"[\w$.]+", symbol_name(parsed.entry)):
        hint = 'give it a plain name, and later arguments types like `!transform.op<"linalg.fill">`'
        raise parsed.source_of(parsed.entry).error(f"cannot be the entry point\n{hint}")
    return kinds


def _watched(script: Script, count: int) -> str:
    """The script up to its op `count`, with remarks between the ops that tell how far it is."""
    parsed = parse_script(script)
    with parsed.module.context, ir.Location.unknown():
        for op in walk(parsed.module.operation):
            line, column = position(op)
            op.location = ir.Location.file("script", line or 1, column or 1)
        with before(operations(body(parsed.entry))[0]):
            # No op of the script can consume the module around the payload's.
            root = body(parsed.entry).arguments[0]
            around = create("transform.get_parent_op", [root], [ir.Type.parse(ANY)]).result
        for op in parsed.ops[:count]:
            finds = FINDS.fullmatch(op.name)
            handles: list[ir.Value] = list(op.results) if finds else list(op.operands)
            with after(op):
                _remark(around, rehearsal.STAGE)
            if handles and OP_HANDLE.fullmatch(str(handles[0].type)):
                with after(op) if finds else before(op):
                    _remark(handles[0], rehearsal.COUNT)
        if (stop := next(iter(parsed.ops[count:]), parsed.handover)) is not None:
            _cut_from(stop)
        for op in [op for op in walk(parsed.module.operation) if op.name in (REMARK, PRINT)]:
            if op.name == REMARK:
                _remark_once_each(op)
            erase(op)
        return str(parsed.module.operation.get_asm(enable_debug_info=True, use_local_scope=True))


def _remark(handle: ir.Value, message: str) -> None:
    create(REMARK, [handle], message=ir.StringAttr.get(message))


def _remark_once_each(remark: ir.Operation) -> None:
    """Given n ops at once, the wheel's op would remark n times on each."""
    handle = remark.operands[0]
    with before(remark):
        block = add_block(create("transform.foreach", [handle], regions=1), [handle.type])
    with inside(block):
        _remark(block.arguments[0], ir.StringAttr(remark.attributes["message"]).value)
        create("transform.yield")


def _cut_from(stop: ir.Operation) -> None:
    """The sequence then yields nothing, since what it did yield may be gone."""
    sequence, ops = stop.parent, operations(stop.block)
    assert sequence is not None
    with before(stop):
        create("transform.yield")
    for op in reversed(ops[ops.index(stop) :]):
        erase(op)
    if "function_type" in sequence.attributes:
        inputs = [argument.type for argument in body(sequence).arguments]
        sequence.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, []))


def _blame_a_crash(parsed: ParsedScript, payload: str) -> InputError:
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
    if (place := PLACE.search(location)) is None:
        return message
    if place[1] == "ir":
        return f"{message} at ir:{place[2]}:{place[3]}"
    line = parsed and line_in_file(parsed.script, int(place[2]))
    return f"{message} (line {line})" if line else message
