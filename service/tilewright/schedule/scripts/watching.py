"""Puts remarks between a script's ops, by which the interpreter tells how far it has come."""

import re

from iree.compiler import ir

from tilewright.frontends.text import rehearsal
from tilewright.ir.edit import (
    add_block,
    after,
    before,
    body,
    create,
    erase,
    inside,
    operations,
    replace,
    walk,
)
from tilewright.ir.tags import position
from tilewright.schedule.scripts.extensions.stand_ins import define_sequences, name_in_script
from tilewright.schedule.scripts.reading import parse_script
from tilewright.schedule.scripts.spellings import ANY, OP_HANDLE
from tilewright.schedule.scripts.support import LEFT_TO_THE_BACK_END, REMARK, pass_name
from tilewright.strategy.steps import Script

# These find ops. The others work on those of their first operand.
FINDS = re.compile(
    r"transform\.(structured\.match|(structured\.)?get_\w+|collect_matching|select)"
    r"|transform_ext\.(filter_\w+|get_fusion_roots)"
)
PRINT = "transform.print"
BACK_END_DOES = "the back end takes the place of"


def watched(script: Script, count: int) -> str:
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
            finds = FINDS.fullmatch(name_in_script(op))
            handles: list[ir.Value] = list(op.results) if finds else list(op.operands)
            with after(op):
                _remark(around, rehearsal.STAGE)
            if handles and OP_HANDLE.fullmatch(str(handles[0].type)):
                with after(op) if finds else before(op):
                    _remark(handles[0], rehearsal.COUNT)
        if (stop := next(iter(parsed.ops[count:]), parsed.handover)) is not None:
            _cut_from(stop)
        for op in walk(parsed.module.operation):
            if pass_name(op) in LEFT_TO_THE_BACK_END:
                _leave_out(op)
        for op in [op for op in walk(parsed.module.operation) if op.name in (REMARK, PRINT)]:
            if op.name == REMARK:
                _remark_once_each(op)
            erase(op)
        define_sequences(parsed.module)
        return str(parsed.module.operation.get_asm(enable_debug_info=True, use_local_scope=True))


def _remark(handle: ir.Value, message: str) -> None:
    create(REMARK, [handle], message=ir.StringAttr.get(message))


def _leave_out(run_pass: ir.Operation) -> None:
    handle = run_pass.operands[0]
    with before(run_pass):
        _remark(handle, f"{BACK_END_DOES} `{pass_name(run_pass)}`")
        same = create("transform.cast", [handle], [run_pass.result.type])
    replace(run_pass, [same.result])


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
